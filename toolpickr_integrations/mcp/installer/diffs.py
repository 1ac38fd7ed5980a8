"""A planned change to a client's config, and carrying it out without losing anything."""

import codecs
import glob
import hashlib
import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from ..._support.files import storage
from ..._support.text import printable
from ...errors import FileFormatError
from ..config.json_files import project_folder

_DRAFT = ".toolpickr-draft"


@dataclass(frozen=True)
class Rewrite:
    """A file's text before and after. None is no file."""

    path: Path
    before: str | None = field(repr=False)
    after: str | None = field(repr=False)


@dataclass(frozen=True)
class Change:
    """What `install` did or would do. As a string it is a report, which holds no secret.

    Attributes:
        path: The client's config.
        proxy_config: The file that the proxy reads.
        moved: The servers that go behind the proxy or, in an undo, back to the client.
        kept: The reason for each server that stays where it is.
        applied: Whether any file was written.
        backups: Copies of the files as they were.
    """

    path: Path
    proxy_config: Path
    moved: tuple[str, ...] = ()
    kept: dict[str, str] = field(default_factory=dict)
    applied: bool = False
    backups: tuple[Path, ...] = ()
    report: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return "\n".join(map(printable, self.report))


def read_exactly(path: Path) -> str | None:
    """The text with its byte order mark, so that writing it gives the same bytes."""
    if not path.exists():
        return None
    text = storage.read_text(path)
    with path.open("rb") as file:
        return "\ufeff" + text if file.read(3) == codecs.BOM_UTF8 else text


def companion(path: Path, suffix: str) -> Path:
    """A file of ours that goes with a client's config. It may hold secrets, so it is never in a project."""
    if (project := project_folder(path)) is None:
        return path.with_name(path.name.removesuffix(".json") + suffix)
    digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:8]
    return platformdirs.user_config_path("toolpickr", appauthor=False) / f"{project.name}-{digest}{suffix}"


def backups_of(path: Path) -> list[Path]:
    """The backups of a file, oldest first."""
    return list(itertools.takewhile(Path.exists, _backup_names(path)))


def carry_out(rewrites: list[Rewrite]) -> tuple[Path, ...]:
    """Back the files up and write them in order: all or, on an error, none. Returns the backups."""
    for rewrite in rewrites:
        if read_exactly(rewrite.path) != rewrite.before:
            raise FileFormatError(f"{rewrite.path}: it has just changed. Close the client and try again.")
    backups = []
    for rewrite in rewrites:
        if rewrite.before is not None:
            backups.append(next(name for name in _backup_names(rewrite.path) if not os.path.lexists(name)))
            _put(backups[-1], rewrite.before)
    done: list[Rewrite] = []
    try:
        for rewrite in rewrites:
            _put(rewrite.path, rewrite.after)
            done.append(rewrite)
    except BaseException:
        for rewrite in reversed(done):
            _put(rewrite.path, rewrite.before)
        raise
    return tuple(backups)


def remove_drafts(path: Path) -> None:
    """Delete what a killed run was writing, for a client's config and for our files that go with it."""
    start = companion(path, ".")
    for draft in [*start.parent.glob(f"{glob.escape(start.name)}*{_DRAFT[1:]}"), *_drafts(path)]:
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    """Replace a file in one step. Its draft lies among our private files, where a kill leaks nothing."""
    storage.write_text(path, text, _drafts(path))


def _drafts(path: Path) -> list[Path]:
    target = Path(os.path.realpath(path))
    return [companion(path, _DRAFT), target.with_name(f".{target.name}{_DRAFT}")]


def _backup_names(path: Path) -> Iterator[Path]:
    return (companion(path, f".backup-{number}.bak") for number in itertools.count(1))


def _put(path: Path, text: str | None) -> None:
    new = not path.exists()
    try:
        if text is None:
            path.unlink()
            return
        if new:  # For the owner alone, before any secret is in it. `write_text` keeps the mode.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        for draft in _drafts(path):
            draft.unlink(missing_ok=True)
        write_text(path, text)
    except OSError as error:
        raise FileFormatError(f"{path}: cannot be changed ({error.strerror}). Check its folder.") from error
    except FileFormatError:
        if new:
            path.unlink(missing_ok=True)
        raise

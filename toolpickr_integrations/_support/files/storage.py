"""A file's text: read within a size limit, and written in one step."""

import errno
import gzip
import os
import secrets
import stat
import zlib
from collections.abc import Sequence
from pathlib import Path

from ...errors import FileFormatError

MAX_BYTES = 100_000_000  # After unzipping. A file is read whole, so this bounds memory.
MAX_VALUES = 10_000_000  # Parsed values take many times the memory of their text.
_GZIP_MAGIC = b"\x1f\x8b"


class MissingFileError(FileFormatError, FileNotFoundError):
    """There is no file at the path."""


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, which may be gzipped."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            data = stream.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise MissingFileError(f"{path}: there is no such file. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileFormatError(f"{path}: the gzip data is damaged ({error}). Compress it again.") from None
    except OSError as error:
        raise FileFormatError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    _check_size(data, f"{path}: the file")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileFormatError(
            f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8."
        ) from None


def check_not_fenced(text: str, path: Path) -> None:
    """Refuse text that still has the ``` fence of the chat or README that it was copied from."""
    if text.lstrip().startswith("```"):
        raise FileFormatError(f"{path}: the text is inside a Markdown code fence. Remove the ``` lines.")


def write_text(path: Path, text: str, drafts: Sequence[Path] = ()) -> None:
    """Replace the file, gzipped if its name ends in `.gz`. A reader sees all of the old or all of the new.

    Args:
        drafts: Where a secret text may wait, for its owner's eyes alone, as a kill would leave it there.
            The first on the file's own device is used. The default is a random name beside the file.
    """
    # Half of a surrogate pair has no UTF-8 form. Its backslash form is also its escape in JSON.
    data = text.encode("utf-8", "backslashreplace")
    _check_size(data, f"{path}: what would be written")
    if path.suffix.lower() == ".gz":
        data = gzip.compress(data, compresslevel=6, mtime=0)
    target = Path(os.path.realpath(path))  # A link stays a link.
    *preferred, last = drafts or [target.with_name(f".{secrets.token_hex(8)}.tmp")]
    try:
        for draft in preferred:
            try:
                return _replace(target, data, draft, private=True)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
        _replace(target, data, last, private=bool(drafts))
    except OSError as error:
        raise FileFormatError(
            f"{path}: cannot be written ({error.strerror}). Check that its folder exists and is writable."
        ) from error


def _replace(target: Path, data: bytes, draft: Path, *, private: bool) -> None:
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    first_mode = 0o600 if private or mode is not None else 0o666
    file = open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first_mode))  # noqa: SIM115
    try:
        with file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None and not private:
            draft.chmod(mode)
        draft.replace(target)
        if mode is not None and private:
            target.chmod(mode)
    finally:
        draft.unlink(missing_ok=True)


def _check_size(data: bytes, what: str) -> None:
    fix = "Split it into several files."
    if len(data) > MAX_BYTES:
        raise FileFormatError(f"{what} is larger than the limit of {MAX_BYTES:,} bytes, uncompressed. {fix}")
    # Tiny values take 25 times their size once parsed, so they are counted first, by the marks before them.
    if len(data) > MAX_VALUES and sum(map(data.count, (b",", b"[", b"{", b"- "))) > MAX_VALUES:
        raise FileFormatError(f"{what} holds more than the limit of {MAX_VALUES:,} values. {fix}")

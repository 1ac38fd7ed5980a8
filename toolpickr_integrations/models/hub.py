"""Files from the Hugging Face hub: checked against their hashes, and never waited for without end.

The hub's own client retries a dead network for minutes, shows no progress below 10 MB, and trusts its cache.
"""

import hashlib
import importlib
import logging
import os
import re
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from .._support.loop import in_thread

logger = logging.getLogger(__name__)
T = TypeVar("T")

SILENT_SECONDS = 10.0  # How long the hub may send nothing.
_ATTEMPTS = 3


def folder(repository: str, cache: str | None = None) -> Path:
    """Where the hub's cache keeps a repository."""
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(cache or HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")


def is_intact(path: Path, digest: str) -> bool:
    """Whether the file has this hash: SHA-256 or, as the hub names small files, Git's SHA-1."""
    try:
        with path.open("rb") as file:
            header = b"blob %d\0" % path.stat().st_size
            found = hashlib.sha1(header, usedforsecurity=False) if len(digest) == 40 else hashlib.sha256()
            while block := file.read(1 << 23):  # Large, as each read has to wait for the other threads.
                found.update(block)
    except OSError:
        return False
    return found.hexdigest() == digest


def damaged_files(repository: str, cache: str | None) -> list[tuple[str, str, Path, str]]:
    """The arguments of `fetch` for each cached file that differs from the hash that its blob is named by."""
    main = folder(repository, cache) / "refs" / "main"
    if not main.is_file():
        return []
    snapshot = main.parent.parent / "snapshots" / main.read_text().strip()
    links = {path: path.readlink().name for path in snapshot.rglob("*") if path.is_symlink()}
    return [
        (snapshot.name, path.relative_to(snapshot).as_posix(), path, digest)
        for path, digest in links.items()
        if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", digest) and path.exists() and not is_intact(path, digest)
    ]


def fetch(repository: str, revision: str, name: str, path: Path, digest: str) -> None:
    """Download a file to `path`, for as long as data keeps coming. Only a file with this hash is kept."""
    if path.exists():
        logger.warning("The model file %s is damaged, so it is downloaded again.", path)
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.{uuid.uuid4().hex}.incomplete")

    def download(heard: Callable[[], None]) -> None:
        with partial.open("wb") as file:
            for attempt in range(_ATTEMPTS):
                try:
                    for block in _blocks(repository, revision, name, file.tell()):
                        file.write(block)
                        heard()
                    return
                except Exception:
                    if attempt == _ATTEMPTS - 1 or _is_offline() or not partial.exists():
                        raise
                    time.sleep(0.5)

    try:
        _while_heard(download)
        if not is_intact(partial, digest):
            raise OSError(f"the download of {name} is damaged")
        partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def answers(repository: str) -> bool:
    """Whether the hub can be reached. A refusal, as for an unknown name, is an answer too."""

    def ask(_heard: object) -> bool:
        with _get(repository, "main", "config.json", 0) as reply:
            return bool(reply.status_code < 500)

    try:
        return _while_heard(ask)
    except Exception:
        return False


def _while_heard(work: Callable[[Callable[[], None]], T]) -> T:
    """Run `work`, which reports each sign of life. A socket's timeout would not cover looking up a name."""
    last = time.monotonic()

    def heard() -> None:
        nonlocal last
        last = time.monotonic()

    result = in_thread(lambda: work(heard))
    while not wait([result], last + SILENT_SECONDS - time.monotonic()).done:
        if time.monotonic() >= last + SILENT_SECONDS:
            raise TimeoutError(f"the hub sent nothing for {SILENT_SECONDS:g} seconds")
    return result.result()


def _blocks(repository: str, revision: str, name: str, start: int) -> Iterator[bytes]:
    with _get(repository, revision, name, start) as reply:
        if reply.status_code not in (200, 206):
            raise OSError(f"the hub answered with status {reply.status_code}")
        skip = start if reply.status_code == 200 else 0  # A server may ignore the range.
        for block in reply.iter_bytes() if hasattr(reply, "iter_bytes") else reply.iter_content(4096):
            yield block[skip:]
            skip = max(skip - len(block), 0)


def _get(repository: str, revision: str, name: str, start: int) -> Any:
    """A streamed reply, through the hub's own session, which has the user's proxy and certificates."""
    if _is_offline():
        raise OSError("HF_HUB_OFFLINE is set")
    with warnings.catch_warnings():  # In a notebook without widgets, tqdm warns as it is imported.
        warnings.filterwarnings("ignore", "IProgress not found")
        utils: Any = importlib.import_module("huggingface_hub.utils")
    from huggingface_hub.constants import ENDPOINT

    url, session = f"{ENDPOINT}/{repository}/resolve/{revision}/{name}", utils.get_session()
    headers = utils.build_hf_headers() | ({"Range": f"bytes={start}-"} if start else {})
    if callable(session.stream):
        return session.stream("GET", url, headers=headers, timeout=SILENT_SECONDS, follow_redirects=True)
    return session.get(url, headers=headers, timeout=SILENT_SECONDS, stream=True)  # Before version 1.


def _is_offline() -> bool:
    from huggingface_hub.constants import HF_HUB_OFFLINE

    return HF_HUB_OFFLINE

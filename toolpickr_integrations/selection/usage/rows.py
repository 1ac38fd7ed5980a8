"""The file behind a usage log: JSON Lines, appended to by any number of writers and read from its end."""

import json
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..._support.files.json_syntax import dump_json
from ..._support.text import shorten
from ...errors import FileFormatError

logger = logging.getLogger(__name__)

VERSION = 1  # Of the rows. A log with any other is refused.
# These two bound the time to read a log that was never rotated. Older rows are ignored.
MAX_READ_BYTES = 256_000_000
MAX_READ_LINES = 1_000_000
MAX_LINE_BYTES = 1_000_000  # A longer line is not a row, and is not held in memory.
_BLOCK_BYTES = 65_536  # Read at a time, from the end.
_CHECKED_LINES = 20  # At each end of the file, to tell a log from another file without reading it all.
# Each row states its version, so writers need not agree on who writes a header. Quotes inside JSON strings
# are escaped, so these bytes occur only where a row starts.
_OPENING = b'{"usage_log":'
_ROW_STARTS = re.compile(rb"(?<=\r)|(?=%s)" % re.escape(_OPENING))
_QUERY = re.compile(rb'"query":\s*("(?:[^"\\]|\\.)*")')
_PADDING = b" \t\r\n\0"  # A power cut can leave zeros in place of the last write.


class Row(NamedTuple):
    """Rows with the same `turn` belong to one request. A row without one stands alone."""

    query: str
    relevant: list[str]
    turn: str | None = None


def check_file(path: Path, *, writable: bool) -> None:
    """Raise unless the file is missing or a usage log that this version reads. It is left as it is."""
    with _explained(path, "used as a usage log"):
        if not path.exists():
            if writable:
                tempfile.TemporaryFile(dir=path.parent).close()
            return
        if not path.is_file():
            raise FileFormatError(f"{path}: is not a plain file. Name the log itself, as in usage.jsonl.")
        with path.open("r+b" if writable else "rb") as file:
            _check_start(file, path)
            for line in islice(_lines_backwards(file), _CHECKED_LINES):
                _parse(line, path)


def append_row(path: Path, row: Row) -> None:
    fields = {"usage_log": VERSION, **{key: value for key, value in row._asdict().items() if value}}
    # Half of a surrogate pair has no UTF-8 form. Its backslash form is also its escape in JSON.
    data = dump_json(fields).encode("utf-8", "backslashreplace")
    if len(data) > MAX_LINE_BYTES:
        raise FileFormatError(f"{path}: a row is limited to {MAX_LINE_BYTES:,} bytes. Name fewer tools.")
    # Opened for each row, so that the file can be deleted or rotated while agents run.
    with _explained(path, "written"), open(path, "a+b", buffering=0, opener=_private) as file:
        if size := file.seek(0, os.SEEK_END):
            file.seek(size - 1)
            data = data if file.read(1) == b"\n" else b"\n" + data
        # The system keeps a single write in append mode apart from those of others, without a lock.
        if file.write(data) != len(data):
            raise FileFormatError(f"{path}: only part of a row was written. Free some disk space.")


def newest_rows(path: Path) -> Iterator[Row]:
    """The rows, newest first. Lines that are not rows are counted in one warning."""
    skipped = 0
    with _explained(path, "read"):
        try:
            file = path.open("rb")
        except FileNotFoundError:
            return
        try:
            _check_start(file, path)
            for line in islice(_lines_backwards(file), MAX_READ_LINES):
                if row := _parse(line, path):
                    yield row
                else:
                    skipped += 1
        finally:
            file.close()
            if skipped:
                logger.warning(
                    "%s: skipped %d line(s) that are cut short, not UTF-8 JSON, or lack 'query' or "
                    "'relevant'. Correct or delete them.",
                    path,
                    skipped,
                )


def erase_rows(path: Path, doomed: Callable[[str], bool], *, writable: bool) -> list[str]:
    """Overwrite with spaces each row whose request is `doomed`, and return those requests.

    Rewriting the file instead would lose the rows that others append meanwhile.
    """
    erased: list[str] = []
    with _explained(path, "erased from"), suppress(FileNotFoundError), path.open("rb") as file:
        spans, start = [], 0
        for line in file:
            for piece in _ROW_STARTS.split(line):
                if (query := _query(_trimmed(piece), path)) and doomed(query):
                    erased.append(query)
                    spans.append((start, len(piece.rstrip(b"\r\n"))))
                start += len(piece)
        if not spans:
            return []
        if not writable:
            raise FileFormatError(f"{path}: holds the request, but was opened with read_only=True.")
        with path.open("r+b") as target:
            if not os.path.sameopenfile(file.fileno(), target.fileno()):
                raise FileFormatError(f"{path}: was replaced while a request was erased. Try again.")
            for start, length in spans:
                target.seek(start)
                target.write(b" " * length)
            target.flush()
            os.fsync(target.fileno())
    return erased


def _query(line: bytes, path: Path) -> str | None:
    """The request of a row, or of the start of one."""
    if row := _parse(line, path):
        return row.query
    with suppress(ValueError):
        if found := _QUERY.search(line):
            return str(json.loads(found[1]))
    return None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def _explained(path: Path, action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileFormatError(
            f"{path}: cannot be {action} ({error.strerror}). Check that its folder exists, and the "
            "permissions. To learn from a log without writing to it, pass UsageLog(path, read_only=True)."
        ) from error


def _check_start(file: BinaryIO, path: Path) -> None:
    """Raise if the first lines hold no row and are not just rows cut short: this is some other file."""
    lines = (line for text in file.read(MAX_LINE_BYTES).splitlines() if (line := _trimmed(text)))
    foreign = False
    for line in islice(lines, _CHECKED_LINES):
        if _parse(line, path) or line.startswith(_OPENING):
            return
        foreign = foreign or not _OPENING.startswith(line.partition(_OPENING)[0])  # Not just cut short.
        if line.startswith(b"["):  # The last item of a JSON list would pass for a row.
            break
    if foreign:
        raise FileFormatError(
            f"{path}: this is not a usage log, which is uncompressed UTF-8 text with a row such as "
            '{"query": "...", "relevant": ["tool_id"]} on each line. Save it that way, or name another file.'
        )


def _lines_backwards(file: BinaryIO) -> Iterator[bytes]:
    end = file.seek(0, os.SEEK_END)
    first, rest = max(0, end - MAX_READ_BYTES), b""
    while end > first:
        start = file.seek(max(first, end - _BLOCK_BYTES))
        lines = (file.read(end - start) + rest).replace(b"\r", b"\n")
        # A writer may be killed just after another has found the last line complete, which joins their rows.
        rest, *whole = lines.replace(_OPENING, b"\n" + _OPENING).split(b"\n")
        yield from filter(None, map(_trimmed, filter(None, reversed(whole))))
        rest, end = rest[: MAX_LINE_BYTES + 1], start
    if first == 0 and (line := _trimmed(rest)):
        yield line


def _trimmed(line: bytes) -> bytes:
    return line.removeprefix(b"\xef\xbb\xbf").strip(_PADDING)


def _parse(line: bytes, path: Path) -> Row | None:
    try:
        value = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, dict):
        return None
    fields = {key.strip().lower(): item for key, item in value.items()}
    if (version := fields.get("usage_log")) not in (VERSION, str(VERSION), None):
        raise FileFormatError(
            f"{path}: has rows in usage log version {shorten(repr(version), 20)}, and this release reads "
            f"version {VERSION}. Upgrade toolpickr-integrations, or name another file."
        )
    query, tools, turn = fields.get("query"), fields.get("relevant"), fields.get("turn")
    tools = [tools] if isinstance(tools, str) else tools
    if not (isinstance(query, str) and isinstance(tools, list) and all(isinstance(t, str) for t in tools)):
        return None
    # In rows from elsewhere, `turn` may be a mere position in a conversation.
    return Row(query, tools, turn if isinstance(turn, str) and "usage_log" in fields else None)

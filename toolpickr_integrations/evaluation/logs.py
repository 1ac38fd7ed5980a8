"""A usage log as rows of cases, a turn to a row."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..selection.usage.log import UsageLog
from ..selection.usage.rows import MAX_LINE_BYTES, VERSION

MARK = "usage_log"  # The key that every row of a log has.


def open_log(path: Path) -> UsageLog | None:
    """The log, if the file is one and nothing else. Its own reader skips lines that a crash cut short."""
    with suppress(OSError):  # The reader of cases explains it.
        if path.is_file():
            with path.open("rb") as file:
                rows = [line for line in file.read(MAX_LINE_BYTES).splitlines() if b'"query"' in line]
            if rows and all(b'{"%s":' % MARK.encode() in row[:20] for row in rows):
                return UsageLog(path, read_only=True)
    return None


def log_rows(log: UsageLog) -> Iterator[tuple[str, object]]:
    for number, (request, tools) in enumerate(log, 1):
        yield f"{log!r}, turn {number}", {MARK: VERSION, "query": request, "relevant": tools}


def join_turns(rows: Iterable[tuple[str, object]]) -> list[tuple[str, object]]:
    """Join the rows of each turn, where a log came another way: gzipped, in a frame, or among other cases."""
    joined: dict[object, tuple[str, Any]] = {}
    for number, (place, row) in enumerate(rows):
        match row:
            case {"usage_log": _, "turn": str(turn), "relevant": list(tools)} if turn:
                assert isinstance(row, Mapping)
                joined.setdefault(turn, (place, {**row, "relevant": []}))[1]["relevant"] += tools
            case _:
                joined[number] = place, row
    return list(joined.values())

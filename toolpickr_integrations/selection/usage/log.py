"""A record of which tools served which requests, for a selector to learn from."""

import hashlib
import os
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..._support.text import shorten
from ...errors import ConfigurationError
from ...messages.conversation import Request, read_conversation, read_messages, turn_ends
from ...messages.fields import read_field
from ...ranking.request.wording import bounded, request_text
from ...ranking.scorers.learned import MAX_BEFORE, Lesson, holds
from .rows import Row, append_row, check_file, erase_rows, newest_rows

MAX_REQUESTS = 20_000  # Each is embedded at start-up, so only the newest are learned.
_RUN = re.compile("[0-9a-f]{16}")


class UsageLog:
    """A file of requests and the tools that served them. It holds users' text.

    Threads and processes can share one file. Iterating yields `(request, [tool ids])` for the newest
    20,000 requests, oldest first.

    Args:
        path: The file, which the first write creates for its owner alone.
        read_only: Learn from the file and record nothing.

    Raises:
        FileFormatError: The file is something else, is from a newer release, or cannot be written.
    """

    def __init__(self, path: str | os.PathLike[str], *, read_only: bool = False) -> None:
        if not isinstance(path, (str, os.PathLike)):
            raise ConfigurationError(
                f"A usage log needs a path, such as 'usage.jsonl', not a {type(path).__name__}."
            )
        self.path = Path(path).expanduser().absolute()
        self.read_only = read_only
        check_file(self.path, writable=not read_only)

    def append(self, request: str, tools: Sequence[str]) -> None:
        """Add one request, with all the tools that it needed."""
        if not isinstance(request, str) or not request.strip():
            raise ConfigurationError("The request must be text that is not empty. For messages, use record.")
        self._write(request, tools, None)

    def record(self, messages: Request, tool_id: str, *, turn: str | None = None) -> None:
        """Add a tool that ran without error for the latest user message. One with no text adds nothing.

        The calls of one turn are read back as one pair, and a tool recorded twice counts once.

        Args:
            messages: The conversation, up to the call or beyond it.
            turn: Tells this turn from others with the same text. The default comes from the ids of
                the user's message and of the first call after it or, with no ids, from the earlier messages.
        """
        events = read_conversation(messages)
        # A conversation is known by its first call.
        run = next((_digest(events[0].text, event.call_id) for event in events if event.call_id), "")
        events = events[: max(turn_ends(events), default=0)]
        if request := request_text(events):
            mark = turn or _turn_ids(messages) or [event.text for event in events]
            self._write(
                request, [tool_id], f"{run}:{_digest(request, mark)}" if run else _digest(request, mark)
            )

    def _write(self, request: str, tools: Sequence[str], turn: str | None) -> None:
        if self.read_only:
            raise ConfigurationError(f"{self!r} was opened with read_only=True. Leave that out to write.")
        ids = [tools] if isinstance(tools, str) else list(tools) if isinstance(tools, Sequence) else []
        if not ids or not all(isinstance(tool_id, str) and tool_id for tool_id in ids):
            raise ConfigurationError(f"Name one or more tools by their ids, not {shorten(repr(tools), 80)}.")
        self._append(Row(bounded(request), ids, turn))

    def _append(self, row: Row) -> None:
        append_row(self.path, row)

    def _erase(self, request: str) -> list[str]:
        """Remove the entries that hold the request, and return their texts."""
        return erase_rows(self.path, lambda logged: holds(logged, request), writable=not self.read_only)

    @property
    def _source(self) -> str:
        """Tells this log from others that a selector, or any replica of its catalog, has learned from."""
        return _digest(platform.node(), os.path.realpath(self.path))

    def _newest_rows(self) -> Iterable[Row]:
        return newest_rows(self.path)

    def __iter__(self) -> Iterator[tuple[str, list[str]]]:
        return ((lesson.request, list(lesson.tools)) for lesson in self._lessons())

    def _lessons(self) -> Iterator[Lesson]:
        """Each turn, oldest first, with what its conversation had called before."""
        turns: dict[object, tuple[str, str, list[str]]] = {}
        for number, row in enumerate(self._newest_rows()):
            if not (row.relevant and row.query.strip()):
                continue
            run, _, turn = (row.turn or "").rpartition(":")
            key = turn if _RUN.fullmatch(run) else row.turn or number
            if key not in turns and len(turns) == MAX_REQUESTS:
                break
            # Rows come newest first, so a turn ends up in the place of its oldest row.
            _, _, tools = turns[key] = turns.pop(key, (run if key == turn else "", bounded(row.query), []))
            tools += reversed(row.relevant)
        called: dict[str, list[str]] = {}
        for run, request, tools in reversed(turns.values()):
            before = called.setdefault(run, []) if run else []
            yield Lesson(request, list(dict.fromkeys(reversed(tools))), list(before))
            before[:] = list(dict.fromkeys([*before, *reversed(tools)]))[-MAX_BEFORE:]

    def __repr__(self) -> str:
        return f"<UsageLog at {self.path}>"


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _turn_ids(messages: Request) -> list[str]:
    first_call = None
    pairs = [] if isinstance(messages, str) else list(zip(messages, read_messages(messages), strict=True))
    for message, events in reversed(pairs):
        if turn_ends(events):
            return [str(found) for found in (read_field(message, "id"), first_call) if found]
        first_call = next((event.call_id for event in events if event.kind == "call"), first_call)
    return []

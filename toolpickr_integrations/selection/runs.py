"""Reading recorded conversations, whose calls say which tools were needed."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

from .._support.files.records import read_values
from .._support.text import shorten
from ..errors import ConfigurationError, FileFormatError
from ..messages.conversation import ROLES, Event, read_messages
from ..messages.dispatch import DISPATCHER_NAMES, SEARCH_NAMES, free_name
from ..messages.fields import read_blocks, read_field
from ..messages.llamaindex import as_chat_messages, is_llamaindex_message
from ..messages.replies import read_call
from ..tools.snapshot import Snapshot

_EXAMPLE = 'Write each run as a list of chat messages, or as {"messages": [...], "context": ...}.'


@dataclass(frozen=True)
class Run:
    """One recorded conversation, as if the agent had had every tool: with no searches and no definitions.

    Attributes:
        messages: The events of each message that has any. Tools of the catalog are named by their ids.
        context: For `allow`.
        unknown: For each call of a name that matches no tool of the catalog, or several, that name.
        alternatives: By a called tool's id, the ids that its first call lists as serving equally well.
        label: Where the run stands, for messages, such as "runs.jsonl, line 3" or "Run 3".
    """

    messages: list[list[Event]]
    context: Any
    unknown: list[str]
    alternatives: dict[str, list[str]]
    label: str


class _Row(NamedTuple):
    value: Any
    label: str


def read_runs(source: object, snapshot: Snapshot, start: int = 1) -> Iterator[Run]:
    """The runs of a file or an iterable, one at a time. A single run will do too.

    A run is a list of messages, a mapping with `messages` and perhaps `context`, a LangGraph thread's state
    or a LlamaIndex memory.

    Args:
        start: The number by which an error names the first run of an iterable.

    Raises:
        ConfigurationError, FileFormatError: On reaching a run that cannot be read. The message names it.
    """

    @functools.cache
    def id_of(name: str) -> str | None:
        tools = snapshot.named(name)
        return tools[0].id if len(tools) == 1 else None

    path = source if isinstance(source, (str, os.PathLike)) else None
    refusal = ConfigurationError if path is None else FileFormatError
    for row in (
        _joined(_in_memory(source, start), "Run 1") if path is None else _joined(_in_file(path), str(path))
    ):
        try:
            run = _run(row, id_of)
        except ConfigurationError as error:
            raise refusal(f"{row.label}: {error}") from None
        except (TypeError, AttributeError, RecursionError) as error:
            raise refusal(f"{row.label}: a message is malformed ({error}). Correct it.") from error
        yield run


def _in_file(path: str | os.PathLike[str]) -> Iterator[_Row]:
    for record in read_values(path):
        holds_runs = isinstance(record.value, list) and not any(map(is_message, record.value[:1]))
        for each in record.entries() if holds_runs else [record]:
            yield _Row(each.value, f"{each.path}, {each.place}")


def _in_memory(source: object, start: int) -> Iterator[_Row]:
    is_one = isinstance(source, (Mapping, bytes)) or _held_messages(source) is not None
    listed = source if isinstance(source, Iterable) and not is_one else [source]
    return (_Row(value, f"Run {number}") for number, value in enumerate(listed, start))


def _joined(rows: Iterator[_Row], label: str) -> Iterator[_Row]:
    """Rows that are single messages make one run."""
    for first in rows:
        if not is_message(first.value):
            yield from chain([first], rows)
            return
        rest = list(rows)
        if stray := next((row for row in rest if is_run(row.value)), None):
            yield from (first, stray)  # The first is refused, as a message among runs.
        yield _Row([row.value for row in (first, *rest)], label)


def is_message(value: object) -> bool:
    match value:
        case [str(role), _]:
            return role.lower() in ROLES
    return not is_run(value) and read_field(value, "role", "type", "parts") is not None


def is_run(value: object) -> bool:
    is_list = isinstance(value, (list, tuple)) and not (len(value) == 2 and isinstance(value[0], str))
    return is_list or _held_messages(value) is not None


def _state(value: object) -> object:
    """The values of a LangGraph `StateSnapshot`, which may have been saved as JSON. Else `value` itself."""
    values = read_field(value, "values")
    return values if isinstance(values, Mapping) and read_field(value, "messages") is None else value


def _held_messages(value: object) -> Any:
    """The `messages` of a mapping or a state, or the method that lists those of a LlamaIndex memory."""
    return read_field(_state(value), "messages", "get_all")


def _run(row: _Row, id_of: Callable[[str], str | None]) -> Run:
    held = _held_messages(row.value)
    if held is None and read_field(row.value, "usage_log") is not None:
        raise ConfigurationError(
            "this is a row of a usage log, not a run. To learn a log, give `UsageLog(path, read_only=True)`."
        )
    given = row.value if held is None else held() if callable(held) else held
    if not isinstance(given, (list, tuple)) or is_message(given) or _state(given) is not given:
        raise ConfigurationError(f"{shorten(repr(row.value), 60)} is not a run. {_EXAMPLE}")
    plain = [each for message in given for each in _plain(message)]
    own = {name for name in (*SEARCH_NAMES, *DISPATCHER_NAMES) if id_of(name) != name}
    read = read_messages(plain, free_name(DISPATCHER_NAMES, lambda name: name not in own))
    messages = [
        [replace(event, tool=id_of(event.tool) or event.tool) if event.tool else event for event in events]
        for events in _without_ours(read, own)
    ]
    calls = [event for events in messages for event in events if event.kind == "call"]
    unknown = [call.tool for call in calls if id_of(call.tool) is None]
    context = read_field(row.value, "context") if isinstance(row.value, Mapping) else None
    return Run(messages, context, unknown, _alternatives(plain, id_of), row.label)


def _plain(message: object) -> Iterable[object]:
    """A message of a framework, or what the framework saved of it, in a layout that selection reads."""
    match message:
        case {"lc": int(), "kwargs": {"type": str()} as fields} | {
            "type": str(),
            "data": {"content": _} as fields,
        }:
            # LangChain's `dumpd` and `messages_to_dict`. Older releases gave the type only on the outside.
            return [{"type": read_field(message, "type"), **fields}]
        case str() if message.startswith("content=") and " additional_kwargs=" in message:
            raise ConfigurationError(
                "a message was saved as its `str`, which cannot be read back. Save `message.model_dump()`."
            )
    return as_chat_messages(message) if is_llamaindex_message(message) else [message]


def _without_ours(messages: Iterable[list[Event]], own: set[str]) -> Iterator[list[Event]]:
    """Leave out searches, malformed calls of the dispatcher, and their results."""
    waiting: list[str] = []
    for events in messages:
        kept = []
        for event in events:
            tool = event.tool
            if event.kind == "call":
                waiting.append(event.tool)
            elif event.kind == "result" and waiting:
                # Gemini names a result after the dispatcher, and some recordings name none.
                answered = event.tool if event.tool in waiting else waiting[0]
                waiting.remove(answered)
                tool = answered if tool in ("", *own) else tool
            elif event.kind == "user":
                waiting.clear()
            # A provider's own additions of tools come in system messages without text.
            if tool not in own and (event.text or event.kind != "system"):
                kept.append(replace(event, tool=tool))
        # What the model said beside a search, such as the name of the tool that it lacked, goes with it.
        is_search = any(e.kind == "call" for e in events) and not any(e.kind == "call" for e in kept)
        if kept and not is_search:
            yield kept


def _alternatives(messages: Sequence[object], id_of: Callable[[str], str | None]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for message in messages:
        for item in (*(read_field(message, "tool_calls") or read_blocks(message)), message):
            if not (names := read_field(item, "alternatives")) or not (call := read_call(item)):
                continue
            if not isinstance(names, (list, tuple)) or not all(isinstance(name, str) for name in names):
                raise ConfigurationError(
                    f"the alternatives of {shorten(repr(call.name), 80)} must be a list of tools' names."
                )
            ids = [tool_id for tool_id in map(id_of, names) if tool_id]
            found.setdefault(id_of(call.name) or call.name, ids)
    return found

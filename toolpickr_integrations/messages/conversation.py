"""Chat messages, reduced to what selection reads."""

import functools
import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

from .._support.text import shorten
from ..errors import ConfigurationError
from .dispatch import DISPATCHER, real_call
from .fields import read_blocks, read_field
from .harness import is_caption, source_of, split_reminders
from .replies import Call, read_call
from .thinking import has_signed_thinking

logger = logging.getLogger(__name__)

Request = str | Sequence[Any]
"""A request as text, or a conversation in the layout of OpenAI, Anthropic, Gemini, Bedrock or LangChain."""


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened. `tool` is set for a call and for its result.

    The first four kinds are the dialogue. A "note" is text that a harness added, "todos" is the agent's
    todo list, and "thinking" marks a reply that has signed thinking. A result has `failed` if its message
    marks it as an error.
    """

    kind: Literal["user", "assistant", "call", "result", "system", "note", "todos", "thinking"]
    text: str = ""
    tool: str = ""
    call_id: object = field(default=None, compare=False)
    arguments: object = field(default=None, compare=False)
    failed: bool = field(default=False, compare=False)


DIALOGUE = ("user", "assistant", "call", "result")
ROLES = {
    **dict.fromkeys(["user", "human", "humanmessagechunk", "user_input"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "chatbot", "aimessagechunk", "model_output"], "assistant"),
    **dict.fromkeys(["tool", "function", "toolmessagechunk"], "tool"),
    **dict.fromkeys(["system", "developer", "systemmessagechunk"], "system"),
}
# What LangChain, Claude Code and Codex call the tool that writes the agent's todo list.
_TODO_TOOLS = ("write_todos", "TodoWrite", "update_plan")


def read_conversation(request: Request) -> list[Event]:
    """The dialogue: what the user and the assistant said, the calls and their results."""
    return dialogue(chain.from_iterable(read_messages(request)))


def latest_request(request: Request) -> str:
    """What the user last said. Plain text means the same wherever it stands, so the rest is seldom read."""
    if isinstance(request, (list, tuple)):
        others = (m for m in map(as_message, reversed(request)) if _speaker(m) not in ("assistant", "tool"))
        last = next(others, None)
        is_plain = _speaker(last) == "user" and not read_blocks(last) and source_of(last) is None
        if is_plain and (said := read_conversation([last])):
            return said[-1].text
    return next((event.text for event in reversed(read_conversation(request)) if event.kind == "user"), "")


def dialogue(events: Iterable[Event]) -> list[Event]:
    return [event for event in events if event.kind in DIALOGUE]


def read_messages(request: Request, dispatcher: str = DISPATCHER) -> list[list[Event]]:
    """The events of each message. A call through `dispatcher` is read as a call of the real tool."""
    if isinstance(request, str):
        return [[Event("user", request)]]
    if isinstance(request, bytes) or not isinstance(request, Sequence):
        raise ConfigurationError(
            f"A request is text or a list of chat messages, not a {type(request).__name__}."
        )
    reader = _Reader(dispatcher)
    events = list(map(reader.read, request))
    if request and reader.unread == len(request):
        raise ConfigurationError(
            f"None of the messages is in a layout that can be read, such as {shorten(repr(request[0]), 80)}. "
            'Write each as {"role": "user", "content": "..."}.'
        )
    return events


def turn_ends(events: Sequence[Event]) -> list[int]:
    """The position just after each user message."""
    return [position + 1 for position, event in enumerate(events) if event.kind == "user"]


def as_message(message: Any) -> Any:
    """A message that was written as text or as a `(role, content)` pair becomes a dict."""
    if isinstance(message, str):
        message = ("user", message)
    if isinstance(message, (tuple, list)) and len(message) == 2:
        return {"role": message[0], "content": message[1]}
    return message


class _Reader:
    """Reads messages in order, since what one means depends on those before it."""

    def __init__(self, dispatcher: str) -> None:
        self.unread = 0
        self._dispatcher = dispatcher
        self._called: dict[object, str] = {}
        self._user_spoke = False
        self._after_result = False

    def read(self, message: object) -> list[Event]:
        events = list(self._events(as_message(message)))
        for event in dialogue(events):
            self._user_spoke |= event.kind == "user"
            self._after_result = event.kind == "result"
        return events

    def _events(self, message: object) -> Iterator[Event]:
        # Gemini takes content without a role as the user's.
        has_parts = read_field(message, "parts") is not None
        role = read_field(message, "role") or read_field(message, "type") or (has_parts and "user")
        if not isinstance(role, str) or _hides_its_text(message):
            raise ConfigurationError(
                f"{shorten(repr(message), 80)} is not a chat message in a layout that can be read. "
                'Write each as {"role": "user", "content": "..."}.'
            )
        text, blocks = _text(read_field(message, "parts", "content")), read_blocks(message)
        results = [result for block in blocks if (result := self._result_in(block))]
        match ROLES.get(role.strip().lower()):
            case "system":
                yield Event("system", text)
            case "user":
                # Anthropic and Gemini send results in the user's name, which must not open a turn.
                yield from results
                if text.strip() or not results:
                    yield from self._user(message, text, self._after_result or bool(results))
            case "tool":
                name = self._called.get(str(read_field(message, "tool_call_id"))) or read_field(
                    message, "name"
                )
                yield from results or [_result(text, name, _is_error(message))]
            case "assistant":
                if has_signed_thinking(message):
                    yield Event("thinking")
                if text.strip():
                    yield Event("assistant", text)
                # LangChain repeats Anthropic's blocks in `tool_calls`, so only one of the two is read.
                items = read_field(message, "tool_calls") or (b for b in blocks if not isinstance(b, str))
                for call in filter(None, map(read_call, items)):
                    yield from self._call(call)
            case None if role in ("function_call_output", "custom_tool_call_output", "function_result"):
                name = self._called.get(str(read_field(message, "call_id")))
                yield _result(_result_text(read_field(message, "output", "result")), name, _is_error(message))
            case None if item := read_call(message):
                yield from self._call(item)
            case None:  # An item with a type, such as reasoning, says nothing that selection needs.
                self.unread += 1
                if isinstance(read_field(message, "role"), str):
                    _warn_of_role(shorten(role, 40))

    def _user(self, message: object, text: str, after_result: bool) -> Iterator[Event]:
        own, reminders = split_reminders(text)
        yield from (Event("note", reminder) for reminder in reminders)
        source = source_of(message)
        # A summary that replaced the start of the conversation is all that is left of the task.
        is_task = source is None or (source == "summarization" and not self._user_spoke)
        if not is_task or (after_result and is_caption(message, own)):
            yield Event("note", own)
        elif own or own == text:
            yield Event("user", own)

    def _call(self, call: Call) -> Iterator[Event]:
        real = real_call(call.arguments) if call.name == self._dispatcher else None
        name, arguments = real or (call.name, call.arguments)
        self._called[call.id] = name
        yield Event("call", tool=name, call_id=call.id or None, arguments=arguments)
        if name in _TODO_TOOLS:
            yield todo_list(arguments)

    def _result_in(self, block: object) -> Event | None:
        if read_field(block, "type") == "tool_result":
            name = self._called.get(str(read_field(block, "tool_use_id")))
            return _result(_text(read_field(block, "content")), name, _is_error(block))
        if (answer := read_field(block, "toolResult")) is not None:
            name = self._called.get(str(read_field(answer, "toolUseId")))
            parts = (_as_text(read_field(part, "text", "json") or "") for part in read_blocks(answer))
            return _result("\n\n".join(parts), name, _is_error(answer))
        if (answer := read_field(block, "function_response", "functionResponse")) is None:
            return None
        value = read_field(answer, "response") or ""
        failed = isinstance(value, Mapping) and bool(value.get("error"))
        if isinstance(value, Mapping) and len(value) == 1 and value.keys() & {"output", "result", "error"}:
            [value] = value.values()
        return _result(_as_text(value), read_field(answer, "name"), failed)


def _speaker(message: object) -> str | None:
    return ROLES.get(str(read_field(message, "role", "type")).strip().lower())


def _hides_its_text(message: object) -> bool:
    """Whether it would pass for an empty message, like those of Cohere and Pydantic AI."""
    if read_field(message, "parts", "content") is None:
        is_user = _speaker(message) == "user"
        return (
            is_user and isinstance(message, Mapping) and bool(read_field(message, "text", "message", "data"))
        )
    return any(read_field(part, "part_kind") for part in read_blocks(message))


def todo_list(todos: object) -> Event:
    return Event("todos", _as_text(todos).replace("\\n", " "))


def _is_error(result: object) -> bool:
    """Anthropic and Gemini's Interactions set `is_error`; LangChain and Bedrock set `status`."""
    return read_field(result, "is_error") is True or read_field(result, "status") == "error"


def _result(text: str, tool: str | None, failed: bool) -> Event:
    """A reminder inside a result is dropped, not made a note, since the tool may have written it."""
    return Event("result", split_reminders(text)[0], tool or "", failed=failed)


@functools.lru_cache(maxsize=100)
def _warn_of_role(role: str) -> None:
    logger.warning("Messages with the role %r are not read. Use user, assistant, tool or system.", role)


def _result_text(value: object) -> str:
    return _as_text(value) if isinstance(value, Mapping) else _text(value)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _text(content: object) -> str:
    content = [content] if isinstance(content, Mapping) else content
    if isinstance(content, (list, tuple)):
        spoken = (block for block in content if not read_field(block, "thought"))
        blocks = map(_block_text, spoken)
        return "\n\n".join(text for text in blocks if isinstance(text, str) and text)
    return content if isinstance(content, str) else ""


def _block_text(block: object) -> object:
    if guarded := read_field(block, "guardContent"):  # Bedrock's text for a guardrail to check.
        block = read_field(guarded, "text")
    return block if isinstance(block, str) else read_field(block, "text")

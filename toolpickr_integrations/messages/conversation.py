"""Chat messages, reduced to what selection reads."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import ConfigurationError, shorten

Request = str | Sequence[Any]
"""A request as text, or a conversation in the layout of OpenAI, Anthropic, Gemini or LangChain."""


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened. `tool` is set for a call and for its result."""

    kind: Literal["user", "assistant", "call", "result"]
    text: str = ""
    tool: str = ""
    call_id: object = field(default=None, compare=False)


_ROLES = {
    **dict.fromkeys(["user", "human", "HumanMessageChunk"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "chatbot", "AIMessageChunk"], "assistant"),
    **dict.fromkeys(["tool", "function", "ToolMessageChunk"], "tool"),
}


def read_conversation(request: Request) -> list[Event]:
    """System messages, reasoning, images and other content that is not text are left out."""
    if isinstance(request, str):
        return [Event("user", request)]
    if isinstance(request, bytes) or not isinstance(request, Sequence):
        raise ConfigurationError(
            f"A request is text or a list of chat messages, not a {type(request).__name__}."
        )
    called: dict[object, str] = {}
    return [event for message in request for event in _events(message, called)]


def _events(message: object, called: dict[object, str]) -> Iterator[Event]:
    if isinstance(message, str):
        message = ("user", message)
    if isinstance(message, (tuple, list)) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    content = read_field(message, "parts")
    # Gemini takes content without a role as the user's.
    role = read_field(message, "role") or read_field(message, "type") or (content is not None and "user")
    if not isinstance(role, str):
        raise ConfigurationError(
            f"{shorten(repr(message), 80)} is not a chat message. "
            'Write each as {"role": "user", "content": "..."}.'
        )
    if content is None:
        content = read_field(message, "content")
    text = _text(content)
    blocks = content if isinstance(content, (list, tuple)) else ()
    results = [result for block in blocks if (result := _result(block, called))]
    match _ROLES.get(role):
        case "user":
            # Anthropic and Gemini send results in the user's name, which must not open a turn.
            yield from results
            if text.strip() or not results:
                yield Event("user", text)
        case "tool":
            name = called.get(read_field(message, "tool_call_id")) or read_field(message, "name")
            yield from results or [Event("result", text, name or "")]
        case "assistant":
            if text.strip():
                yield Event("assistant", text)
            # LangChain repeats Anthropic's blocks in `tool_calls`, so only one of the two is read.
            for call in read_field(message, "tool_calls") or filter(None, map(_call_in, blocks)):
                yield _call(call, called)
        case None if role in ("function_call", "custom_tool_call"):
            yield _call(message, called)
        case None if role in ("function_call_output", "custom_tool_call_output"):
            name = called.get(read_field(message, "call_id"), "")
            yield Event("result", _text(read_field(message, "output")), name)


def _call_in(block: object) -> object:
    if read_field(block, "type") == "tool_use":
        return block
    return read_field(block, "function_call", "functionCall")


def _call(call: object, called: dict[object, str]) -> Event:
    name = str(read_field(read_field(call, "function") or call, "name") or "")
    call_id = read_field(call, "call_id", "id")
    called[call_id] = name
    return Event("call", tool=name, call_id=call_id)


def _result(block: object, called: dict[object, str]) -> Event | None:
    if read_field(block, "type") == "tool_result":
        name = called.get(read_field(block, "tool_use_id"), "")
        return Event("result", _text(read_field(block, "content")), name)
    if (answer := read_field(block, "function_response", "functionResponse")) is None:
        return None
    value = read_field(answer, "response") or ""
    if isinstance(value, Mapping) and len(value) == 1 and value.keys() & {"output", "result", "error"}:
        [value] = value.values()
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return Event("result", text, read_field(answer, "name") or "")


def read_field(item: object, *keys: str) -> Any:
    """The first of these fields that is set, of a dict or an SDK's object."""
    for key in keys:
        value = item.get(key) if isinstance(item, Mapping) else getattr(item, key, None)
        if value is not None:
            return value
    return None


def _text(content: object) -> str:
    if isinstance(content, (list, tuple)):
        spoken = (block for block in content if not read_field(block, "thought"))
        blocks = (block if isinstance(block, str) else read_field(block, "text") for block in spoken)
        return "\n\n".join(text for text in blocks if isinstance(text, str) and text)
    return content if isinstance(content, str) else ""


def turn_ends(events: Sequence[Event]) -> list[int]:
    """The position just after each user message."""
    return [position + 1 for position, event in enumerate(events) if event.kind == "user"]

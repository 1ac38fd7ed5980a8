"""Chat messages, reduced to what selection reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .errors import ConfigurationError, shorten

Request = str | Sequence[Any]
"""A request as text, or a conversation as OpenAI chat messages. LangChain's messages also do."""


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened. `tool` is set for a call and for its result."""

    kind: Literal["user", "assistant", "call", "result"]
    text: str = ""
    tool: str = ""


_ROLES = {
    **dict.fromkeys(["user", "human", "HumanMessageChunk"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "chatbot", "AIMessageChunk"], "assistant"),
    **dict.fromkeys(["tool", "function", "ToolMessageChunk"], "tool"),
}


def read_conversation(request: Request) -> list[Event]:
    """System messages, images and other content that is not text are left out."""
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
    role = _get(message, "role") or _get(message, "type")
    if not isinstance(role, str):
        raise ConfigurationError(
            f"{shorten(repr(message), 80)} is not a chat message. "
            'Write each as {"role": "user", "content": "..."}.'
        )
    text = _text(_get(message, "content"))
    match _ROLES.get(role):
        case "user":
            yield Event("user", text)
        case "tool":
            name = called.get(_get(message, "tool_call_id")) or _get(message, "name")
            yield Event("result", text, name or "")
        case "assistant":
            if text.strip():
                yield Event("assistant", text)
            for call in _get(message, "tool_calls") or ():
                name = called[_get(call, "id")] = str(_get(_get(call, "function") or call, "name") or "")
                yield Event("call", tool=name)


def _get(item: object, key: str) -> Any:
    return item.get(key) if isinstance(item, Mapping) else getattr(item, key, None)


def _text(content: object) -> str:
    if isinstance(content, (list, tuple)):
        blocks = (block if isinstance(block, str) else _get(block, "text") for block in content)
        return "\n\n".join(text for text in blocks if isinstance(text, str) and text)
    return content if isinstance(content, str) else ""


def turn_ends(events: Sequence[Event]) -> list[int]:
    """The position just after each user message."""
    return [position + 1 for position, event in enumerate(events) if event.kind == "user"]

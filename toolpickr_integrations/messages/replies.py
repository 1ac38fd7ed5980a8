"""Reading the calls out of a model's reply, in any provider's layout."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from .._support.text import sendable, shorten
from ..errors import ConfigurationError
from .dispatch import SEARCH_TOOL, real_call
from .fields import read_blocks, read_field
from .stops import unfinished

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_FORMAT_OF_TYPE = {
    "function": "openai-chat",
    "custom": "openai-chat",
    "function_call": "openai-responses",
    "custom_tool_call": "openai-responses",
    "tool_use": "anthropic",
    "tool_call": None,  # LangChain's.
}


@dataclass(frozen=True)
class Text:
    """What the model said, in no provider's layout."""

    text: str


@dataclass(frozen=True)
class Reasoning:
    """The fields in which an OpenAI-compatible server keeps a message's reasoning, and wants it back."""

    fields: dict[str, Any]


@dataclass(frozen=True)
class Call:
    """One call, as the model sent it.

    Attributes:
        id: The model's own, which may be missing or repeated.
        key: What its result is filed under: the id, made unique.
        api_format: The layout of `source`, if it is a provider's whole item.
        unfinished: Why the reply was cut off or refused, if it was.
    """

    id: str
    name: str
    arguments: object
    source: object
    api_format: str | None
    key: str = ""
    unfinished: str | None = None

    @property
    def is_custom(self) -> bool:
        """Whether it is OpenAI's `custom_tool_call`, which has an answer of its own kind."""
        return bool(read_field(self.source, "type") == "custom_tool_call")

    @property
    def is_search_item(self) -> bool:
        """Whether it is OpenAI's `tool_search_call`, which has an answer of its own kind."""
        return bool(read_field(self.source, "type") == "tool_search_call")


def read_calls(reply: object) -> list[Call]:
    calls = [item for item in read_reply(reply) if isinstance(item, Call)]
    # The status of a tool that the provider ran, such as a web search that failed, is not the reply's.
    listed = reply if isinstance(reply, (list, tuple)) else [reply]
    parts = (part for part in listed if not str(read_field(part, "type")).endswith(("_call", "_result")))
    reason = next(filter(None, map(unfinished, (*parts, *(call.source for call in calls)))), None)
    return [replace(call, unfinished=reason) for call in calls]


def real_calls(calls: Iterable[Call], is_dispatcher: Callable[[str], bool]) -> list[Call]:
    """Each call through the dispatcher becomes the call that it stands for, unless it is malformed."""
    pairs = ((call, real_call(call.arguments) if is_dispatcher(call.name) else None) for call in calls)
    return [
        replace(call, name=real.name, arguments=real.arguments) if real and real.name != call.name else call
        for call, real in pairs
    ]


def read_reply(reply: object) -> list[Any]:
    """The reply's items in order: a `Call` for each call, and text, reasoning and the rest as they came."""
    items = [read_call(item) or item for item in _items(reply)]
    given = {item.id for item in items if isinstance(item, Call)}
    used: set[str] = set()
    for position, item in enumerate(items):
        if isinstance(item, Call):
            key = item.id
            if not key or key in used:
                key = f"{item.id or 'call'}_{len(used)}"
                while key in given or key in used:
                    key += "_"
            used.add(key)
            items[position] = replace(item, key=key)
    return items


def _items(reply: object) -> list[Any]:
    """Unwrap a response, a choice or a message, down to its items."""
    if reply is None:
        return []
    if isinstance(reply, Iterable) and not isinstance(reply, (Mapping, BaseModel, str, bytes)):
        return [each for item in reply for each in (_items(item) if _holds_calls(item) else [item])]
    if (choices := read_field(reply, "choices", "candidates")) is not None:
        return _items(read_field(choices[0], "message", "content")) if choices else []
    inner = read_field(reply, "steps", "output", "parts", "content", "message")
    calls = read_field(reply, "tool_calls")
    if inner is None and calls is None and read_field(reply, "role") is None:
        return [reply]
    if isinstance(inner, str):
        inner = [Text(inner)]
    blocks = _items(inner)
    if reasoning := {
        key: value for key in _REASONING_FIELDS if (value := read_field(reply, key)) is not None
    }:
        blocks = [*blocks, Reasoning(reasoning)] if read_field(reply, "role") == "assistant" else blocks
    # LangChain repeats a provider's call blocks in `tool_calls`.
    return [*(block for block in blocks if not (calls and read_call(block))), *(calls or ())]


def _holds_calls(item: object) -> bool:
    in_blocks = any(
        read_field(b, "type") == "tool_use" or read_field(b, "toolUse") for b in read_blocks(item)
    )
    return in_blocks or read_field(item, "tool_calls", "parts") is not None


def read_call(item: object) -> Call | None:
    """The call that a block, part or item holds, in any layout. None for anything else."""
    if not isinstance(item, Mapping) and not hasattr(item, "__dict__"):
        raise ConfigurationError(
            f"{shorten(repr(item), 80)} is not a tool call. Pass the model's response, its message, "
            "or a list of the SDK's calls or of their dicts."
        )
    kind = read_field(item, "type")
    holder = body = item
    api_format: str | None
    if kind == "tool_search_call":
        if read_field(item, "execution") == "server":
            return None
        body, api_format = {"name": SEARCH_TOOL, "args": read_field(item, "arguments")}, "openai-responses"
    elif (inner := read_field(item, "function_call", "functionCall")) is not None:
        holder, body, api_format = inner, inner, "gemini"
    elif (inner := read_field(item, "toolUse")) is not None:
        holder, body, api_format = inner, inner, "bedrock"
    elif (inner := read_field(item, "function", "custom")) is not None:
        body, api_format = inner, "openai-chat"
    elif isinstance(kind, str) and kind in _FORMAT_OF_TYPE:
        api_format = _FORMAT_OF_TYPE[kind]
    elif kind is None and read_field(item, "name", "id", "args", "arguments") is not None:
        api_format = None
    else:
        return None
    call_id, name = read_field(holder, "call_id", "id", "toolUseId"), read_field(body, "name")
    arguments = read_field(body, "arguments", "input", "args")
    return Call(
        "" if call_id is None else str(call_id), sendable(str(name or "")), arguments, item, api_format
    )

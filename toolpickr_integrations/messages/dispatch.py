"""Calls made through the dispatcher, `call_tool(name, arguments)`, and the real calls that they stand for."""

import json
import re
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

from .fields import read_field

SEARCH_TOOL = "search_tools"
DISPATCHER = "call_tool"

_PREFIX = "toolpickr_"
SEARCH_NAMES = (SEARCH_TOOL, _PREFIX + SEARCH_TOOL)
DISPATCHER_NAMES = (DISPATCHER, _PREFIX + DISPATCHER)

_TOOL_NAME = re.compile(r"[\w.:-]{1,128}", re.ASCII)  # The most that any provider accepts.
_CALL_TYPES = (None, "function", "function_call", "tool_use", "tool_call")
_CALL_HOLDERS = (
    "additional_kwargs",
    "tool_calls",
    "content",
    "parts",
    "function",
    "function_call",
    "functionCall",
)
_ARGUMENT_KEYS = ("arguments", "input", "args")


class ToolCall(NamedTuple):
    name: str
    arguments: Any


def free_name(names: tuple[str, str], is_taken: Callable[[str], bool]) -> str:
    """The usual name of one of our two tools, or its second name if a user's tool has the first."""
    return names[1] if is_taken(names[0]) else names[0]


def real_call(arguments: object) -> ToolCall | None:
    """The call that the dispatcher's arguments ask for, or None if they are malformed."""
    given = as_object(arguments)
    if given is None or given.keys() - {"name", "arguments"}:
        return None
    name, inner = given.get("name"), as_object(given.get("arguments"))
    is_name = isinstance(name, str) and _TOOL_NAME.fullmatch(name)
    return ToolCall(given["name"], inner) if is_name and inner is not None else None


def unwrapped(message: Any, dispatcher: str, is_known: Callable[[str], bool]) -> tuple[Any, list[str]]:
    """Plain message data with the dispatcher's calls made real, and the names of the tools so called."""
    names = []

    def change(call: ToolCall) -> ToolCall | None:
        real = real_call(call.arguments) if call.name == dispatcher else None
        if real is None or real.name == dispatcher or not is_known(real.name):
            return None
        names.append(real.name)
        return real

    return _rewritten(message, change), list(dict.fromkeys(names))


def wrapped(message: Any, dispatcher: str, names: Container[str], *, as_text: bool = False) -> Any:
    """Undo `unwrapped`, so that a model is shown the calls that it made.

    Args:
        as_text: The dispatcher takes a tool's arguments as JSON text.
    """

    def change(call: ToolCall) -> ToolCall | None:
        if call.name not in names:
            return None
        arguments = as_object(call.arguments) or {}
        return ToolCall(
            dispatcher, {"name": call.name, "arguments": _json(arguments) if as_text else arguments}
        )

    return _rewritten(message, change)


def _rewritten(item: Any, change: Callable[[ToolCall], ToolCall | None]) -> Any:
    """A copy with `change` applied to each call, in the layout of any provider or of LangChain."""
    if isinstance(item, (list, tuple)):
        return [_rewritten(each, change) for each in item]
    if not isinstance(item, Mapping):
        return item
    key = next((key for key in _ARGUMENT_KEYS if key in item), None)
    if key is None or not isinstance(item.get("name"), str):
        return {k: _rewritten(value, change) if k in _CALL_HOLDERS else value for k, value in item.items()}
    # LangChain leaves the arguments of a block that Anthropic streamed in `partial_json`.
    call = ToolCall(item["name"], item[key] or read_field(item, "partial_json"))
    if item.get("type") not in _CALL_TYPES or (new := change(call)) is None:
        return item
    rest = {k: value for k, value in item.items() if k != "partial_json"}
    return rest | {
        "name": new.name,
        key: _json(new.arguments) if isinstance(item[key], str) else new.arguments,
    }


def as_object(value: object) -> dict[str, Any] | None:
    """Arguments as a dict. They may come as JSON text, and none at all are an empty object."""
    if isinstance(value, str):
        try:
            value = json.loads(value.strip() or "{}")
            json.dumps(value, allow_nan=False)  # No SDK can send NaN or infinity back.
        except (ValueError, RecursionError):
            return None
    return {} if value is None else dict(value) if isinstance(value, Mapping) else None


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

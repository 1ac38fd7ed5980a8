"""Entries of `tools` as plain data, and back, so that a tool can be sent again exactly as it once was."""

import json
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from .._support.lru import Recent
from ..selection.search import compact_json
from ..tools.tool import Tool
from .tools import WrappedTool, survives_conversion, to_bindable

Bindable = BaseTool | dict[str, Any]
# Each model call asks again for every tool. A value holds its `Tool`, so that the id in the key stays in use.
_found: Recent[tuple[int, str], tuple[Tool | None, BaseTool]] = Recent(1_000)


def entry_of(bindable: Any) -> dict[str, Any]:
    """What a provider is sent for a tool, with the `extras` that a chat model's class may add to that."""
    extras = getattr(bindable, "extras", None)
    entry = convert_to_openai_tool(bindable) | ({"extras": extras} if extras else {})
    return dict(json.loads(json.dumps(entry, default=str)))


def tool_for(entry: dict[str, Any], current: Tool | None, metadata: dict[str, Any] | None = None) -> Bindable:
    """What is sent as exactly this entry: the current tool if it is unchanged, or else a stand-in.

    A dict is the last resort, because other middlewares expect tool objects.
    """
    text = compact_json(entry)
    key = id(current), text
    _, known = _found.get([key]).get(key, (None, None))
    if known and not metadata and known.description == entry["function"].get("description", ""):
        return known
    found = _find(entry, text, current, metadata)
    if isinstance(found, BaseTool) and not metadata:
        _found.keep({key: (current, found)})
    return found


def _find(
    entry: dict[str, Any], text: str, current: Tool | None, metadata: dict[str, Any] | None
) -> Bindable:
    candidates = [to_bindable(current)] if current else []
    if (function := entry.get("function")) and survives_conversion(function.get("parameters")):
        stand_in = WrappedTool(
            tool=Tool(name=function["name"]),
            name=function["name"],
            description=function.get("description", ""),
            args_schema=function.get("parameters"),
            extras=entry.get("extras"),
            metadata=metadata,
        )
        candidates.append(stand_in)
    return next((tool for tool in candidates if compact_json(entry_of(tool)) == text), without_extras(entry))


def without_extras(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key != "extras"}

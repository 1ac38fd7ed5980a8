"""Entries of `tools` as plain data, and back, so that a tool can be sent again exactly as it once was."""

import json
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from .._support.lru import Recent
from ..selection.search import compact_json
from ..tools.tool import Tool
from .tools import WrappedTool, survives_conversion, to_bindable

Bindable = BaseTool | dict[str, Any]


class _Found(NamedTuple):
    """`current` keeps the id in the key in use. `description` shows whether `tool` has been edited since."""

    current: Tool | None
    tool: BaseTool
    description: str


_found: Recent[tuple[int, str], _Found] = Recent(1_000)  # Each model call asks again for every tool.


def entry_of(bindable: Any) -> dict[str, Any]:
    """What a provider is sent for a tool, with the `extras` that a chat model's class may add to that."""
    extras = getattr(bindable, "extras", None)
    entry = convert_to_openai_tool(bindable) | ({"extras": extras} if extras else {})
    return dict(json.loads(json.dumps(entry, default=str)))


def tool_for(entry: str, current: Tool | None, metadata: dict[str, Any] | None = None) -> Bindable:
    """What is sent as exactly this entry, which is JSON: the current tool if unchanged, or else a stand-in.

    A dict is the last resort, because other middlewares expect tool objects.

    Args:
        metadata: For a stand-in.
    """
    key = id(current), entry
    known = _found.get([key]).get(key)
    if known is None or known.tool.description != known.description:
        if not isinstance(found := _find(json.loads(entry), current), BaseTool):
            return found
        _found.keep({key: (known := _Found(current, found, found.description))})
    return known.tool.model_copy(update={"metadata": metadata}) if metadata else known.tool


def _find(entry: dict[str, Any], current: Tool | None) -> Bindable:
    text = compact_json(entry)
    candidates = [to_bindable(current)] if current else []
    if (function := entry.get("function")) and survives_conversion(function.get("parameters")):
        stand_in = WrappedTool(
            tool=Tool(name=function["name"]),
            name=function["name"],
            description=function.get("description", ""),
            args_schema=function.get("parameters"),
            extras=entry.get("extras"),
        )
        candidates.append(stand_in)
    return next((tool for tool in candidates if compact_json(entry_of(tool)) == text), without_extras(entry))


def without_extras(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key != "extras"}

"""Tools in the shapes that toolpickr gives them."""

import re
from collections.abc import Sequence
from typing import Any

from ..errors import ConfigurationError
from ..schema.formats.layouts import canonical_format
from ..schema.formats.repairs import repaired
from ..tools.offering import can_offer, definitions
from ..tools.snapshot import Snapshot
from ..tools.tool import Tool

_NO_PARAMETERS = {"type": "object", "properties": {}}
_GEMINI_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")
_PARAMETER_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_PLAIN_TYPES = ("object", "array", "string", "number", "integer", "boolean")
_PLAIN_KEYWORDS = frozenset({"type", "description", "items", "properties", "required"})


def listed_name(tool: Tool, snapshot: Snapshot) -> str:
    """The name as it was registered, with its namespace where another tool has that name too."""
    for name in (tool.name, tool.qualified_name):
        if [other.id for other in snapshot.named(name)] == [tool.id]:
            return name
    return tool.id


def describe(tool: Tool, snapshot: Snapshot) -> dict[str, Any]:
    """The name, the description and, if the tool has any, a copy of its parameters."""
    entry = {"name": listed_name(tool, snapshot), "description": tool.description}
    return entry if tool.parameters == _NO_PARAMETERS else {**entry, "parameters": repaired(tool.parameters)}


def schemas(tools: Sequence[Tool], format: str, snapshot: Snapshot) -> list[dict[str, Any]]:
    """A model call's list of tools. As in toolpickr, a format that is not a provider's means "base"."""
    try:
        api_format = canonical_format(format)
    except ConfigurationError:
        return [{**describe(tool, snapshot), "parameters": repaired(tool.parameters)} for tool in tools]
    if api_format == "gemini":
        return [
            {
                "function_declarations": [
                    _declaration(tool, snapshot) for tool in tools if can_offer(tool, api_format)
                ]
            }
        ]
    return definitions(tools, api_format)


def _declaration(tool: Tool, snapshot: Snapshot) -> dict[str, Any]:
    """A Gemini declaration: in toolpickr's layout if the schema is plain enough, or else in ours."""
    entry = describe(tool, snapshot)
    declaration = entry if _is_plain(tool.parameters) else tool.get_json_schema("gemini")
    return {**declaration, "name": entry["name"] if _GEMINI_NAME.fullmatch(entry["name"]) else tool.id}


def _is_plain(schema: object) -> bool:
    if not isinstance(schema, dict) or schema.keys() - _PLAIN_KEYWORDS:
        return False
    properties = schema.get("properties", {})
    return (
        schema.get("type") in _PLAIN_TYPES
        and isinstance(schema.get("required", []), list)
        and isinstance(properties, dict)
        and all(_PARAMETER_NAME.fullmatch(name) and _is_plain(child) for name, child in properties.items())
        and (_is_plain(schema.get("items")) if schema["type"] == "array" else "items" not in schema)
    )

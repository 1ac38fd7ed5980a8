"""The proxy's four tools, as a client sees them. Together they must stay under 500 tokens."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from mcp import types

from ..._support.text import shorten
from ...selection.search import as_query_list

MAX_QUERIES = 10  # Each query adds its cards to the model's context.
SEARCH, BROWSE, VIEW, EXECUTE = NAMES = "tool_search", "tool_browse", "tool_view", "tool_execute"


def meta_tools(read_only: bool) -> dict[str, types.Tool]:
    """The four tools by name. `tool_execute` is marked as read-only where every tool behind it is."""
    text = {"type": "string"}
    queries = {"type": "array", "items": text, "minItems": 1, "maxItems": MAX_QUERIES}
    tools = [
        _tool(
            SEARCH,
            "Find tools. Many more exist than are listed, so search before you say that you cannot do "
            "something. Give one short query for each step of the task.",
            {"queries": queries},
            ["queries"],
        ),
        _tool(
            BROWSE,
            "List the groups and tools under a path. Leave the path out to start at the top.",
            {"path": text},
            [],
        ),
        _tool(
            VIEW,
            "Get a tool's full description and input schema. Do this before you first run it.",
            {"tool_id": text},
            ["tool_id"],
        ),
        _tool(
            EXECUTE,
            "Run a tool by its id, with arguments that fit its input schema.",
            {"tool_id": text, "arguments": {"type": "object", "additionalProperties": True}},
            ["tool_id"],
            read_only=read_only,
        ),
    ]
    return {tool.name: tool for tool in tools}


def repair_arguments(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Correct common slips of models: `query` for `queries`, a lone query, and JSON sent as text."""
    if name == SEARCH and arguments.keys() == {"query"}:
        arguments = {"queries": arguments["query"]}
    if name == SEARCH and "queries" in arguments:
        return {**arguments, "queries": as_query_list(arguments["queries"])}
    if name == EXECUTE and isinstance(text := arguments.get("arguments"), str):
        with suppress(ValueError, RecursionError):
            return {**arguments, "arguments": json.loads(text)}
    return arguments


def instructions(servers: Collection[str]) -> str | None:
    """The proxy's instructions, which name the servers so that a model has a reason to search."""
    names = shorten(", ".join(servers), 500)
    return f"Use {SEARCH} to find the tools of these servers: {names}." if servers else None


def _tool(
    name: str, description: str, properties: dict[str, Any], required: list[str], *, read_only: bool = True
) -> types.Tool:
    return types.Tool(
        name=name,
        description=description,
        # Closed, or a tool's arguments put beside `tool_id` would be lost and the tool run without them.
        input_schema={
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        },
        annotations=types.ToolAnnotations(read_only_hint=read_only),
    )

"""The proxy's four tools, as a client sees them. Together they must stay under 500 tokens."""

from collections.abc import Collection
from typing import Any

from mcp import types

from ..._support.text import shorten

MAX_QUERIES = 10
SEARCH, BROWSE, VIEW, EXECUTE = NAMES = "tool_search", "tool_browse", "tool_view", "tool_execute"


def meta_tools(read_only: bool) -> dict[str, types.Tool]:
    """By name. `tool_execute` is marked as read-only where every tool behind it is."""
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


def instructions(servers: Collection[str]) -> str | None:
    """A model that is not told what is behind the proxy has little reason to search it."""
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

"""The proxy's own tools, as a client sees them. But for servers' names, they stay under 500 tokens."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from mcp import types

from ..._support.text import shorten
from ...selection.search import as_query_list

MAX_QUERIES = 10  # Each query adds its cards to the model's context.
SEARCH, BROWSE, VIEW = "tool_search", "tool_browse", "tool_view"
READ, EXECUTE, DESTRUCTIVE = RUNNERS = "tool_read", "tool_execute", "tool_run_destructive"  # By rising risk.
NAMES = SEARCH, BROWSE, VIEW, *RUNNERS


def meta_tools(servers: Collection[str], read_only: bool) -> dict[str, types.Tool]:
    """The tools by name. Where every tool behind them is read-only, `tool_execute` is too, and runs all."""
    text = {"type": "string"}
    queries = {"type": "array", "items": text, "minItems": 1, "maxItems": MAX_QUERIES}
    call = {"tool_id": text, "arguments": {"type": "object", "additionalProperties": True}}
    of_servers = f" of these servers: {_names(servers)}" if servers else ""
    tools = [
        _tool(
            SEARCH,
            f"Find tools{of_servers}. Search before you say that you cannot do something. "
            "Give one short query per step.",
            {"queries": queries},
            ["queries"],
        ),
        _tool(
            BROWSE,
            "List groups and tools under a path, or at the top.",
            {"path": text},
            [],
        ),
        _tool(
            VIEW,
            "Get a tool's description and schema, to run it.",
            {"tool_id": text},
            ["tool_id"],
        ),
        _tool(
            EXECUTE,
            "Run a tool, with arguments that fit its schema.",
            call,
            ["tool_id"],
            read_only=read_only,
        ),
    ]
    if not read_only:
        description = "Run a tool whose run_with names this."
        for name in (READ, DESTRUCTIVE):
            tools.append(_tool(name, description, call, ["tool_id"], read_only=name == READ))
    return {tool.name: tool for tool in tools}


def repair_arguments(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Correct common slips of models: `query` for `queries`, a lone query, and JSON sent as text."""
    if name == SEARCH and arguments.keys() == {"query"}:
        arguments = {"queries": arguments["query"]}
    if name == SEARCH and "queries" in arguments:
        return {**arguments, "queries": as_query_list(arguments["queries"])}
    if name in RUNNERS and isinstance(text := arguments.get("arguments"), str):
        with suppress(ValueError, RecursionError):
            return {**arguments, "arguments": json.loads(text)}
    return arguments


def instructions(servers: Collection[str]) -> str | None:
    """The proxy's instructions, which name the servers so that a model has a reason to search."""
    return f"Use {SEARCH} to find the tools of these servers: {_names(servers)}." if servers else None


def _names(servers: Collection[str]) -> str:
    return shorten(", ".join(servers), 1_500)  # Claude Code cuts descriptions and instructions at 2 KB.


def _tool(
    name: str, description: str, properties: dict[str, Any], required: list[str], *, read_only: bool = True
) -> types.Tool:
    return types.Tool(
        name=name,
        description=description,
        input_schema={"type": "object", "properties": properties}
        | ({"required": required} if required else {}),
        annotations=types.ToolAnnotations(read_only_hint=read_only),
    )

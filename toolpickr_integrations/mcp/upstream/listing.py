"""Reading a server's whole list of tools."""

from collections.abc import Callable
from typing import Any

from mcp import ClientSession
from mcp_types import ListToolsResult, PaginatedRequestParams
from mcp_types import Tool as McpTool
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from ..._support.text import summarise

# These two end the listing of a server that always has a next page.
MAX_PAGES = 2_000
MAX_TOOLS = 50_000

Warn = Callable[[str], None]


async def list_tools(session: ClientSession, warn: Warn) -> list[McpTool]:
    """Every page or, of a list that does not end, the first ones."""
    tools: list[McpTool] = []
    cursors: set[str] = set()
    params = None
    while True:
        page = await session.list_tools(params=params)
        tools += page.tools
        if page.next_cursor is None:
            return tools
        if page.next_cursor in cursors or len(cursors) + 1 >= MAX_PAGES or len(tools) >= MAX_TOOLS:
            warn(f"its list of tools does not end, so only the first {len(cursors) + 1} pages were read")
            return tools
        cursors.add(page.next_cursor)
        params = PaginatedRequestParams(cursor=page.next_cursor)


async def skip_invalid_tools(warn: Warn, message: Any, call_next: Any) -> dict[str, Any]:
    """Client middleware that drops invalid tools from a page, which the SDK would reject whole."""
    result: dict[str, Any] = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    version = message.context.protocol_version
    if not _problem(result, version) or _problem({**result, "tools": []}, version):
        return result
    valid = []
    for tool in result["tools"]:
        if problem := _problem({**result, "tools": [tool]}, version):
            name = tool.get("name") if isinstance(tool, dict) else None
            warn(f"its tool {name!r} is left out, as it is not valid MCP ({problem})")
        else:
            valid.append(tool)
    return {**result, "tools": valid}


def _problem(page: dict[str, Any], version: str) -> str:
    try:
        validate_server_result("tools/list", version, page)
        ListToolsResult.model_validate({"tools": page["tools"]}, by_name=False)
    except ValidationError as error:
        return summarise(error).replace("tools.0.", "")
    return ""

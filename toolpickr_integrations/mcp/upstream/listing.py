"""Reading a server's lists whole, and its answers leniently."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp_types import ListToolsResult, PaginatedRequestParams
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from ..._support.text import summarise

# These two end the listing of a server that always has a next page.
MAX_PAGES = 2_000
MAX_ITEMS = 50_000

Warn = Callable[[str], None]


async def read_pages(
    fetch: Callable[[PaginatedRequestParams | None], Awaitable[Any]], field: str, warn: Warn
) -> list[Any]:
    """The items under `field` of every page or, of a list that does not end, of the first ones."""
    items: list[Any] = []
    cursors: set[str] = set()
    params = None
    while True:
        page = await fetch(params)
        items += getattr(page, field)
        if page.next_cursor is None:
            return items
        if page.next_cursor in cursors or len(cursors) + 1 >= MAX_PAGES or len(items) >= MAX_ITEMS:
            warn(f"its list of {field} does not end, so only the first {len(cursors) + 1} pages were read")
            return items
        cursors.add(page.next_cursor)
        params = PaginatedRequestParams(cursor=page.next_cursor)


async def supply_content(message: Any, call_next: Any) -> dict[str, Any]:
    """Client middleware for a result without `content`, which the SDK would reject after the tool has run."""
    result: dict[str, Any] = await call_next(message)
    is_final = message.method == "tools/call" and result.get("resultType", "complete") == "complete"
    return {**result, "content": []} if is_final and result.get("content") is None else result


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

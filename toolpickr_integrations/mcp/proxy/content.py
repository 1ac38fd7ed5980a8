"""Python values as the results of MCP calls."""

import json
from typing import Any

from mcp import types

from ...calls.outcomes import result_text


def tool_result(tool_id: str, value: object) -> types.CallToolResult:
    """A handler's value. MCP's own results and content pass whole; a failure sets `isError`."""
    if isinstance(value, types.CallToolResult):
        return value
    blocks: list[Any] = value if isinstance(value, list) else [value]
    if blocks and all(isinstance(block, types.ContentBlock) for block in blocks):
        return types.CallToolResult(content=blocks)
    text, failed = result_text(tool_id, value)
    result = types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
    if isinstance(value, dict) and not failed:
        result.structured_content = json.loads(text)
    return result

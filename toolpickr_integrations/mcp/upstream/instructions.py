"""A server's instructions as a tool that its other tools depend on.

So every surface shows them to the model once, and only along with a tool of that server.
"""

from mcp_types import Tool as McpTool
from mcp_types import ToolAnnotations

from ...tools.ids import tool_id
from ...tools.tool import Tool

NAME = "server_instructions"
MAX_LENGTH = 20_000  # Characters, about 5,000 tokens. They go into every request that has such a tool.
_MARK = "toolpickr/instructions"


def instructions_tool(key: str, text: str | None, listed: list[McpTool]) -> McpTool | None:
    if not (text := (text or "").strip()) or not listed or any(tool.name == NAME for tool in listed):
        return None
    text = text if len(text) <= MAX_LENGTH else f"{text[:MAX_LENGTH]} [The rest is left out.]"
    return McpTool(
        name=NAME,
        description=f"Instructions of the server '{key}' for its tools: {text}",
        input_schema={"type": "object", "properties": {}},
        annotations=ToolAnnotations(read_only_hint=True),
        _meta={_MARK: True},
    )


def is_instructions(tool: Tool | McpTool) -> bool:
    meta = tool.meta if isinstance(tool, McpTool) else tool.metadata.get("_meta")
    return tool.name == NAME and meta == {_MARK: True}


def instructions_id(tool: Tool) -> str | None:
    """The id of the instructions that this tool depends on, if it has any."""
    wanted = tool_id(NAME, tool.namespace)
    return wanted if wanted in tool.depends_on else None

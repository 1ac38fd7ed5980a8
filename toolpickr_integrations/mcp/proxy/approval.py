"""Which of the proxy's tools may run a tool. A client approves by name, so each name covers one risk."""

from ...errors import ToolCallError
from ...schema.formats.layouts import mcp_fields
from ...tools.tool import Tool
from ..config.json_files import lookup
from .meta_tools import DESTRUCTIVE, EXECUTE, READ, RUNNERS

# Claude Code asks its user about every call of such a tool.
_ALWAYS_ASK = "anthropic/requiresUserInteraction"


def runner_of(tool: Tool) -> str:
    """The first of `RUNNERS` that may run the tool, by its annotations. The later ones may too."""
    # As a client would be shown them, which allows for Python's spelling.
    hints = mcp_fields(tool.metadata).get("annotations", {})
    read_only, destructive = hints.get("readOnlyHint"), hints.get("destructiveHint")
    # MCP takes a tool that says that it writes as destructive, unless it says otherwise.
    if destructive is None:
        destructive = read_only is False
    if lookup(tool.metadata, ("_meta", _ALWAYS_ASK)) is True:
        return DESTRUCTIVE
    return READ if read_only is True else DESTRUCTIVE if destructive else EXECUTE


def check_runner(runner: str, tool: Tool, *, read_only: bool) -> None:
    """Raise ToolCallError unless `runner` may run the tool. A `read_only` proxy has only `tool_execute`."""
    if read_only and runner_of(tool) == DESTRUCTIVE:
        raise ToolCallError(
            f"Tool '{tool.id}' was not run, as each call needs approval. Ask the user to pin it."
        )
    if RUNNERS.index(runner) < RUNNERS.index(needed := runner_of(tool)):
        risk = "may be destructive" if needed == DESTRUCTIVE else "is not marked as read-only"
        raise ToolCallError(f"Tool '{tool.id}' was not run, as it {risk}. Run it with {needed}.")

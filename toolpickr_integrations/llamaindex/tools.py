"""Any `Tool` as a LlamaIndex tool."""

from functools import partial
from typing import Any

from llama_index.core.tools import BaseTool, FunctionTool, ToolOutput, adapt_to_async_tool
from llama_index.core.workflow import Context

from ..errors import ToolCallError
from ..tools.adapters._llamaindex_compat import with_metadata
from ..tools.adapters.llamaindex import LlamaIndexHandler, WholeMetadata, WrappedTool
from ..tools.tool import Tool


def to_llamaindex(tool: Tool) -> BaseTool:
    """The original object, a copy with the tool's id and definition, or a wrapper that runs the tool."""
    if not isinstance(tool.handler, LlamaIndexHandler):
        return WrappedTool(tool)
    original: BaseTool = tool.handler.original
    # ReActAgent cannot describe a tool whose fn_schema is not a class, so that one needs a copy too.
    if tool.handler.shows(tool) and isinstance(original.metadata.fn_schema, type):
        return original
    if tool.parameters != tool.handler.definition.parameters and not getattr(
        original, "requires_context", False
    ):
        return WrappedTool(tool)  # It holds calls to the edited schema.
    return with_metadata(original, WholeMetadata(tool)) or WrappedTool(tool)


def refusal(name: str, error: ToolCallError) -> BaseTool:
    """A stand-in that answers a call of `name` with `error`."""
    stand_in = WrappedTool(Tool(name="refusal", handler=partial(_raise, error)))
    stand_in.metadata.name = name  # Whatever the model wrote, which need not be a legal name.
    return stand_in


def dispatching(name: str, tool: BaseTool, arguments: dict[str, Any], context: Context) -> BaseTool:
    """A stand-in that answers one call of `name` by running `tool`, as an agent would run it."""
    if isinstance(tool, FunctionTool) and tool.requires_context and tool.ctx_param_name:
        arguments = {**arguments, tool.ctx_param_name: context}

    async def acall(**_: Any) -> ToolOutput:
        return await adapt_to_async_tool(tool).acall(**arguments)

    stand_in = WrappedTool(Tool(name=name))
    stand_in.metadata.return_direct = tool.metadata.return_direct
    vars(stand_in)["acall"] = acall
    return stand_in


def _raise(error: ToolCallError, /, **_: Any) -> None:
    raise error

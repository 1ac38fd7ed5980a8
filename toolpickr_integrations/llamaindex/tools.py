"""Any `Tool` as a LlamaIndex tool."""

from functools import partial
from typing import Any, cast

from llama_index.core.tools import BaseTool, FunctionTool, ToolOutput, adapt_to_async_tool
from llama_index.core.workflow import Context

from ..errors import ToolCallError
from ..schema.formats.portable import portable
from ..schema.validate import with_object_root
from ..tools.adapters._llamaindex_compat import with_metadata
from ..tools.adapters.llamaindex import LlamaIndexHandler, WholeMetadata, WrappedTool
from ..tools.arguments import check_arguments
from ..tools.media import Takes, portable_images
from ..tools.tool import Tool


def to_llamaindex(tool: Tool, takes: Takes = portable_images) -> BaseTool:
    """The original object, a copy with the tool's id and definition, or a wrapper that runs the tool."""
    if not isinstance(tool.handler, LlamaIndexHandler):
        return WrappedTool(tool, takes=takes)
    handler = tool.handler
    is_edited = tool.parameters != handler.definition.parameters
    is_mended = portable(tool.parameters) != with_object_root(tool.parameters)
    # ReActAgent cannot describe a tool whose fn_schema is not a class, so that one needs a copy too.
    is_as_shown = handler.shows(tool) and isinstance(handler.original.metadata.fn_schema, type)
    if is_as_shown and not (is_mended or handler.fixed):
        return cast(BaseTool, handler.original)
    takes_context = getattr(handler.original, "requires_context", False)
    changed = (
        None if is_edited and not takes_context else with_metadata(handler.original, WholeMetadata(tool))
    )
    if changed is None:
        return WrappedTool(tool)  # It checks the arguments itself.
    if is_edited or handler.fixed:
        _add_checks(changed, tool, handler, is_edited)
    return changed


def _add_checks(copied: Any, tool: Tool, handler: LlamaIndexHandler, is_edited: bool) -> None:
    """Hold the calls of a copy of a LlamaIndex tool to the schema that the model is shown."""
    call, acall = copied.call, copied.acall

    def check(arguments: dict[str, Any]) -> None:
        given = {key: value for key, value in arguments.items() if not isinstance(value, Context)}
        handler.check_fixed(tool.id, given)
        if is_edited:
            check_arguments(tool.id, tool.parameters, given, checked_again=True)

    def checked_call(*args: Any, **kwargs: Any) -> Any:
        check(kwargs)
        return call(*args, **kwargs)

    async def checked_acall(*args: Any, **kwargs: Any) -> Any:
        check(kwargs)
        return await acall(*args, **kwargs)

    vars(copied).update(call=checked_call, acall=checked_acall)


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

"""Any `Tool` as a LangChain tool."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, ToolException
from pydantic import BaseModel, Field

from ..errors import ToolCallError
from ..schema.formats.portable import portable
from ..schema.json_data import MAX_DEPTH
from ..schema.refs import follow_ref
from ..schema.validate import with_object_root
from ..tools.adapters.langchain import LangChainHandler
from ..tools.tool import Tool
from .media import content_and_artifact

# Inlining references can multiply a schema's size. Past this many values they are sent as they are.
_MAX_INLINED = 10_000


class _AnyArguments(BaseModel, extra="allow"):
    pass


class WrappedTool(BaseTool):
    """A `Tool` that did not come from LangChain. `_run` names no argument, so a tool may use any name."""

    tool: Tool = Field(exclude=True, repr=False)
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    def get_input_schema(self, config: RunnableConfig | None = None) -> type[BaseModel]:
        # LangGraph asks each tool for this, and LangChain would build a new class for every one.
        return _AnyArguments

    def _run(self, /, **arguments: Any) -> Any:
        with _refusal_as_result():
            return content_and_artifact(self.tool.run(arguments))

    async def _arun(self, /, **arguments: Any) -> Any:
        with _refusal_as_result():
            return content_and_artifact(await self.tool.arun(arguments))


@contextmanager
def _refusal_as_result() -> Iterator[None]:
    try:
        yield
    except ToolCallError as error:
        raise ToolException(str(error)) from error


def to_langchain(tool: Tool) -> BaseTool:
    """The LangChain tool that `tool` came from, under its id, or else a wrapper that runs it."""
    if isinstance(tool.handler, LangChainHandler):
        return tool.handler.shown_as(tool.id, tool.description)
    return _wrapped(tool, with_object_root(tool.parameters))


def _wrapped(tool: Tool, parameters: dict[str, Any]) -> BaseTool:
    llamaindex_metadata = getattr(getattr(tool.handler, "original", None), "metadata", None)
    return WrappedTool(
        tool=tool,
        name=tool.id,
        description=tool.description,
        args_schema=parameters,
        return_direct=getattr(llamaindex_metadata, "return_direct", False) is True,
        handle_tool_error=True,
    )


def has_edited_schema(tool: Tool) -> bool:
    """Whether its LangChain tool would show and accept other arguments than `tool` does."""
    return isinstance(tool.handler, LangChainHandler) and tool.parameters != tool.handler.parameters


def to_bindable(tool: Tool, parameters: dict[str, Any] | None = None) -> BaseTool | dict[str, Any]:
    """For `bind_tools`: `to_langchain(tool)`, or a stand-in if that would send another schema.

    Args:
        parameters: The schema to send. The default is the tool's, mended if providers would refuse it.
    """
    parameters = parameters or portable(tool.parameters)
    is_langchains = isinstance(tool.handler, LangChainHandler)
    if is_langchains and not has_edited_schema(tool) and parameters == with_object_root(tool.parameters):
        return to_langchain(tool)
    if survives_conversion(parameters):
        return _wrapped(tool, parameters)
    function = {"name": tool.id, "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}


def survives_conversion(schema: dict[str, Any]) -> bool:
    """LangChain inlines each `$ref` of a BaseTool and deletes its `title` keys.

    That empties a recursive reference, raises on one that it cannot follow, and alters a default value.
    """
    pending: list[tuple[Any, str, int]] = [(schema, "", 0)]
    for _ in range(_MAX_INLINED):
        if not pending:
            return True
        node, place, depth = pending.pop()
        if depth > MAX_DEPTH:
            return False
        if isinstance(node, list):
            pending += [(item, place, depth + 1) for item in node]
        elif isinstance(node, dict) and "$ref" in node:
            pending.append((follow_ref(node, schema), place, depth + 1))
        elif isinstance(node, dict):
            in_value = place in {"default", "const"}
            if in_value and "title" in node:
                return False
            pending += [(item, place if in_value else key, depth + 1) for key, item in node.items()]
    return False

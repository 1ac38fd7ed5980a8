"""Tools that take the place of a ToolNode's own, when the catalog or `allow` has a say in a call."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from ..errors import ToolCallError
from ..tools.adapters.langchain import injected_arguments, with_sync
from ..tools.catalog import Catalog

Result = ToolMessage | Command[Any]
Handler = Callable[[ToolCallRequest], Result]
AsyncHandler = Callable[[ToolCallRequest], Awaitable[Result]]


def refusal(call: Mapping[str, Any], error: ToolCallError) -> ToolMessage:
    return ToolMessage(str(error), name=call["name"], tool_call_id=call["id"], status="error")


class _Replacement(BaseTool):
    """Runs a tool that replaced a registered one, whose injected arguments the ToolNode still supplies."""

    tool: BaseTool
    stale: set[str]

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        results: list[Result] = []

        def keep(request: ToolCallRequest, handler: Handler) -> Result:
            results.append(handler(request))
            return results[0]

        ToolNode([self.tool], wrap_tool_call=keep).invoke(self._calls(input), config)
        return results[0]

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        results: list[Result] = []

        async def keep(request: ToolCallRequest, handler: AsyncHandler) -> Result:
            results.append(await handler(request))
            return results[0]

        await ToolNode([self.tool], awrap_tool_call=keep).ainvoke(self._calls(input), config)
        return results[0]

    def _calls(self, call: dict[str, Any]) -> list[dict[str, Any]]:
        return [
            {**call, "args": {key: value for key, value in call["args"].items() if key not in self.stale}}
        ]

    def _run(self, /, **arguments: Any) -> Any:
        return self.tool.run(arguments)


class Guard(BaseTool):
    """Stands for a tool of the ToolNode, and asks the catalog and `allow` only if it is called.

    Attributes:
        find: Gives what should run in place of `tool`, or raises ToolCallError.
    """

    tool: BaseTool
    find: Callable[[BaseTool], BaseTool]
    catalog: Catalog

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.tool.get_input_schema(config)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        try:
            target = self._target(input, with_sync)
        except ToolCallError as error:
            return refusal(input, error) if _is_call(input) else str(error)
        return target.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        try:
            target = await self.catalog.look_up(self._target, input, lambda tool: tool)
        except ToolCallError as error:
            return refusal(input, error) if _is_call(input) else str(error)
        return await target.ainvoke(input, config, **kwargs)

    def _target(self, input: Any, adapt: Callable[[BaseTool], BaseTool]) -> BaseTool:
        tool = adapt(self.find(self.tool))
        return in_place_of(self.tool, tool) if _is_call(input) else tool

    def _run(self, /, **arguments: Any) -> Any:
        return self.invoke(arguments)


def _is_call(input: object) -> bool:
    return isinstance(input, dict) and input.get("type") == "tool_call"


def in_place_of(current: BaseTool, tool: BaseTool) -> BaseTool:
    if tool is not current and (stale := injected_arguments(current)) != injected_arguments(tool):
        return _Replacement(name=tool.name, description=tool.description, tool=tool, stale=set(stale))
    return tool

"""Running catalog tools in a ToolNode.

A call is only pointed at its tool and handed on. Running the tool here would skip the approval
that an inner middleware asks for.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import INVALID_TOOL_NAME_ERROR_TEMPLATE, ToolCallRequest
from langgraph.runtime import get_runtime
from langgraph.types import Command

from ..adapters.langchain import has_edited_schema, injected_arguments, to_langchain, with_sync
from ..errors import ToolCallError, invalid_arguments
from ..formats.nulls import drop_null_optionals
from ..lookups import Origins, in_catalog, look_up
from ..schema import argument_problems
from ..selection.recording import is_recording
from ..selection.search import SEARCH_TOOL
from ..selection.selector import ToolSelector
from ..tool import Tool
from .offered import is_own
from .usage import record_result

Result = ToolMessage | Command[Any]
Handler = Callable[[ToolCallRequest], Result]
AsyncHandler = Callable[[ToolCallRequest], Awaitable[Result]]


class Router:
    """Finds each called tool in the catalog as it is now, whatever was bound or registered.

    Args:
        registered: The tools that the ToolNode got from the catalog, which they may have left since.
    """

    def __init__(
        self, selector: ToolSelector, registered: Mapping[str, BaseTool], messages_key: str = "messages"
    ) -> None:
        self._messages_key = messages_key
        self.selector = selector
        self._registered = registered
        self.origins = Origins(selector.catalog)
        self._guards: dict[str, _Guard] = {}

    def call(self, request: ToolCallRequest, handler: Handler) -> Result:
        try:
            routed = self._route(request, with_sync)
        except ToolCallError as error:
            return _refusal(request.tool_call, error)
        result = self._with_short_error(routed, handler(self._guarded(routed)))
        if is_recording(self.selector):
            record_result(self.selector, request, result, self._messages_key)
        return result

    async def acall(self, request: ToolCallRequest, handler: AsyncHandler) -> Result:
        catalog = self.selector.catalog
        try:
            routed = await look_up(catalog, self._route, request, lambda tool: tool)
        except ToolCallError as error:
            return _refusal(request.tool_call, error)
        result = await handler(await look_up(catalog, self._guarded, routed))
        result = await look_up(catalog, self._with_short_error, routed, result)
        if is_recording(self.selector):
            await asyncio.to_thread(record_result, self.selector, request, result, self._messages_key)
        return result

    def manages(self, name: str) -> bool:
        return name in self._registered or in_catalog(
            name, self.selector.catalog.snapshot(), self.selector.allow
        )

    def is_own(self, tool: BaseTool) -> bool:
        return tool is not self._registered.get(tool.name) and is_own(tool, self.origins)

    def target(self, found: Tool, current: BaseTool) -> BaseTool:
        """What runs for an id that the catalog and the ToolNode both have."""
        only_defined = found.handler is None and current is not self._registered.get(found.id)
        stays = self.is_own(current) or (only_defined and not self.origins.is_renamed(found.id, current))
        return current if stays else to_langchain(found)

    def _route(self, request: ToolCallRequest, adapt: Callable[[BaseTool], BaseTool]) -> ToolCallRequest:
        name, selector, current = request.tool_call["name"], self.selector, request.tool
        is_search = name == SEARCH_TOOL and selector.policy.search_tool
        if not (is_search or self._is_ours(name, current)):
            return request
        found = selector.resolve(name, request.runtime.context)
        if has_edited_schema(found):
            given = drop_null_optionals(found.parameters, request.tool_call["args"])
            if problems := argument_problems(found.parameters, given, checked_again=True):
                raise invalid_arguments(name, "; ".join(problems))
        if current is None:
            return request.override(tool=adapt(to_langchain(found)))
        if not any(current is tool for tool in request.runtime.tools):
            return request  # An outer middleware chose the tool.
        return request.override(tool=_in_place_of(current, adapt(self.target(found, current))))

    def _is_ours(self, name: str, tool: BaseTool | None) -> bool:
        return self.manages(name) or self.origins.id_of(name, tool) is not None

    def _guarded(self, request: ToolCallRequest) -> ToolCallRequest:
        """An inner middleware may send the call to any of `runtime.tools`, after `_route` has checked it."""
        if self.selector.allow is None and self.selector.catalog.snapshot() is self.origins.at_start:
            return request

        def guarded(tool: BaseTool) -> BaseTool:
            name = tool.name
            if not self._is_ours(name, tool):
                return tool
            if (guard := self._guards.get(name)) is None or guard.tool is not tool:
                shown = {
                    key: getattr(tool, key) for key in ("description", "args_schema", "extras", "metadata")
                }
                guard = self._guards[name] = _Guard(name=name, tool=tool, router=self, **shown)
            return guard

        tools = [guarded(tool) for tool in request.runtime.tools]
        return replace(request, runtime=replace(request.runtime, tools=tools))

    def _with_short_error(self, request: ToolCallRequest, result: Result) -> Result:
        """LangGraph answers an unknown name with every name that it knows."""
        name = request.tool_call["name"]
        opening = INVALID_TOOL_NAME_ERROR_TEMPLATE.partition("{available_tools}")[0].format(
            requested_tool=name
        )
        if request.tool is None and isinstance(result, ToolMessage) and result.text.startswith(opening):
            try:
                self.selector.resolve(name, request.runtime.context)
            except ToolCallError as error:
                return _refusal(request.tool_call, error)
        return result


def _refusal(call: Mapping[str, Any], error: ToolCallError) -> ToolMessage:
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


class _Guard(BaseTool):
    """Stands for a tool of the ToolNode, and asks the catalog and `allow` only if it is called."""

    tool: BaseTool
    router: Router

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.tool.get_input_schema(config)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        try:
            target = self._target(input, with_sync)
        except ToolCallError as error:
            return _refusal(input, error) if _is_call(input) else str(error)
        return target.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        try:
            target = await look_up(self.router.selector.catalog, self._target, input, lambda tool: tool)
        except ToolCallError as error:
            return _refusal(input, error) if _is_call(input) else str(error)
        return await target.ainvoke(input, config, **kwargs)

    def _target(self, input: Any, adapt: Callable[[BaseTool], BaseTool]) -> BaseTool:
        found = self.router.selector.resolve(self.name, get_runtime().context)
        tool = adapt(self.router.target(found, self.tool))
        return _in_place_of(self.tool, tool) if _is_call(input) else tool

    def _run(self, /, **arguments: Any) -> Any:
        return self.invoke(arguments)


def _is_call(input: object) -> bool:
    return isinstance(input, dict) and input.get("type") == "tool_call"


def _in_place_of(current: BaseTool, tool: BaseTool) -> BaseTool:
    if tool is not current and (stale := injected_arguments(current)) != injected_arguments(tool):
        return _Replacement(name=tool.name, description=tool.description, tool=tool, stale=set(stale))
    return tool


def returns_direct(selector: ToolSelector, messages: Sequence[Any]) -> bool:
    """Whether the conversation ends in results that all came from `return_direct` tools of the catalog."""
    if not messages or not isinstance(messages[-1], ToolMessage):
        return False
    tools = selector.catalog.snapshot().tools
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return True
        if isinstance(message, ToolMessage):
            tool = tools.get(message.name or "")
            if tool is None or message.status == "error" or not to_langchain(tool).return_direct:
                return False
    return False

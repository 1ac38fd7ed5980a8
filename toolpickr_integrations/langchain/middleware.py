"""Tool selection for `create_agent`."""

import functools
import logging
from collections.abc import Awaitable, Callable, Iterable
from itertools import takewhile
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import TracePolicy, omit_payload

from ..adapters.langchain import to_langchain
from ..errors import shorten
from ..lookups import look_up
from ..selection.search import SEARCH_TOOL
from ..selection.selector import ToolSelector, as_selector
from ..tool import Tool
from .execution import AsyncHandler, Handler, Result, Router, returns_direct
from .offered import combined, name_of, possible_choice, unselected
from .tracing import TracedBinding

logger = logging.getLogger(__name__)


class ToolPickrMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Shows the model only the catalog tools that it needs, and runs any allowed one that it calls.

    Args:
        selector: A `ToolSelector`, or a list of tools to make one from.
        name: Needed only to use two of these in one agent.
    """

    # The hooks' inputs hold the whole catalog, which would be uploaded with every traced call.
    trace_policy = TracePolicy(process_inputs=omit_payload)

    def __init__(self, selector: ToolSelector | Iterable[object], *, name: str | None = None) -> None:
        self.selector = as_selector(selector)
        self._name = name or type(self).__name__
        snapshot = self.selector.catalog.snapshot()
        # Tools that stay in a database are treated like those that join the catalog later.
        tools = list(snapshot.tools.values()) if snapshot.in_memory else []
        if self.selector.policy.search_tool:
            tools.append(self.selector.resolve(SEARCH_TOOL))
        # Registered so that outer middlewares can see and remove them, and a reviewer can redirect to one.
        originals = {tool.id: to_langchain(tool) for tool in tools}
        self._registered = {tool_id: _registration(tool) for tool_id, tool in originals.items()}
        self.tools = list(self._registered.values())
        self._router = Router(self.selector, self._registered)
        self._checked_names = False
        if not snapshot.in_memory or any(tool.return_direct for tool in originals.values()):
            self.__class__ = _with_end_node(cast(type, type(self)))

    @property
    def name(self) -> str:
        return self._name

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        if answer := self._direct_answer(request):
            return answer
        return handler(self._with_tools(request, self._binding(request).run()))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        if answer := await look_up(self.selector.catalog, self._direct_answer, request):
            return answer
        selected = await self._binding(request).arun()
        return await handler(await look_up(self.selector.catalog, self._with_tools, request, selected))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Result:
        return self._router.call(request, handler)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncHandler) -> Result:
        return await self._router.acall(request, handler)

    def _direct_answer(self, request: ModelRequest[Any]) -> ModelResponse[Any] | None:
        """Without `_EndNode`, a `return_direct` tool that joined later gives the reply."""
        if not returns_direct(self.selector, request.messages):
            return None
        results = list(takewhile(lambda message: message.type == "tool", reversed(request.messages)))
        return ModelResponse([AIMessage("\n\n".join(result.text for result in reversed(results)))])

    def _binding(self, request: ModelRequest[Any]) -> TracedBinding:
        removed = self._registered.keys() - set(map(name_of, request.tools))
        return TracedBinding(
            self.selector,
            request.messages,
            request.runtime.context,
            request.tool_choice,
            lambda tool: tool.id not in removed,
        )

    def _with_tools(self, request: ModelRequest[Any], selected: list[Tool]) -> ModelRequest[Any]:
        if not self._checked_names:
            self._warn_of_new_names(request.tools)
        router, ids = self._router, {tool.id for tool in selected}
        kept = unselected(router.manages, request.tools, router.origins)
        own = {
            t.name: t for t in request.tools if isinstance(t, BaseTool) and t.name in ids and router.is_own(t)
        }
        tools = combined(kept, selected, own)
        choice = possible_choice(request.tool_choice, tools, request.tools, router.manages)
        return request.override(tools=tools, tool_choice=choice)

    def _warn_of_new_names(self, tools: Iterable[Any]) -> None:
        self._checked_names = True
        own = ((name, t) for t in tools if (name := name_of(t)) and t is not self._registered.get(name))
        ids = {name: self._router.origins.id_of(name, tool) for name, tool in own}
        if renamed := [
            f"{name} as {tool_id}" for name, tool_id in ids.items() if tool_id not in (None, name)
        ]:
            logger.warning(
                "The agent's tools run under their ids in the catalog: %s. Approval rules must name those "
                "ids. Take the tools out of the agent's tools= to end this warning.",
                shorten(", ".join(renamed)),
            )


class _EndNode(AgentMiddleware[AgentState[Any], Any, Any]):
    """Ends a run after `return_direct` tools."""

    selector: ToolSelector

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        return {"jump_to": "end"} if returns_direct(self.selector, state["messages"]) else None

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await look_up(self.selector.catalog, self.before_model, state, runtime)


@functools.cache
def _with_end_node(cls: type) -> type:
    """LangChain adds a node if the class has the hook. Its empty updates break many a streaming loop."""
    return type(cls.__name__, (cls, _EndNode), {})


def _registration(tool: BaseTool) -> BaseTool:
    # The agent decides on return_direct from the tools registered at the start alone, so it would end a run
    # that also called a later one. `_EndNode` decides instead.
    return tool.model_copy(update={"return_direct": False}) if tool.return_direct else tool

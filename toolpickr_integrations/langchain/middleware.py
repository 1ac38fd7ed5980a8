"""Tool selection for `create_agent`."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    hook_config,
)
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime
from langgraph.types import Command, TracePolicy, omit_payload

from ..selection.following import Follower
from ..selection.selector import ToolSelector, as_selector, check_always
from ..tools.adapters._langchain_compat import add_hooks, agent_being_built
from .agent_call import AgentCall, catalog_tools, followed_tools
from .approval import extend_rules
from .execution import Router, returns_direct
from .stack import Stack
from .stand_ins import AsyncHandler, Handler, Result
from .sub_agents import check_sub_agents
from .tools import to_langchain
from .tracing import Traced

# The tools of LangChain's todo list and of deepagents, which no request asks for by its words.
HARNESS_TOOLS = (
    *("write_todos", "task", "compact_conversation", "*_async_task", "list_async_tasks"),
    *("ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep", "execute"),
)


class ToolPickrMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Shows the model only the tools that it needs, and runs any allowed one that it calls.

    Args:
        selector: A `ToolSelector`, or a list of tools to make one from. By default, the tools that each
            request comes with are ranked.
        name: Needed only to use two of these in one agent.
        always: Names or patterns of tools to offer on every call, besides the selector's.
        options: Those of `ToolSelector`, when `selector` is not one.

    Examples:
        ```python
        from langchain.agents import create_agent
        from toolpickr_integrations.langchain import ToolPickrMiddleware

        def refund_order(order_id: int) -> str:
            "Refund an order."
            return f"Refunded order {order_id}"

        agent = create_agent(chat_model, middleware=[ToolPickrMiddleware([refund_order])])
        agent.invoke({"messages": [("user", "Give me my money back for order 7")]})
        ```
    """

    # The hooks' inputs hold the whole catalog, which would be uploaded with every traced call.
    trace_policy = TracePolicy(process_inputs=omit_payload)

    def __init__(
        self,
        selector: ToolSelector | Iterable[object] | None = None,
        *,
        name: str | None = None,
        always: Iterable[str] = (),
        **options: Any,
    ) -> None:
        self.selector = as_selector(() if selector is None else selector, **options)
        self._name = name or type(self).__name__
        self._follower = Follower(self.selector) if selector is None else None
        names = check_always(always)
        self._pinned = [*names, *HARNESS_TOOLS] if self._follower else list(map(self.selector._pin, names))
        catalog = self.selector.catalog
        # Tools that stay in a database are treated like those that join the catalog later.
        tools = list(catalog) if catalog.in_memory else []
        originals = {tool.id: to_langchain(tool) for tool in tools}
        self._registered = {tool_id: _registration(tool) for tool_id, tool in originals.items()}
        self._router = Router(self.selector, self._registered, self._name, follower=self._follower)
        self._stack = Stack()
        if not catalog.in_memory or any(tool.return_direct for tool in originals.values()):
            add_hooks(self, _EndNode)

    @property
    def name(self) -> str:
        return self._name

    @property
    def tools(self) -> list[BaseTool]:  # type: ignore[override]
        """The catalog's tools, so that earlier middlewares can remove one and a reviewer can redirect to one.

        `create_agent` reads this once, which is the moment to check the rest of the agent.
        """
        theirs = []
        if (agent := agent_being_built()) and self in agent.middleware:
            position = agent.middleware.index(self)
            before, after = agent.middleware[:position], agent.middleware[position + 1 :]
            ours = [each for each in (*before, *after) if isinstance(each, ToolPickrMiddleware)]
            theirs = [t for each in (*before, *after) if each not in ours for t in getattr(each, "tools", ())]
            registered = [tool for each in ours for tool in each._registered.values()]
            self._stack.add_agent(before, after, [*agent.tools, *registered], theirs, self.selector.policy)
            extend_rules(agent.middleware, self.selector.catalog, self._stack.names)
            if any(map(_runs_after_the_model, agent.middleware)) and not (
                self._follower or isinstance(self, _EndNode)
            ):
                add_hooks(self, _EndNode)  # Ending from the model's node would run those hooks again.
            check_sub_agents(self.selector, agent.middleware, covers_all=self._follower is not None)
        # The ToolNode keeps one tool for a name, and that must be the other middleware's.
        taken = {tool.name for tool in theirs if self._router.is_own(tool)}
        return [tool for name, tool in self._registered.items() if name not in taken]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        if answer := self._direct_answer(request):
            return answer
        call = self._traced(request).run()
        return call.stored(handler(call.request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        if answer := await self.selector.catalog.look_up(self._direct_answer, request):
            return answer
        call = await self._traced(request).arun()
        return await asyncio.to_thread(call.stored, await handler(call.request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Result:
        return self._router.call(request, handler)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: AsyncHandler) -> Result:
        return await self._router.acall(request, handler)

    def _with(self, selector: ToolSelector, name: str) -> "ToolPickrMiddleware":
        """The same middleware for a sub-agent, under another name or with fewer tools allowed."""
        other = copy.copy(self)
        other.selector, other._name = selector, name
        other._router = Router(selector, self._registered, name, follower=self._follower)
        return other

    def _direct_answer(self, request: ModelRequest[Any]) -> ExtendedModelResponse[Any] | None:
        """End the run with no model call after `return_direct` tools, in a graph that has no `_EndNode`."""
        if not returns_direct(self.selector, request.messages):
            return None
        return ExtendedModelResponse(ModelResponse([]), Command(update={"jump_to": "end"}))

    def _traced(self, request: ModelRequest[Any]) -> Traced[AgentCall]:
        def prepare() -> AgentCall:
            if self._follower:
                tools = followed_tools(request, self._follower, self._stack, self._pinned)
            else:
                tools = catalog_tools(request, self._router, self._registered, self._stack, self._pinned)
            return AgentCall(request, tools, self._stack, owner=self._name)

        return Traced(request.messages, prepare, lambda call: call.offered)


class _EndNode(AgentMiddleware[AgentState[Any], Any, Any]):
    """Ends a run after `return_direct` tools."""

    selector: ToolSelector

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        return {"jump_to": "end"} if returns_direct(self.selector, state["messages"]) else None

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await self.selector.catalog.look_up(self.before_model, state, runtime)


def _runs_after_the_model(middleware: object) -> bool:
    hooks = ("after_model", "aafter_model")
    return any(getattr(type(middleware), hook) is not getattr(AgentMiddleware, hook) for hook in hooks)


def _registration(tool: BaseTool) -> BaseTool:
    # The agent decides on return_direct from the tools registered at the start alone, so it would end a run
    # that also called a later one. `_EndNode` decides instead.
    return tool.model_copy(update={"return_direct": False}) if tool.return_direct else tool

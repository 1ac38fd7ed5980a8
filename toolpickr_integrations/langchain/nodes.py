"""Tool selection for a graph of your own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode

from ..adapters.langchain import to_bindable
from ..binding import bound_tools
from ..conversation import read_conversation
from ..errors import ConfigurationError, ToolCallError
from ..selection import Selection
from ..selector import ToolSelector, as_selector
from ..tool import Tool
from .context import runtime_of
from .execution import Router, returns_direct
from .tracing import TracedBinding


class ToolSelectorState(MessagesState):
    """`messages`, and the ids of the tools to bind."""

    selected_tools: list[str]


class ToolSelectorNode(Runnable[Any, dict[str, list[str]]]):
    """A node that writes the ids of the tools to bind to `selected_tools`.

    Args:
        selector: A `ToolSelector`, or a list of tools to make one from.
    """

    def __init__(self, selector: ToolSelector | Iterable[object]) -> None:
        self.selector = as_selector(selector)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> dict[str, list[str]]:
        tools = TracedBinding(self.selector, _messages(input), runtime_of(config).context).run(config)
        return {"selected_tools": [tool.id for tool in tools]}

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> dict[str, list[str]]:
        tools = await TracedBinding(self.selector, _messages(input), runtime_of(config).context).arun(config)
        return {"selected_tools": [tool.id for tool in tools]}

    def tools(self, state: Any, *, context: Any = ...) -> list[BaseTool | dict[str, Any]]:
        """What to pass to `bind_tools`: the selected tools, then any that were found or called since.

        Args:
            context: Passed to `allow`. The default is that of the running graph.
        """
        context = runtime_of(None).context if context is ... else context
        selected = _read(state, "selected_tools")
        if selected is None:  # LangGraph drops the key from a state that does not declare it.
            return [to_bindable(tool) for tool in self.selector.bind(_messages(state), context)]

        def find(tool_id: str) -> Tool | None:
            try:
                return self.selector.resolve(tool_id, context)
            except ToolCallError:
                return None

        # The selection already covers the ranking and the earlier turns, which leaves the appending to do.
        policy = replace(self.selector.policy, sticky=False, max_called=0, max_found=0)
        events = read_conversation(_messages(state))
        tools = bound_tools(events, policy, selected, None, lambda _: Selection(), find)
        return [to_bindable(tool) for tool in tools]


class ToolExecutorNode(ToolNode):
    """A ToolNode that runs any allowed tool of the catalog, including those added later.

    Args:
        selector: A `ToolSelector`, or a list of tools to make one from.
        tools: More tools to run, which are not in the catalog.
        options: Those of ToolNode, such as `handle_tool_errors`.
    """

    def __init__(
        self,
        selector: ToolSelector | Iterable[object],
        *,
        tools: Sequence[BaseTool | Callable[..., Any]] = (),
        **options: Any,
    ) -> None:
        self.selector = as_selector(selector)
        if options.keys() & {"wrap_tool_call", "awrap_tool_call"}:
            raise ConfigurationError(
                "ToolExecutorNode uses wrap_tool_call itself. To wrap calls, use create_agent with "
                "ToolPickrMiddleware and a middleware of your own."
            )
        router = Router(self.selector, {}, options.get("messages_key", "messages"))
        super().__init__(tools, wrap_tool_call=router.call, awrap_tool_call=router.acall, **options)

    def returns_direct(self, state: Any) -> bool:
        """For the edge after this node: whether its latest calls all went to `return_direct` tools."""
        return returns_direct(self.selector, _messages(state))

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return super().invoke(input, config, **{"runtime": runtime_of(config), **kwargs})

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await super().ainvoke(input, config, **{"runtime": runtime_of(config), **kwargs})


def _read(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, dict) else getattr(state, key, None)


def _messages(state: Any) -> Any:
    messages = state if isinstance(state, list) else _read(state, "messages")
    if messages is None:
        raise ConfigurationError("The state has no 'messages'. Use ToolSelectorState, or a subclass of it.")
    return messages

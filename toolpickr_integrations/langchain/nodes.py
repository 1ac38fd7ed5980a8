"""Tool selection for a graph of your own."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode

from ..adapters.langchain import to_bindable
from ..errors import ConfigurationError, ToolCallError
from ..messages.conversation import read_conversation, read_field
from ..selection.binding import bound_tools
from ..selection.result import Selection
from ..selection.selector import ToolSelector, as_selector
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
        selected = read_field(state, "selected_tools")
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
        options: Those of ToolNode, such as `handle_tool_errors`. A `wrap_tool_call` sees each call before
            the catalog is asked, so `request.tool` is None for a catalog tool.
    """

    def __init__(
        self,
        selector: ToolSelector | Iterable[object],
        *,
        tools: Sequence[BaseTool | Callable[..., Any]] = (),
        **options: Any,
    ) -> None:
        self.selector = as_selector(selector)
        self._key = options.get("messages_key", "messages")
        router = Router(self.selector, {}, self._key)
        wrap, awrap = options.pop("wrap_tool_call", None), options.pop("awrap_tool_call", None)
        super().__init__(
            tools,
            wrap_tool_call=_around(router.call, wrap),
            # Without an async wrapper, ToolNode uses the sync one in async runs too.
            awrap_tool_call=None if wrap and not awrap else _around(router.acall, awrap),
            **options,
        )

    def returns_direct(self, state: Any) -> bool:
        """For the edge after this node: whether its latest calls all went to `return_direct` tools."""
        return returns_direct(self.selector, _messages(state, self._key))

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return super().invoke(input, config, **{"runtime": runtime_of(config), **kwargs})

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await super().ainvoke(input, config, **{"runtime": runtime_of(config), **kwargs})


def _around(route: Callable[..., Any], wrap: Callable[..., Any] | None) -> Callable[..., Any]:
    """The user's wrapper goes outside, so that `allow` is asked about the call as the wrapper left it."""
    if wrap is None:
        return route
    return lambda request, handler: wrap(request, partial(route, handler=handler))


def _messages(state: Any, key: str = "messages") -> Any:
    messages = state if isinstance(state, list) else read_field(state, key)
    if messages is None:
        raise ConfigurationError(f"The state has no '{key}'. Use ToolSelectorState, or a subclass of it.")
    return messages

"""Tool selection for a graph of your own."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NotRequired
from weakref import WeakSet

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode

from ..errors import ConfigurationError
from ..messages.conversation import Event
from ..messages.fields import read_field
from ..selection.delivery.lists import continued_list, frozen_at
from ..selection.delivery.record import Record, written_name
from ..selection.pipeline import report_list, tool_list
from ..selection.search import compact_json
from ..selection.selector import ToolSelector, as_selector
from ..selection.view import View
from ..tools.adapters._langchain_compat import running_tool_nodes, tool_call_wrappers
from .context import runtime_of
from .entries import Bindable, entry_of, tool_for
from .execution import Router, returns_direct
from .sub_agents import has_rule
from .tools import to_bindable
from .tracing import Offered, Traced, announce

BINDER = "DynamicToolBinder"  # The name that the binder keeps its records under.
_EXECUTED: WeakSet[ToolSelector] = WeakSet()


class ToolSelectorState(MessagesState):
    """`messages`, the ids of the tools to bind, and the record from which a frozen list is sent again."""

    selected_tools: list[str]
    tool_record: NotRequired[dict[str, Any]]


class ToolSelectorNode(Runnable[Any, dict[str, Any]]):
    """A node that writes the ids of the tools to bind to `selected_tools`.

    Args:
        selector: A `ToolSelector`, or a list of tools to make one from.
    """

    def __init__(self, selector: ToolSelector | Iterable[object]) -> None:
        self.selector = as_selector(selector)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> dict[str, Any]:
        return self._traced(input, config).run(config)[0]

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        return (await self._traced(input, config).arun(config))[0]

    def tools(self, state: Any, *, context: Any = ...) -> list[Bindable]:
        """What to pass to `bind_tools`: the selected tools, then any that were found or called since.

        Args:
            context: Passed to `allow`. The default is that of the running graph.
        """
        view, events = self._read(state, runtime_of(None).context if context is ... else context, None)
        if (selected := read_field(state, "selected_tools")) is None:  # The state does not declare the key.
            tools, visible = tool_list(view, events)
            bindable = list(map(to_bindable, tools))
        else:
            record = _record(state)
            sent = _frozen_entries(record, view, events)
            kept, visible = continued_list(view, events, selected, record)
            bindable = [
                to_bindable(tool) if tool and name not in sent else tool_for(sent[name], tool)
                for name, tool in kept.items()
                if tool or name in sent
            ]
        # The node may run once for several model calls, but each of them asks here.
        announce(self.selector, report_list(view, events, visible))
        return bindable

    def _traced(self, state: Any, config: RunnableConfig | None) -> Traced[tuple[dict[str, Any], Offered]]:
        context = runtime_of(config).context
        return Traced(
            _messages(state), lambda: self._select(state, context, config), lambda result: result[1]
        )

    def _select(
        self, state: Any, context: Any, config: RunnableConfig | None
    ) -> tuple[dict[str, Any], Offered]:
        """The update of the state, and the tools for the trace."""
        view, events = self._read(state, context, config)
        if _frozen_entries(record := _record(state), view, events):
            kept, visible = continued_list(view, events, read_field(state, "selected_tools") or (), record)
            return {"selected_tools": list(kept)}, (filter(None, kept.values()), visible)
        tools, visible = listing = tool_list(view, events)
        entries = None if view.policy.rebinds else [compact_json(entry_of(to_bindable(t))) for t in tools]
        stored = Record(opening=entries, offered=visible).stored()
        return {"selected_tools": [tool.id for tool in tools], "tool_record": stored}, listing

    def _read(self, state: Any, context: Any, config: RunnableConfig | None) -> tuple[View, list[Event]]:
        answered = searches_are_answered(self.selector, config)
        view = View(self.selector, context, answers_searches=answered is not False)
        return view, view.read(_messages(state))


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
        router = Router(self.selector, {}, BINDER, self._key)
        _EXECUTED.add(self.selector)
        wrap, awrap = options.pop("wrap_tool_call", None), options.pop("awrap_tool_call", None)
        super().__init__(
            tools,
            wrap_tool_call=partial(_around, router, wrap),  # A copy of a closure would keep this router.
            # Without an async wrapper, ToolNode uses the sync one in async runs too.
            awrap_tool_call=None if wrap and not awrap else partial(_around_async, router, awrap),
            **options,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _EXECUTED.add(self.selector)

    def returns_direct(self, state: Any) -> bool:
        """For the edge after this node: whether its latest calls all went to `return_direct` tools."""
        return returns_direct(self.selector, _messages(state, self._key))

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return super().invoke(input, config, **{"runtime": runtime_of(config), **kwargs})

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await super().ainvoke(input, config, **{"runtime": runtime_of(config), **kwargs})


def _record(state: Any) -> Record:
    return Record.read(read_field(state, "tool_record")) or Record()


def _frozen_entries(record: Record, view: View, events: Sequence[Event]) -> dict[str, str]:
    """By name, the entries to send again as they were, even of a tool that is now denied or gone."""
    entries = record.opening if frozen_at(events, view.policy) is not None else None
    return {written_name(entry): entry for entry in entries or ()}


def searches_are_answered(selector: ToolSelector, config: RunnableConfig | None) -> bool | None:
    """Whether a ToolExecutorNode will get the model's calls. None if that cannot be told."""
    if nodes := running_tool_nodes(config):
        executors = [node for node in nodes if isinstance(node, ToolExecutorNode)]
        # Beside a plain ToolNode, an executor of another catalog is likely to be another agent's.
        return len(executors) == len(nodes) or any(e.selector.catalog is selector.catalog for e in executors)
    return True if selector in _EXECUTED else None  # It may be called from inside a node, or from a loop.


def calls_are_guarded(selector: ToolSelector, config: RunnableConfig | None) -> bool:
    """Whether the model's calls go to one of our nodes or middlewares, which applies the selector's rule."""

    def guards(wrapper: object) -> bool:
        return has_rule(wrapper, selector) if selector.allow else hasattr(wrapper, "selector")

    nodes = running_tool_nodes(config)
    return (
        all(any(map(guards, (node, *tool_call_wrappers(node)))) for node in nodes)
        if nodes
        else selector in _EXECUTED
    )


def _around(router: Router, wrap: Callable[..., Any] | None, request: Any, handler: Any) -> Any:
    """Put the user's wrapper round the router. It sees the real call, and `allow` sees what it hands on."""
    route = partial(router.call, handler=handler)
    request = router.undispatched(request)
    return wrap(request, route) if wrap else route(request)


async def _around_async(router: Router, wrap: Callable[..., Any] | None, request: Any, handler: Any) -> Any:
    route = partial(router.acall, handler=handler)
    request = await router.selector.catalog.look_up(router.undispatched, request)
    return await (wrap(request, route) if wrap else route(request))


def _messages(state: Any, key: str = "messages") -> Any:
    messages = state if isinstance(state, list) else read_field(state, key)
    if messages is None:
        raise ConfigurationError(f"The state has no '{key}'. Use ToolSelectorState, or a subclass of it.")
    return messages

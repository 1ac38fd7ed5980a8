"""The selector as the `tool_retriever` of a LlamaIndex agent."""

import asyncio
import logging
from collections.abc import Collection, Container, Iterable
from typing import Any

from llama_index.core.agent.workflow import CodeActAgent, ToolCall
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.objects import ObjectRetriever
from llama_index.core.objects.fn_node_mapping import FnNodeMapping
from llama_index.core.schema import NodeWithScore, QueryBundle, QueryType, TextNode
from llama_index.core.tools import BaseTool

from .._support.text import shorten
from ..errors import ConfigurationError, ToolCallError
from ..messages.conversation import Event
from ..messages.dispatch import DISPATCHER_NAMES, SEARCH_NAMES
from ..messages.fields import read_field
from ..messages.stops import not_run
from ..selection.delivery.lists import frozen_at
from ..selection.observing.events import OfferedTool
from ..selection.pipeline import report_list, tool_list
from ..selection.search import dispatched_call
from ..selection.selector import ToolSelector, as_selector
from ..selection.usage.recording import is_recording
from ..selection.view import View
from ..tools.access import Filter, not_allowed
from ..tools.origins import Origins, in_catalog
from ..tools.tool import Tool
from .frozen import as_first_sent
from .instrumentation import dispatch
from .run import Run, current_run
from .served_calls import mark_turn, recorded
from .tools import dispatching, refusal, to_llamaindex

logger = logging.getLogger(__name__)

_HANDOFF = "handoff"
_RESERVED = f"LlamaIndex reserves the name '{_HANDOFF}'. Rename the catalog's tool or give it a namespace."


class ToolPickrObjectRetriever(ObjectRetriever[BaseTool]):
    """Gives an agent the tools that its conversation needs: `FunctionAgent(tool_retriever=...)`.

    It keeps nothing about a run, so agents and concurrent runs can share one.

    Args:
        selector: A `ToolSelector`, or a list of tools to make one from.
        context: Passed to the selector's `allow`.

    Examples:
        ```python
        from llama_index.core.agent.workflow import FunctionAgent
        from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever

        def refund_order(order_id: int) -> str:
            "Refund an order."
            return f"Refunded order {order_id}"

        agent = FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever([refund_order]))
        await agent.run("Give me my money back for order 7")
        ```
    """

    def __init__(self, selector: ToolSelector | Iterable[object], *, context: Any = None) -> None:
        self.selector = as_selector(selector)
        self.context = context
        if _HANDOFF in self.selector.catalog.snapshot().tools:
            raise ConfigurationError(_RESERVED)
        self._origins = Origins(self.selector.catalog)
        self._warned = False
        self._checked: set[str] = set()
        super().__init__(_NodeRetriever(self), FnNodeMapping(self._from_node, _node))

    def _from_node(self, node: Any) -> BaseTool:
        return to_llamaindex(self._view().resolve(node.node_id))

    def retrieve(self, str_or_query_bundle: QueryType) -> list[BaseTool]:
        """The tools for a request that stands alone. A tool's id always finds it, if it is allowed."""
        events = [Event("user", _text(str_or_query_bundle))]
        # With no conversation, a search's hits would never join the list, so it must be asked for.
        view = self._view(answers_searches=self.selector.policy.search_tool is True)
        return list(map(to_llamaindex, tool_list(view, events, may_freeze=False).tools))

    async def aretrieve(self, str_or_query_bundle: QueryType) -> list[BaseTool]:
        """Like `retrieve`. When an agent calls it, it reads the agent's conversation."""
        query = _text(str_or_query_bundle)
        run = await current_run(self)
        if run and run.looks_up(query):
            if reason := await run.unfinished():
                return [refusal(query, not_run(query, reason))]
            is_ours = query in (*SEARCH_NAMES, *DISPATCHER_NAMES)
            is_frozen = is_ours and (await self._events(run))[1] is not None
            return await self.selector.catalog.look_up(self._look_up, query, run, is_frozen)
        if run and query == run.request:
            return await self._for_model_call(run)
        return await asyncio.to_thread(self.retrieve, query)

    async def _for_model_call(self, run: Run) -> list[BaseTool]:
        if is_recording(self.selector):
            await mark_turn(run)
        own = run.own_tools
        if unchecked := {name: tool for name, tool in own.items() if name not in self._checked}:
            await self.selector.catalog.look_up(self._warn_of_overlap, unchecked)
        events, frozen = await self._events(run)

        def select() -> tuple[View, list[BaseTool], list[OfferedTool]]:
            self._refuse_denied(own)
            # A CodeActAgent's own executor runs the calls, and it has no search.
            view = self._view(own, answers_searches=not isinstance(run.agent, CodeActAgent))
            tools, visible = tool_list(view, events, run.tool_choice, may_freeze=run.may_freeze)
            return view, list(map(to_llamaindex, tools)), visible

        def report() -> None:
            model = str(read_field(read_field(run.agent, "llm"), "model") or "")
            dispatch(report_list(view, events, visible, may_freeze=run.may_freeze, model=model))

        view, tools, visible = await asyncio.to_thread(select)
        if run.may_freeze and not self.selector.policy.rebinds:
            tools, visible = await as_first_sent(run, events, frozen, tools, visible)
        await asyncio.to_thread(report)  # A listener may block.
        return tools

    async def _events(self, run: Run) -> tuple[list[Event], int | None]:
        """The conversation, and where its list of tools was frozen."""
        view, messages = self._view(run.own_tools), await run.conversation()
        events = await self.selector.catalog.look_up(view.read, messages)
        return events, frozen_at(events, self.selector.policy) if run.may_freeze else None

    def _look_up(self, name: str, run: Run, is_frozen: bool) -> list[BaseTool]:
        """What the agent runs for `name`. It prefers ours to its own, so only a refusal may shadow one."""
        own = run.own_tools.get(name)
        if name == _HANDOFF or (own is not None and not self._in_catalog(name, own)):
            return []
        view = View(self.selector, self.context, self._free(), run.own_tools)
        try:
            if view.is_dispatcher(name) and isinstance(run.event, ToolCall):
                return [self._dispatcher(run.event, run, is_frozen)]
            tool = to_llamaindex(view.resolve(name, defined=is_frozen), run.takes)
        except ToolCallError as error:
            # The agent's own "not found" suggests nothing, but must do if its tools are not known.
            is_known = run.agent or view.is_dispatcher(name) or self._in_catalog(name, own)
            return [refusal(name, error)] if is_known else []
        if own is not None and (origin := self._origins.id_of(name, own)) != name:
            # If the catalog has it under another id, `allow` was asked about another tool.
            return [refusal(name, not_allowed(name))] if origin else []
        return [recorded(tool, self.selector, run) if is_recording(self.selector) else tool]

    def _dispatcher(self, event: ToolCall, run: Run, is_frozen: bool) -> BaseTool:
        """What answers this one call through the dispatcher, just as a call of the real tool would be."""
        call = dispatched_call(event.tool_name, event.tool_kwargs)
        found: list[Any] = [*self._look_up(call.name, run, is_frozen), run.own_tools.get(call.name)]
        if not isinstance(found[0], BaseTool):
            raise ToolCallError(f"Call '{call.name}' directly, if it is among your tools.")
        return dispatching(event.tool_name, found[0], call.arguments, run.context)

    def _in_catalog(self, name: str, own: object) -> bool:
        snapshot = self.selector.catalog.snapshot()
        return bool(self._origins.id_of(name, own)) or in_catalog(name, snapshot, self.selector.allow)

    def _refuse_denied(self, own: dict[str, object]) -> None:
        """Raise if the agent would show a tool of its own that `allow` denies. A retriever cannot hide it."""
        if self.selector.allow is None or not own:
            return
        view = View(self.selector, self.context)
        tools = {
            name: view.snapshot.tools.get(self._origins.id_of(name, t) or name) for name, t in own.items()
        }
        if denied := [name for name, tool in tools.items() if tool and not view.keep(tool)]:
            raise ConfigurationError(
                f"The agent's tools= has {shorten(', '.join(denied))}, which allow denies here but "
                "LlamaIndex would show. Take the catalog's tools out of tools=; the retriever supplies them."
            )

    def _warn_of_overlap(self, own: dict[str, object]) -> None:
        self._checked.update(own)
        always = self.selector.always
        if both := [
            name for name, tool in own.items() if name not in always and self._in_catalog(name, tool)
        ]:
            logger.warning(
                "LlamaIndex sends an agent's own tools with every call, so selection cannot leave these out: "
                "%s. Take them out of the agent's tools=; the retriever supplies them.",
                shorten(", ".join(both)),
            )

    def _view(self, taken: Collection[str] = (), *, answers_searches: bool = True) -> View:
        return View(self.selector, self.context, self._free(taken), taken, answers_searches=answers_searches)

    def _free(self, taken: Container[str] = ()) -> Filter:
        """Passes the tools whose names the agent does not use already: providers reject a repeated name."""

        def free(tool: Tool) -> bool:
            if tool.id == _HANDOFF and not self._warned:
                self._warned = True
                logger.warning("%s Until then it is left out.", _RESERVED)
            return tool.id != _HANDOFF and tool.id not in taken

        return free


class _NodeRetriever(BaseRetriever):
    """The same tools as nodes, for code that uses an ObjectRetriever's `retriever` property."""

    def __init__(self, tools: ToolPickrObjectRetriever) -> None:
        super().__init__()
        self._tools = tools

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [NodeWithScore(node=_node(tool)) for tool in self._tools.retrieve(query_bundle)]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [NodeWithScore(node=_node(tool)) for tool in await self._tools.aretrieve(query_bundle)]


def _node(tool: BaseTool) -> TextNode:
    name = tool.metadata.get_name()
    return TextNode(id_=name, text=f"{name}: {tool.metadata.description}", metadata={"name": name})


def _text(query: QueryType) -> str:
    return query.query_str if isinstance(query, QueryBundle) else query

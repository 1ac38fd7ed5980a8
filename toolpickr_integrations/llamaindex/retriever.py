"""The selector as the `tool_retriever` of a LlamaIndex agent."""

import logging
from collections.abc import Container, Iterable
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.objects import ObjectRetriever
from llama_index.core.objects.fn_node_mapping import FnNodeMapping
from llama_index.core.schema import NodeWithScore, QueryBundle, QueryType, TextNode
from llama_index.core.tools import BaseTool

from ..access import not_allowed
from ..adapters.llamaindex import refusal, to_llamaindex
from ..errors import ConfigurationError, ToolCallError, shorten
from ..lookups import Origins, in_catalog, look_up
from ..selection.recording import is_recording
from ..selection.selector import Filter, ToolSelector, as_selector
from ..tool import Tool
from .run import Run, current_run
from .usage import mark_turn, recorded

logger = logging.getLogger(__name__)

_HANDOFF = "handoff"
_RESERVED = f"LlamaIndex reserves the name '{_HANDOFF}'. Rename the catalog's tool or give it a namespace."


class ToolPickrObjectRetriever(ObjectRetriever[BaseTool]):
    """Gives an agent the tools that its conversation needs: `FunctionAgent(tool_retriever=...)`.

    It keeps nothing about a run, so agents and concurrent runs can share one.

    Args:
        selector: A `ToolSelector`, or a list of tools to make one from.
        context: Passed to the selector's `allow`.
    """

    def __init__(self, selector: ToolSelector | Iterable[object], *, context: Any = None) -> None:
        self.selector = as_selector(selector)
        self.context = context
        if _HANDOFF in self.selector.catalog.snapshot().tools:
            raise ConfigurationError(_RESERVED)
        self._origins = Origins(self.selector.catalog)
        self._warned = False
        self._checked: set[str] = set()
        mapping = FnNodeMapping(lambda node: self._resolve(node.node_id), _node)
        super().__init__(_NodeRetriever(self), mapping)

    def retrieve(self, str_or_query_bundle: QueryType) -> list[BaseTool]:
        """The tools for a request that stands alone. A tool's id always finds it, if it is allowed."""
        tools = self.selector.bind(_text(str_or_query_bundle), self.context, where=self._free())
        return [to_llamaindex(tool) for tool in tools]

    async def aretrieve(self, str_or_query_bundle: QueryType) -> list[BaseTool]:
        """Like `retrieve`. When an agent calls it, it reads the agent's conversation."""
        query = _text(str_or_query_bundle)
        run = await current_run(self)
        if run and run.looks_up(query):
            return await look_up(self.selector.catalog, self._look_up, query, run)
        if run and query == run.request:
            if is_recording(self.selector):
                await mark_turn(run)
            own = run.own_tools
            if unchecked := {name: tool for name, tool in own.items() if name not in self._checked}:
                await look_up(self.selector.catalog, self._warn_of_overlap, unchecked)
            tools = await self.selector.abind(
                await run.conversation(), self.context, tool_choice=run.tool_choice, where=self._free(own)
            )
            return [to_llamaindex(tool) for tool in tools if tool.id not in own]
        tools = await self.selector.abind(query, self.context, where=self._free())
        return [to_llamaindex(tool) for tool in tools]

    def _look_up(self, name: str, run: Run) -> list[BaseTool]:
        """The agent prefers a retrieved tool to its own of that name, so only a refusal may shadow one."""
        own = run.own_tools.get(name)
        if name == _HANDOFF or (own is not None and not self._in_catalog(name, own)):
            return []
        try:
            tool = self._resolve(name)
        except ToolCallError as error:
            # The agent's own "not found" suggests nothing, but must do if its tools are not known.
            return [refusal(name, error)] if run.agent or self._in_catalog(name, own) else []
        if own is not None:  # If the catalog has it under another id, `allow` was asked about another tool.
            return [refusal(name, not_allowed(name))] if self._origins.is_renamed(name, own) else []
        return [recorded(tool, self.selector, run) if is_recording(self.selector) else tool]

    def _in_catalog(self, name: str, own: object) -> bool:
        snapshot = self.selector.catalog.snapshot()
        return bool(self._origins.id_of(name, own)) or in_catalog(name, snapshot, self.selector.allow)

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

    def _resolve(self, tool_id: str) -> BaseTool:
        return to_llamaindex(self.selector.resolve(tool_id, self.context, where=self._free()))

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

"""This package's ranking inside LangChain's ToolSearchMiddleware."""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolRuntime

from .._support.checks import check_count
from .._support.text import shorten
from ..messages.conversation import Event
from ..selection.following import Follower
from ..selection.observing.reporting import report_search
from ..selection.result import Selection
from ..selection.selector import ToolSelector, as_selector
from ..selection.view import View
from ..tools.access import Among
from .request_tools import as_tool

if TYPE_CHECKING:
    from langchain.agents.middleware.tool_search import SearchHit

logger = logging.getLogger(__name__)


class ToolSearchRetriever:
    """The `retriever` of ToolSearchMiddleware. It ranks the tools that the middleware hands it.

    Args:
        selector: A `ToolSelector` or list of tools to rank with. Only tools in its catalog can be found.
            By default the retriever keeps a catalog of its own.
        k: How many tools a search returns. The default is the selector's.
        options: Those of `ToolSelector`, when `selector` is not one.
    """

    def __init__(
        self, selector: ToolSelector | Iterable[object] | None = None, *, k: int | None = None, **options: Any
    ) -> None:
        self.k = None if k is None else check_count("k", k)
        self.selector = as_selector(() if selector is None else selector, **options)
        self._follower = Follower(self.selector) if selector is None else None

    def retrieve(
        self, query: str, tools: Sequence[BaseTool], runtime: ToolRuntime | None
    ) -> list["SearchHit"]:
        from langchain.agents.middleware.tool_search import SearchHit  # Older LangChains have no tool search.

        context = None if runtime is None else runtime.context
        if self._follower is None:
            offered = self._known(tools)
            view = View(self.selector, context, Among(offered))
        else:
            described = [(tool, original) for original in tools if (tool := as_tool(original))]
            offered = {tool.id: original for tool, original in described}
            with self._follower.holding(tool for tool, _ in described):
                view = View(self.selector, context, Among(offered))
        started = time.perf_counter()
        selection = view.select([Event("user", query)], self.k)
        report_search(view, query, Selection(selection.matches), started)
        return [SearchHit(offered[match.tool.id], float(match.score)) for match in selection]

    async def aretrieve(
        self, query: str, tools: Sequence[BaseTool], runtime: ToolRuntime | None
    ) -> list["SearchHit"]:
        return await asyncio.to_thread(self.retrieve, query, tools, runtime)

    def _known(self, tools: Sequence[BaseTool]) -> dict[str, BaseTool]:
        snapshot = self.selector.catalog.snapshot()
        if missing := [tool.name for tool in tools if not snapshot.named(tool.name)]:
            logger.warning(
                "These tools cannot be found until they are added to the selector's catalog: %s",
                shorten(", ".join(missing)),
            )
        return {known.id: tool for tool in tools for known in snapshot.named(tool.name)[:1]}

"""This package's ranking inside LangChain's ToolSearchMiddleware."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from typing import Any

from langchain.agents.middleware.tool_search import SearchHit
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolRuntime

from ..access import Among
from ..adapters.langchain import from_langchain
from ..errors import ConfigurationError, shorten
from ..forking import Lock
from ..selection.binding import check_count
from ..selection.selector import ToolSelector, as_selector

logger = logging.getLogger(__name__)


class ToolSearchRetriever:
    """The `retriever` of ToolSearchMiddleware. It ranks the tools that the middleware hands it.

    Args:
        selector: A `ToolSelector` or list of tools to rank with. Only tools in its catalog can be found.
            By default the retriever keeps a catalog of its own.
        k: How many tools a search returns. The default is the selector's.
        options: Those of `ToolSelector`, when there is no `selector`.
    """

    def __init__(
        self, selector: ToolSelector | Iterable[object] | None = None, *, k: int | None = None, **options: Any
    ) -> None:
        if selector is not None and options:
            raise ConfigurationError(
                f"Beside a selector, the only option is k. Give {', '.join(options)} to ToolSelector."
            )
        self.k = None if k is None else check_count("k", k)
        self.selector = ToolSelector((), **options) if selector is None else as_selector(selector)
        self._owns_catalog = selector is None
        self._lock = Lock()

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: ToolRuntime | None) -> list[SearchHit]:
        context = None if runtime is None else runtime.context
        if not self._owns_catalog:
            return self._search(query, self._known(tools), context)
        with self._lock:  # Concurrent runs may offer different tools under one name.
            return self._search(query, self._follow(tools), context)

    async def aretrieve(
        self, query: str, tools: Sequence[BaseTool], runtime: ToolRuntime | None
    ) -> list[SearchHit]:
        return await asyncio.to_thread(self.retrieve, query, tools, runtime)

    def _search(self, query: str, offered: dict[str, BaseTool], context: Any) -> list[SearchHit]:
        selection = self.selector.select(query, self.k, context, where=Among(offered))
        return [SearchHit(offered[match.tool.id], float(match.score)) for match in selection]

    def _follow(self, tools: Sequence[BaseTool]) -> dict[str, BaseTool]:
        """Make the catalog hold exactly the definitions of `tools`, and return them by id."""
        held = self.selector.catalog.snapshot().tools
        offered, changed = {}, {}
        for original in tools:
            tool = from_langchain(original)[0].model_copy(update={"handler": None})
            offered[tool.id] = original
            if held.get(tool.id) != tool:
                changed[tool.id] = tool
        self.selector.catalog.add_all(changed.values(), replace=True, remove=held.keys() - offered.keys())
        return offered

    def _known(self, tools: Sequence[BaseTool]) -> dict[str, BaseTool]:
        snapshot = self.selector.catalog.snapshot()
        if missing := [tool.name for tool in tools if not snapshot.named(tool.name)]:
            logger.warning(
                "These tools cannot be found until they are added to the selector's catalog: %s",
                shorten(", ".join(missing)),
            )
        return {known.id: tool for tool in tools for known in snapshot.named(tool.name)[:1]}

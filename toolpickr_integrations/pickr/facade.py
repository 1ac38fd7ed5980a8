"""`ToolPickr`: the meta-tool's two actions over a `ToolSelector`."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from pydantic import BaseModel

from .._support.checks import check_count, check_timeout, check_weight
from .._support.text import shorten
from ..calls.json_arguments import read_arguments
from ..calls.outcomes import ToolFailure, error_text
from ..calls.run import Job, arun_call, run_call
from ..errors import ConfigurationError, InvalidToolError, ToolCallError, invalid_arguments
from ..messages.conversation import Request
from ..models.loading import DEFAULT_EMBEDDER, UNTUNED_EMBEDDER, load_embedder
from ..ranking.protocols import Reranker
from ..selection.result import Selection
from ..selection.search import find_tools, read_queries, scored_tools
from ..selection.selector import ToolSelector
from ..selection.usage.log import UsageLog
from ..selection.usage.recording import record_calls
from ..selection.view import View
from ..tools.access import Namespaces, not_allowed
from ..tools.adapters import to_tools
from ..tools.arguments import bind_arguments, plain_arguments
from ..tools.catalog import Catalog
from ..tools.tool import Tool
from .meta_tool import (
    CARD_INSTRUCTIONS,
    CARD_META_TOOL,
    INSTRUCTIONS,
    MAX_QUERIES,
    META_TOOL,
    echo,
)
from .responses import SearchResult, ToolCallResult
from .shapes import describe, listed_name, schemas


@dataclass(frozen=True)
class _Ready:
    """A call that passed every check. `name` is what the model calls the tool."""

    name: str
    tool_id: str
    job: Job


class ToolPickr:
    """Puts any number of tools behind one, `toolpickr`, with which a model searches and executes them.

    Args:
        embedding_model: `"provider/model"`, or anything else that `ToolSelector` takes as `embedder`.
        embedding_api_key: For a hosted model. The default comes from the provider's environment variable.
        reranker_model: `"cross_encoder/MODEL"` or a `Reranker`.
        reranker_api_key: Unused, as cross-encoders run locally.
        top_k: How many tools a query finds.
        top_p: How many matches a reranker sees, and so the most that a query finds with one.
        semantic_weight: The share of meaning in the ranking. Only its ratio to `bm25_weight` counts.
        bm25_weight: The share of keywords. A weight of zero turns its side off.
        auto_execute: Run a tool's handler, if it has one. Otherwise checked calls come back for you to run.
        debug: Print each step.
        allow: `allow(tool, context)`, one rule for search and execution. An exception denies.
        cache_dir: Where vectors are kept between runs; None turns the cache off.
        cards: Answer a search with cards, and add the action "view" for one tool's schema.
        catalog: A catalog to follow and register into. A shared one brings the default `embedding_model`.
        namespaces: As for `ToolSelector`.
        usage_log: A file to learn from now, and to record to when a call is given its `history`.

    Attributes:
        selector: The `ToolSelector` underneath, which every integration takes.
    """

    def __init__(
        self,
        embedding_model: object = DEFAULT_EMBEDDER,
        embedding_api_key: str | None = None,
        reranker_model: str | Reranker | None = None,
        reranker_api_key: str | None = None,
        top_k: int = 5,
        top_p: int = 15,
        semantic_weight: float = 0.5,
        bm25_weight: float = 0.5,
        auto_execute: bool = False,
        debug: bool = False,
        *,
        allow: Callable[[Tool, Any], bool] | None = None,
        cache_dir: str | os.PathLike[str] | EllipsisType | None = ...,
        cards: bool = False,
        catalog: Catalog | None = None,
        namespaces: Namespaces | None = None,
        usage_log: str | os.PathLike[str] | UsageLog | None = None,
    ) -> None:
        self._cards = cards
        self.auto_execute = auto_execute
        self.debug = debug
        self._top_p = check_count("top_p", top_p)
        self._reranks = bool(reranker_model)
        self._weights = (semantic_weight, bm25_weight)
        self.selector = ToolSelector(
            Catalog() if catalog is None else catalog,
            k=check_count("top_k", top_k),
            weights=_factors(semantic_weight, bm25_weight),
            embedder=_embedder(embedding_model, embedding_api_key, semantic_weight),
            reranker=reranker_model or None,
            rerank_depth=self._top_p,
            allow=allow,
            namespaces=namespaces,
            cache_dir=cache_dir,
            usage_log=usage_log,
        )

    @property
    def top_k(self) -> int:
        return self.selector.k

    @top_k.setter
    def top_k(self, count: int) -> None:
        self.selector.k = check_count("top_k", count)

    @property
    def top_p(self) -> int:
        return self._top_p

    @property
    def semantic_weight(self) -> float:
        return self._weights[0]

    @property
    def bm25_weight(self) -> float:
        return self._weights[1]

    def register_tool(self, tool: object, handler: Callable[..., Any] | None = None) -> None:
        """Add a `ToolDefinition`, or any tool that a `Catalog` takes.

        It replaces a tool of the same name, and that tool's handler with it.
        """
        added = Catalog().add(tool)
        self.register_tools([added if handler is None else _with_handler(added, handler)])

    def register_tools(self, tools: Iterable[object]) -> None:
        """Add all of the tools or, on an error, none. Of two with one name, the later is kept."""
        sources = [tools] if isinstance(tools, (Mapping, BaseModel, str)) or callable(tools) else tools
        latest = {(tool.namespace, tool.name): tool for source in sources for tool in to_tools(source)}
        self.selector.catalog.add_all(latest.values(), replace=True)
        self._trace(f"registered {[tool.name for tool in latest.values()]}")

    def register_handler(self, tool_name: str, handler: Callable[..., Any]) -> None:
        """Set the sync or async callable that runs a registered tool."""
        self.register_tool(self.selector.catalog[tool_name], handler)

    def build(self) -> None:
        """Index now instead of in the first search. Tools registered later are found too."""
        if not len(self.selector.catalog):
            raise ConfigurationError("No tools registered. Add some with register_tools before build.")
        self.selector.prepare(progress=False)
        self._trace(f"indexed {len(self.selector.catalog)} tools")

    def retrieve(self, query: str, top_k: int | None = None, *, context: Any = None) -> list[SearchResult]:
        """The best tools for a query, best first. A `top_k` of 0 or None means the default."""
        snapshot = self.selector.catalog.snapshot()
        matches = self._traced_search(query, self.selector.select(query, self._count(top_k), context))
        return [SearchResult(listed_name(match.tool, snapshot), match.score) for match in matches]

    def get_system_prompt(self, existing_prompt: str = "") -> str:
        """Your prompt, and then the instructions for the meta-tool."""
        instructions = CARD_INSTRUCTIONS if self._cards else INSTRUCTIONS
        return f"{existing_prompt}\n\n{instructions}" if existing_prompt else instructions

    def get_tool(self, format: str = "base") -> dict[str, Any]:
        """The meta-tool's definition, as "base" or in a provider's format. Any other format gives "base"."""
        return schemas(
            [CARD_META_TOOL if self._cards else META_TOOL], format, self.selector.catalog.snapshot()
        )[0]

    def execute_search_tool(
        self,
        queries: Iterable[str] | str,
        top_k_per_query: int | None = None,
        format: str = "base",
        *,
        context: Any = None,
    ) -> list[dict[str, Any]]:
        """The definitions of the best tools for each query, then of their prerequisites."""
        texts = read_queries(queries if isinstance(queries, str) else list(queries or ()))
        tools = list(self._found(texts, top_k_per_query, context))
        return schemas(tools, format, self.selector.catalog.snapshot())

    def handle_tool_call(
        self,
        args: object,
        format: str = "base",
        *,
        timeout: float | None = None,
        context: Any = None,
        history: Request | None = None,
    ) -> ToolCallResult:
        """Answer a call of the meta-tool. A bad call or a failing handler gives a result with an `error`.

        Args:
            args: The call's arguments, as a mapping or as JSON text.
            format: Unused: the answer is the same for every provider.
            timeout: Seconds for the handler, which then runs on a thread of its own.
            context: Passed to `allow`.
            history: The conversation, so that a tool whose handler succeeds goes to the usage log.
        """
        timeout = check_timeout(timeout)
        step = self._handle(args, context)
        if isinstance(step, ToolCallResult):
            return self._traced(step)
        return self._finish(step, run_call(step.name, step.job, timeout), history)

    async def ahandle_tool_call(
        self,
        args: object,
        format: str = "base",
        *,
        timeout: float | None = None,
        context: Any = None,
        history: Request | None = None,
    ) -> ToolCallResult:
        """Like `handle_tool_call`, without blocking the event loop."""
        timeout = check_timeout(timeout)
        step = await asyncio.to_thread(self._handle, args, context)
        if isinstance(step, ToolCallResult):
            return self._traced(step)
        outcome = await arun_call(step.name, step.job, timeout)
        return await asyncio.to_thread(self._finish, step, outcome, history)

    def _finish(self, step: _Ready, outcome: object, history: Request | None) -> ToolCallResult:
        if isinstance(outcome, ToolFailure):
            error = outcome.exception
            cause = outcome if error is None else error_text(error) or type(error).__name__
            message = f"Tool execution failed: {shorten(cause, 500)}"
            return self._traced(ToolCallResult("execute", False, {}, step.name, message, executed=True))
        if history is not None:
            record_calls(self.selector, history, [step.tool_id])
        return self._traced(ToolCallResult("execute", True, {"result": outcome}, step.name, executed=True))

    def _handle(self, args: object, context: Any) -> ToolCallResult | _Ready:
        """Answer a search or a view, or check a call. No handler runs here."""
        action, name = "", None
        try:
            # A mapping's fields are checked one by one, so that an error can name the action and the tool.
            call = args if isinstance(args, Mapping) else read_arguments(args, META_TOOL.name)
            action = echo(call.get("action"))
            if action == "search":
                return self._search(read_queries(call.get("queries")), context)
            if action != "execute" and not (action == "view" and self._cards):
                others = "'view' or 'execute'" if self._cards else "'execute'"
                raise ToolCallError(f"Unknown action: '{action}'. It must be 'search' or {others}.")
            name = echo(call.get("tool_name")) or None
            tool = self._resolve(call.get("tool_name"), context)
            name = listed_name(tool, self.selector.catalog.snapshot())
            if action == "view":
                return ToolCallResult(action, True, describe(tool, self.selector.catalog.snapshot()), name)
            return self._execute(tool, name, read_arguments(call.get("tool_arguments"), name))
        except ToolCallError as error:
            return ToolCallResult(action, False, tool_name=name, error=str(error))

    def _search(self, queries: list[str], context: Any) -> ToolCallResult:
        if not queries:
            raise ToolCallError("No queries provided. Say in 'queries' what you need to do.")
        if len(queries) > MAX_QUERIES:
            raise ToolCallError(f"Too many queries ({len(queries)}). Send at most {MAX_QUERIES} at a time.")
        listing = self._listing(self._found(queries, None, context))
        return ToolCallResult("search", True, {"available_tools": listing})

    def _listing(self, found: dict[Tool, float | None]) -> list[dict[str, Any]]:
        """What the model learns about the tools that a search found."""
        if self._cards:
            return [self.selector.card_packer(*scored).model_dump(mode="json") for scored in found.items()]
        snapshot = self.selector.catalog.snapshot()
        return [describe(tool, snapshot) for tool in found]

    def _found(self, queries: list[str], top_k: int | None, context: Any) -> dict[Tool, float | None]:
        view, k = View(self.selector, context), self._count(top_k)
        return scored_tools([self._traced_search(query, find_tools(view, query, k)) for query in queries])

    def _count(self, top_k: int | None) -> int:
        k = check_count("top_k", top_k or self.top_k)
        return min(k, self.top_p) if self._reranks else k

    def _resolve(self, name: object, context: Any) -> Tool:
        if not name or not isinstance(name, str):
            raise ToolCallError("No tool_name provided. Give, as a string, a name that a search returned.")

        def allowed(tool: Tool) -> bool:
            try:
                return bool(self.selector.resolve(tool.id, context))
            except ToolCallError:
                return False

        snapshot = self.selector.catalog.snapshot()
        named = snapshot.named(name)
        if not named:
            near = snapshot.suggest(name, allowed, lambda tool: listed_name(tool, snapshot))
            hint = near or " Search for it first."
            raise ToolCallError(f"Tool '{echo(name)}' not found in registry.{hint}")
        if len(named) == 1:
            return self.selector.resolve(named[0].id, context)
        if ids := shorten(", ".join(tool.id for tool in named if allowed(tool))):
            raise ToolCallError(f"The name '{echo(name)}' is ambiguous. Use one of: {ids}.")
        raise not_allowed(echo(name))

    def _execute(self, tool: Tool, name: str, arguments: dict[str, Any]) -> ToolCallResult | _Ready:
        try:
            if self.auto_execute and tool.handler is not None:
                return _Ready(name, tool.id, bind_arguments(tool, arguments, name))
            arguments = plain_arguments(tool, arguments, name)
        except ToolCallError:
            raise
        except Exception as error:  # A validator in the handler's type hints may raise anything.
            raise invalid_arguments(name, shorten(str(error))) from None
        return ToolCallResult("execute", True, {"tool_name": name, "tool_arguments": arguments}, name)

    def _traced_search(self, query: str, found: Selection) -> Selection:
        self._trace(f"{echo(query)!r} found {[(m.tool.name, round(m.score, 3)) for m in found]}")
        return found

    def _traced(self, result: ToolCallResult) -> ToolCallResult:
        # Arguments, results and errors are left out, as they may hold keys.
        self._trace(
            f"{result.action!r}: tool={result.tool_name!r} success={result.success} ran={result.executed}"
        )
        return result

    def _trace(self, message: str) -> None:
        if self.debug:
            print(f"[ToolPickr] {message}")

    def __repr__(self) -> str:
        return f"<ToolPickr of {len(self.selector.catalog)} tools, top_k={self.top_k}>"


def _factors(semantic: float, bm25: float) -> dict[str, float]:
    """The two shares as factors on the usual weights, so that equal shares change nothing."""
    if not check_weight("semantic_weight", semantic) + check_weight("bm25_weight", bm25):
        raise ConfigurationError("semantic_weight and bm25_weight must not both be 0.")
    mean = (semantic + bm25) / 2
    return {"dense": float(semantic / mean), "bm25": float(bm25 / mean)}


def _embedder(model: object, api_key: str | None, weight: float) -> object:
    if model is None or (not weight and model in (DEFAULT_EMBEDDER, UNTUNED_EMBEDDER)):
        return None  # Keywords alone need no download.
    if model == DEFAULT_EMBEDDER:
        return ...  # The same, unless a shared catalog has its own.
    if isinstance(model, str) and model.strip().lower().startswith("cohere/"):
        raise NotImplementedError(
            "Cohere has no model string. Pass an embedding object as embedding_model, "
            "such as LangChain's CohereEmbeddings."
        )
    return load_embedder(model, api_key=api_key)


def _with_handler(tool: Tool, handler: Callable[..., Any]) -> Tool:
    if not callable(handler):
        raise InvalidToolError(
            f"The handler of {tool.name!r} must be callable, not {type(handler).__name__}."
        )
    return tool.model_copy(update={"handler": handler})

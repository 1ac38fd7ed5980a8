"""Choosing the few tools that a request needs."""

import asyncio
import logging
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from types import EllipsisType
from typing import Any

from .._support.checks import check_count, check_threshold
from .._support.copying import Family
from ..errors import ConfigurationError, FileFormatError
from ..messages.conversation import Request, read_conversation
from ..models.encoder import cache_folder
from ..ranking.degrade import Failures
from ..ranking.foresight.chances import Foresight
from ..ranking.index.backend import Backend
from ..ranking.protocols import Reranker, Scorer
from ..ranking.ranker import Ranker
from ..ranking.rerank import load_reranker
from ..ranking.scorers.dense import query_text
from ..ranking.scorers.learned import learned_text
from ..ranking.scorers.load import load_scorers
from ..ranking.scoring import Scoring
from ..ranking.tree.groups import Trees
from ..ranking.tree.navigation import Navigator, NavigatorFilter, load_navigator
from ..ranking.weights import Weights
from ..tools.access import Access, Allow, Filter, Guarded, Namespaces
from ..tools.catalog import Catalog
from ..tools.offering import can_offer
from ..tools.snapshot import is_pattern
from ..tools.tool import Tool
from .browsing import Page, page
from .cards import CardPacker, card
from .explain import explain
from .explanation import Explanation
from .observing.observer import Listener, Observer, Unobserved, checked_listener
from .observing.totals import Totals
from .pipeline import report_list, tool_list
from .policy import BindingPolicy
from .result import Selection
from .usage.lessons import lessons
from .usage.log import UsageLog
from .view import View

logger = logging.getLogger(__name__)

DEFAULT_K = 5


class ToolSelector(Guarded):
    """Ranks a catalog's tools for a request, and follows the catalog as it changes.

    Args:
        catalog: A `Catalog`, a list of tools to make one from, or a `ToolRegistry`, whose `allow` also holds.
        k: How many tools to pick for a request. The default is 5, or the whole of a catalog that is cheaper
            to send than to search.
        embedder: `"provider/model"`, a LangChain or LlamaIndex embedding object, a function from texts
            to vectors, or None for lexical search alone. The default runs locally, or is a shared catalog's.
        reranker: `"cross_encoder/MODEL"` or a `Reranker`.
        always: Tools to offer on every call, on top of k: names, or patterns of ids such as `"git__*"`.
        allow: `allow(tool, context)`, one rule for selection, search and execution. An exception denies.
        min_score: Leave out matches that score less.
        policy: What else is offered, and how; see `BindingPolicy`.
        cache_dir: Where vectors, and a large catalog's word counts, are kept between runs. The default is
            `TOOLPICKR_CACHE_DIR` or the user's cache folder; None turns the cache off.
        namespaces: Only tools in these are allowed. A list, or a function from the context to a list (or to
            `...`, for all). It holds wherever `allow` does, and spares a search the other tools.
        approximate: Compare a request with only the likeliest tools' vectors. For catalogs of 50,000 or more.
        scorers: The kinds of evidence: "dense", "bm25", "tfidf", "fuzzy" or `Scorer`s of your own.
        weights: By scorer's name, a factor on its usual weight. Zero turns it off.
        usage_log: A file to learn from now, and for the integrations to record to. It holds users' text.
        rerank_depth: How many matches the reranker sees.
        navigator: Narrows the candidates by the catalog's tree: "beam" or a `Navigator`. None keeps them all.
        card_packer: `card_packer(tool, score)` makes the `Card`s of selections and of browsing.
        on_event: Called with a `CallEvent` for each model call, and a `SearchEvent` for each search.
        event_text: Let events hold the user's request and the model's queries.

    Examples:
        ```python
        from toolpickr_integrations import Tool, ToolSelector

        tools = [
            Tool(name="get_weather", description="Get the weather forecast for a city."),
            Tool(name="refund_order", description="Refund an order."),
        ]
        print(ToolSelector(tools, k=1).select("Do I need an umbrella in Oslo?").ids)
        ```

        ```text
        ['get_weather']
        ```
    """

    def __init__(
        self,
        catalog: Catalog | Access | Iterable[object],
        k: int | None = None,
        embedder: object = ...,
        reranker: str | Reranker | None = None,
        always: Iterable[str] = (),
        allow: Allow | None = None,
        min_score: float | None = None,
        policy: BindingPolicy = BindingPolicy(),  # noqa: B008, RUF100
        cache_dir: str | os.PathLike[str] | EllipsisType | None = ...,
        *,
        namespaces: Namespaces | None = None,
        approximate: bool = False,
        scorers: Sequence[str | Scorer] = ("dense", "bm25"),
        weights: Mapping[str, float] | Weights | None = None,
        rerank_depth: int = 15,
        navigator: str | Navigator | None = None,
        card_packer: CardPacker = card,
        usage_log: str | os.PathLike[str] | UsageLog | None = None,
        on_event: Listener | None = None,
        event_text: bool = False,
    ) -> None:
        if not isinstance(policy, BindingPolicy):
            raise ConfigurationError(f"policy must be a BindingPolicy(...), not a {type(policy).__name__}.")
        if not callable(card_packer):
            raise ConfigurationError("card_packer must be a function: card_packer(tool, score) -> Card.")
        self.card_packer = card_packer
        self._observer = Observer(on_event, event_text)
        self._k = None if k is None else check_count("k", k)
        self._warned: set[str] = set()
        self._narrowed_from: ToolSelector | None = None
        self._access = Access.of(catalog, allow, namespaces)
        self._always = [self._pin(name) for name in check_always(always)]
        self.min_score = check_threshold("min_score", min_score)
        self._policy = policy
        self.usage_log = usage_log if isinstance(usage_log, UsageLog | None) else UsageLog(usage_log)
        if navigator is not None and not self.catalog.in_memory:
            raise ConfigurationError("A navigator needs the whole catalog in memory. Leave it out.")
        backend = self.catalog.backend or Backend()
        weights = weights if isinstance(weights, Weights) else Weights(factors=dict(weights or {}))
        folder = cache_folder(cache_dir)
        load_encoder = backend.encoder(embedder, folder)
        loaded, encoder = load_scorers(scorers, weights, load_encoder, approximate, folder)
        self._scoring = Scoring(loaded, encoder, weights, Failures(policy.strict))
        indexes = backend.indexes(self.catalog, self._scoring)
        self._trees = Trees(indexes)
        self._ranker = Ranker(
            indexes=indexes,
            scoring=self._scoring,
            filters=[] if navigator is None else [NavigatorFilter(load_navigator(navigator), self._trees)],
            reranker=None if reranker is None else load_reranker(reranker, weights),
            rerank_depth=check_count("rerank_depth", rerank_depth),
            foresight=Foresight(
                called_penalty=policy.called_penalty,
                namespace_bonus=policy.namespace_bonus,
                result_weight=policy.result_weight,
            ),
        )
        self._logs: dict[str, UsageLog] = {}  # All that were learned from.
        if self.usage_log:
            self.learn(self.usage_log)
        self._family = Family([self])
        self.catalog._selectors.add(self)

    def __getstate__(self) -> tuple[dict[str, Any], Catalog]:
        return dict(vars(self)), self.catalog

    def __setstate__(self, state: tuple[dict[str, Any], Catalog]) -> None:
        vars(self).update(state[0])
        if self._narrowed_from is None:
            self._family.add(self)
            state[1]._selectors.add(self)

    @property
    def k(self) -> int:
        return self._k or DEFAULT_K

    @k.setter
    def k(self, count: int) -> None:
        self._k = check_count("k", count)

    @property
    def on_event(self) -> Listener | None:
        return self._observer.listener

    @on_event.setter
    def on_event(self, listener: Listener | None) -> None:
        self._observer.listener = checked_listener(listener)

    @property
    def totals(self) -> Totals:
        """The model calls and searches so far, in this process."""
        return self._observer.tally.totals()

    # Read-only, as the index and the integrations are built on them.
    @property
    def always(self) -> tuple[str, ...]:
        """The ids that are offered on every call. A pattern covers tools that were added later, too."""
        return tuple(self.catalog.snapshot().matching(self._always))

    @property
    def policy(self) -> BindingPolicy:
        return self._policy

    def learn(self, pairs: object) -> None:
        """Rank and foresee better from the next call on. On an error, nothing is learned.

        Args:
            pairs: Whole conversations, or a file of them; `(request, the tools that it needed)`; or a
                `UsageLog`, which replaces what it taught before. Only in a pair is an unknown tool an error.
        """
        found = lessons(pairs, self.catalog.snapshot())
        if not isinstance(pairs, UsageLog):
            self._ranker.indexes.usage.learn(found)
            return
        before = self._ranker.indexes.usage.pairs
        self._ranker.indexes.usage.learn(found, pairs._source)
        self._logs[pairs._source] = pairs
        with suppress(FileFormatError):  # The cache has warned, and a start must not fail for it.
            self._drop_vectors(before.keys() - self._ranker.indexes.usage.pairs.keys())
        if self._scoring.encoder and not self.catalog.is_shared:
            # The repr names the log's place without the host, which differs at each start of a container.
            requests = self._ranker.indexes.usage.taught_by(pairs._source)
            self._scoring.encoder.follow_log(repr(pairs), list(map(query_text, requests)))

    def forget(self, request: str) -> None:
        """Erase a user's request from all that this catalog's selectors and their copies hold of it.

        With a shared catalog, it also leaves the tables and the other replicas.

        Args:
            request: The text of one message. An entry that has it among several messages goes as a whole.

        Raises:
            FileFormatError, DatabaseError: A place could not be changed. All others were.
        """
        if not isinstance(request, str) or not request.strip():
            raise ConfigurationError("forget takes the text of one request, which must not be empty.")
        selectors = {self}.union(*(each._family for each in (self, *self.catalog._selectors)))
        texts = {learned_text(request)}
        logs = {source: log for selector in selectors for source, log in selector._logs.items()}

        def unlearn(selector: ToolSelector) -> None:
            texts.update(selector._ranker.indexes.usage.forget(request))

        with ExitStack() as steps:  # They run last to first, and each even if another has raised.
            for selector in selectors:
                steps.callback(selector._drop_vectors, texts)
            for selector in selectors:
                steps.callback(unlearn, selector)
            for log in logs.values():
                steps.callback(lambda log: texts.update(map(learned_text, log._erase(request))), log)

    def _drop_vectors(self, requests: Collection[str]) -> None:
        if requests and self._scoring.encoder:
            self._scoring.encoder.forget_requests(list(map(query_text, requests)))

    def prepare(self, *, progress: bool = True) -> None:
        """Index now instead of in the first `select`. A failing embedder raises."""
        from .._support.tables import progress_bar

        with progress_bar("Embedding the tools' texts", progress) as report:
            self._ranker.indexes.prepare(report)

    def select(
        self, request: Request, k: int | None = None, context: Any = None, *, where: Filter | None = None
    ) -> Selection:
        """The best tools for a request, or for the latest user message of a conversation.

        Args:
            context: Passed to `allow`.
            where: Narrows this one search, before the cut to k.
        """
        k = None if k is None else check_count("k", k)
        return View(self, context, where).select(read_conversation(request), k)

    async def aselect(
        self, request: Request, k: int | None = None, context: Any = None, *, where: Filter | None = None
    ) -> Selection:
        """Like `select`, without blocking the event loop."""
        return await asyncio.to_thread(self.select, request, k, context, where=where)

    def bind(
        self,
        messages: Request,
        context: Any = None,
        *,
        tool_choice: object = None,
        where: Filter | None = None,
    ) -> list[Tool]:
        """The `tools` of one model call, by the binding policy. See also `providers.Conversation`.

        Args:
            tool_choice: The call's `tool_choice`. A tool that it names is bound.
        """
        view = View(self, context, where)
        events = view.read(messages)
        listing = tool_list(view, events, tool_choice)
        report_list(view, events, listing.visible)
        return listing.tools

    async def abind(
        self,
        messages: Request,
        context: Any = None,
        *,
        tool_choice: object = None,
        where: Filter | None = None,
    ) -> list[Tool]:
        """Like `bind`, without blocking the event loop."""
        return await asyncio.to_thread(self.bind, messages, context, tool_choice=tool_choice, where=where)

    def explain(self, request: Request, tool: str | Tool, context: Any = None) -> Explanation:
        """Why `bind` offers a tool for a request or a conversation, or why not, and what to change.

        Raises:
            UnknownToolError: No tool has this name, or several do.
        """
        return explain(self, request, tool, context)

    def browse(self, path: str = "", context: Any = None, *, where: Filter | None = None) -> Page:
        """The groups and tools directly under `path`, in a tree of the allowed tools. "" is the top.

        Raises:
            ToolCallError: There is no such path. The message names the nearest, and is meant for the model.
        """
        allowed = self._access.view(context, where)
        snapshot = allowed.snapshot
        self._ranker.indexes.check_browsable(snapshot)
        root = self._trees.root(
            snapshot, lambda listed: (tool := allowed.get(listed.id)) is not None and can_offer(tool)
        )
        return page(root, path, lambda tool_id: self.card_packer(snapshot.tools[tool_id], None))

    def resolve(self, tool_id: str, context: Any = None, *, where: Filter | None = None) -> Tool:
        """The tool that a model called, bound or not. Only its id will do, as approval rules name ids.

        Raises:
            ToolCallError: It is unknown or not allowed. The message is short and meant for the model.
        """
        return View(self, context, where).resolve(tool_id)

    def _pin(self, name: str) -> str:
        """The id for a name in `always`, or the pattern that it is."""
        if not is_pattern(name) or name in self.catalog:
            return self.catalog[name].id
        if not self.catalog.snapshot().matching([name]):
            logger.warning("always has the pattern %r, which matches no tool's id at present.", name)
        return name

    def _narrowed(self, where: Filter) -> "ToolSelector":
        """A selector that shares this one's index, and also denies what `where` does not pass."""
        return self._sharing(_access=Access.of(self, lambda tool, _: where(tool)))

    def _unobserved(self) -> "ToolSelector":
        """This selector for calls that are only simulated: they reach no totals and no listener."""
        return self._sharing(_observer=Unobserved())

    def _sharing(self, **changes: object) -> "ToolSelector":
        other = object.__new__(type(self))  # Unlike a copy, it does not register with the catalog.
        vars(other).update(vars(self), _narrowed_from=self, **changes)
        return other

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning("%s", message)

    def __repr__(self) -> str:
        return f"<ToolSelector of {len(self.catalog)} tools, k={self.k}>"


def check_always(always: Any) -> list[str]:
    names = list(always) if isinstance(always, Iterable) and not isinstance(always, str) else [always]
    if not all(isinstance(name, str) for name in names):
        raise ConfigurationError(
            'always takes names, ids or patterns of ids, such as ["get_time", "git__*"].'
        )
    return names


def as_selector(source: ToolSelector | Catalog | Iterable[object], **options: Any) -> ToolSelector:
    """What every integration does with its first argument, and with options for the selector."""
    if not isinstance(source, ToolSelector):
        return ToolSelector(source, **options)
    if options:
        raise ConfigurationError(
            f"A selector has its own options. Give {', '.join(options)} to ToolSelector."
        )
    return source

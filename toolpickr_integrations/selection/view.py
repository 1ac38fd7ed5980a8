"""The catalog as one caller sees it during one model call."""

import functools
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from .._support.forking import cached_property
from ..messages.conversation import Event, Request, dialogue, read_messages
from ..messages.dispatch import DISPATCHER_NAMES, SEARCH_NAMES, free_name
from ..ranking.foresight.chances import Chance
from ..ranking.foresight.traits import traits
from ..ranking.prerequisites import prerequisites
from ..ranking.protocols import Search
from ..ranking.request.names import mentioned_tools
from ..tools.access import Allowed, Among, Filter
from ..tools.offering import can_offer
from ..tools.tool import Tool
from .reasons import Offers, Why
from .result import Selection
from .search import (
    Hits,
    SearchHandler,
    dispatched_call,
    dispatcher_tool,
    find_tools,
    scored_tools,
    search_tool,
    written_definition,
)
from .toolkits import toolkits

if TYPE_CHECKING:
    from .selector import ToolSelector

# Up to this size, sending every tool is billed less than selecting and searching, under a warm cache. It is
# measured by benchmarks/whole_catalog.py, in tokens of four characters, so that no tokenizer is needed.
WHOLE_CATALOG_TOKENS = 4_000
_WHOLE_CATALOG_TOOLS = 100  # OpenAI takes 128, and the agent may have tools of its own.


class View(Allowed):
    """Finds, ranks and searches the allowed tools of one snapshot, but for those with a malformed schema.

    Args:
        where: Narrows the tools further than `allow` does.
        taken: Names of the agent's other tools, which our own two must not take.
        always: Ids or patterns to offer on every call, besides the selector's.
        answers_searches: Whether a call of `search_tools` would be answered.
    """

    def __init__(
        self,
        selector: "ToolSelector",
        context: Any,
        where: Filter | None = None,
        taken: Collection[str] = (),
        *,
        always: Collection[str] = (),
        answers_searches: bool = True,
    ) -> None:
        self.started = time.perf_counter()
        super().__init__(selector._access, context, where)
        self._may_run = allowed = self.keep

        def keep(tool: Tool) -> bool:
            return allowed(tool) and can_offer(tool)

        self.keep: Filter = Among(allowed.ids, keep) if isinstance(allowed, Among) else keep
        self.selector = selector
        self.policy = selector.policy
        self._scored: dict[object, Any] = {}
        self._where = where
        self._taken = taken
        self._always = always
        self._answers_searches = answers_searches

    @cached_property
    def pinned(self) -> list[str]:
        return self.allowed([*self.selector.always, *self.snapshot.matching(self._always)])

    @cached_property
    def mentioned(self) -> Callable[[str], list[Tool]]:
        """Gives the tools that a text names. It holds no view, whose scores would then await a collection."""
        return functools.cache(functools.partial(mentioned_tools, snapshot=self.snapshot, keep=self.keep))

    @property
    def has_search(self) -> bool:
        """Whether `search_tools` is offered. By default it is, unless every tool is."""
        wanted = self.policy.search_tool
        return self._answers_searches and (self.whole is None if wanted is None else wanted)

    @cached_property
    def search_name(self) -> str:
        return free_name(SEARCH_NAMES, self._is_taken)

    @cached_property
    def dispatcher_name(self) -> str:
        return free_name(DISPATCHER_NAMES, self._is_taken)

    def why(self, tool_id: str, offered: Offers) -> Why:
        """The reason for a tool of a request. One that is not in `offered` is ours or `tool_choice`'s."""
        if tool_id in (self.search_name, self.dispatcher_name):
            return Why("ours")
        return Why("pinned") if tool_id in self.pinned else offered.get(tool_id, Why("pinned"))

    def read(self, messages: Request) -> list[Event]:
        """Everything that happened in the conversation, with calls through our dispatcher as real calls."""
        return list(chain.from_iterable(read_messages(messages, self.dispatcher_name)))

    def select(self, events: Sequence[Event], k: int | None = None) -> Selection:
        """The best tools for the latest user message, and their prerequisites."""
        search = self._search(dialogue(events), k)
        matches = self.selector._ranker.rank(search, self.selector.min_score)
        return Selection(matches, self.needed_by(match.tool for match in matches), self.selector.card_packer)

    def foresee(self, events: Sequence[Event]) -> list[Chance]:
        """The tools that the next model call is likeliest to need, of those that reach `min_score`."""
        chances = self.selector._ranker.foresee(self._search(events))
        least = self.selector.min_score
        return [each for each in chances if least is None or each.score >= least]

    def needed_by(self, tools: Iterable[Tool]) -> list[Tool]:
        needed = prerequisites(list(tools), self.snapshot, self.keep)
        return list(islice(needed, self.policy.max_prerequisites))

    @cached_property
    def whole(self) -> list[Tool] | None:
        """Every allowed tool, if sending them all costs less than selecting, and no cut was asked for."""
        if self.selector._k or self.selector.min_score is not None or not self.selector.catalog.in_memory:
            return None
        tools, tokens = [], 0
        for tool in filter(self.keep, chain.from_iterable(self._by_namespace.values())):
            tools.append(tool)
            tokens += traits(tool).tokens
            if tokens > WHOLE_CATALOG_TOKENS or len(tools) > _WHOLE_CATALOG_TOOLS:
                return None
        return sorted(tools, key=lambda tool: tool.id)

    @cached_property
    def toolkits(self) -> list[str]:
        return toolkits(self._by_namespace, self.keep)

    def hits(self, query: str, *, defined: bool = False) -> Hits:
        """What `search_tools` finds: the matches, then their prerequisites.

        Args:
            defined: Give whole definitions, because the next request cannot carry them in any other way.
        """
        scores = scored_tools([find_tools(self, query)])

        def hit(tool: Tool) -> dict[str, Any]:
            card = self.selector.card_packer(tool, scores[tool]) if self.policy.search_cards else None
            summary = {"id": tool.id} if card is None else card.model_dump(mode="json")
            return summary | written_definition(tool) if defined else summary

        return list(map(hit, scores))

    def search_handler(self, *, defined: bool) -> SearchHandler:
        def search(query: str) -> Hits:  # The catalog may change before the tool is called.
            return View(self.selector, self.context, self._where).hits(query, defined=defined)

        return SearchHandler((search,), self.dispatcher_name if defined else None)

    def resolve(self, tool_id: str, *, defined: bool | None = None) -> Tool:
        """The tool that a model called, which may be one of our two. Raises ToolCallError.

        Args:
            defined: As for `hits`. By default, true unless the policy rebinds.
        """
        if tool_id in SEARCH_NAMES and tool_id == self.search_name and self.policy.search_tool is not False:
            handler = self.search_handler(defined=not self.policy.rebinds if defined is None else defined)
            return search_tool(tool_id, self.toolkits, handler)
        if self.is_dispatcher(tool_id):
            return dispatcher_tool(tool_id, self._dispatch)
        if (tool := self.snapshot.tools.get(tool_id)) and not can_offer(tool) and self._may_run(tool):
            return tool  # It is not denied, and its server may understand the schema.
        return super().resolve(tool_id)

    def is_dispatcher(self, name: str) -> bool:
        return name in DISPATCHER_NAMES and name == self.dispatcher_name and not self.policy.rebinds

    def _search(self, events: Sequence[Event], k: int | None = None) -> Search:
        return Search(events, self.snapshot, k or self.selector.k, self.keep, self.scope, self._scored)

    def _dispatch(self, /, **arguments: Any) -> Any:
        call = dispatched_call(self.dispatcher_name, arguments)
        return View(self.selector, self.context, self._where).resolve(call.name).run(call.arguments)

    def _is_taken(self, name: str) -> bool:
        return name in self._taken or name in self.snapshot.tools

    @cached_property
    def _by_namespace(self) -> dict[str | None, list[Tool]]:
        if isinstance(self.keep, Among):
            return self.snapshot.holding(self.keep.ids).by_namespace(self.scope)
        return self.snapshot.by_namespace(self.scope)

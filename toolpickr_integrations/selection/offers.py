"""Which tools a model call is offered. This knows no provider: see `delivery` for how they get there."""

from collections.abc import Iterable, Sequence
from itertools import islice, takewhile

from ..messages.conversation import Event, dialogue, turn_ends
from ..ranking.fusion import WINNER_LEAST
from ..ranking.request.followups import Lead, agrees
from ..ranking.request.names import MAX_NAMED
from ..ranking.request.parts import steps
from ..tools.tool import Tool
from .search import found_ids
from .view import View

_REPLAYED_TURNS = 32  # A list that is rebuilt by replay starts afresh this often, which bounds the work.
_UNANSWERED_MESSAGES = 3
_TOOLS_FOR_A_STEP = 2


class Offers:
    """The ids of the allowed catalog tools that a conversation should have. It keeps no state.

    Args:
        pinned: Ids or patterns to offer on every call, besides the selector's `always`.
        answers_searches: Whether a call of `search_tools` would be answered.
    """

    def __init__(self, view: View, pinned: Iterable[str] = (), answers_searches: bool = True) -> None:
        self.view = view
        self.policy = view.policy
        self.pinned = self._allowed([*view.selector.always, *view.snapshot.matching(pinned)])
        self._answers_searches = answers_searches

    @property
    def has_search(self) -> bool:
        wanted = self.policy.search_tool
        return self._answers_searches and (self.view.whole is None if wanted is None else wanted)

    def for_turn(self, events: Sequence[Event], *, foresee: bool = True) -> list[str]:
        """The tools in play for the latest user message, and for what has happened since.

        Args:
            foresee: False leaves out what only the ranking suggests.
        """
        end = max(turn_ends(events), default=0)
        return self.extended(self._opening(events, end, foresee), events[end:])

    def for_conversation(self, events: Sequence[Event]) -> list[str]:
        """Each turn's tools after those of the turns before, so that a list that is rebound only grows."""
        ends = turn_ends(events) or [0]
        last = len(ends) - 1
        first = last - last % _REPLAYED_TURNS if self.policy.sticky else last
        ids: list[str] = []
        for end, next_end in zip(ends[first:], [*ends[first + 1 :], None], strict=True):
            fresh = self._opening(events[:end] if next_end else events, end, True)
            grown = self._allowed([*ids, *fresh])
            ids = self.extended(
                grown if len(grown) - len(self.pinned) <= self.policy.max_sticky else fresh,
                events[end:next_end],
            )
        return ids

    def extended(self, ids: Sequence[str], later: Sequence[Event]) -> list[str]:
        """`ids`, then the tools that were named, found or called in `later`, in the order they came up."""
        used = [tool_id for event in later for tool_id in self._raised_by(event) if tool_id not in ids]
        newest = self._allowed(reversed(used), self.policy.max_appended)
        return [*ids, *(tool_id for tool_id in dict.fromkeys(used) if tool_id in newest)]

    def found(self, event: Event) -> list[str]:
        """The hits, if the event is a result of the search tool."""
        return found_ids(event.text) if event.kind == "result" and event.tool == self.view.search_name else []

    def _opening(self, events: Sequence[Event], end: int, foresee: bool) -> list[str]:
        """The tools for the user message that ends at `end`."""
        if (whole := self.view.whole) is not None:
            return self._allowed([*self.pinned, *(tool.id for tool in whole)])
        earlier = events[:end]
        called = (e.tool for e in reversed(earlier) if e.kind == "call" and e.tool not in self.pinned)
        found = (tool_id for event in reversed(earlier) for tool_id in self.found(event))
        return self._allowed(
            [
                *self._with_prerequisites(self.pinned),
                *(self._ranked(events, end) if foresee else ()),
                *self._with_prerequisites([*self._named(earlier), *self._planned(earlier)]),
                *self._allowed(called, self.policy.max_called),
                *self._with_prerequisites(self._allowed(found, self.policy.max_found)),
            ]
        )

    def _ranked(self, events: Sequence[Event], end: int) -> list[str]:
        """The picks for the user message, and for any just before it that have had no answer."""
        said = dialogue(events[:end])
        unanswered = len(list(takewhile(lambda event: event.kind == "user", reversed(said))))
        waiting = min(unanswered, _UNANSWERED_MESSAGES) if self.policy.sticky else 1
        conversations = [*(said[:-back] for back in range(waiting - 1, 0, -1)), events]
        return self._with_prerequisites(key for each in conversations for key in self.view.select(each).ids)

    def _named(self, earlier: Sequence[Event]) -> list[str]:
        """What the last two turns, the latest todo list and the system prompt name, newest first."""
        start = max(max(turn_ends(earlier)[:-1], default=0) - 1, 0)
        recent = [event for event in earlier[start:] if event.kind in ("user", "assistant", "note")]
        todos = [event for event in earlier if event.kind == "todos"][-1:]
        system = [event for event in earlier if event.kind == "system"]
        texts = (event.text for event in (*reversed(recent), *todos, *system))
        return self._allowed((tool.id for text in texts for tool in self.view.mentioned(text)), MAX_NAMED)

    def _planned(self, earlier: Sequence[Event]) -> list[str]:
        """If the user agrees to what the assistant just proposed, the best tools for each of its steps."""
        said = dialogue(earlier)
        if len(said) < 2 or said[-2].kind != "assistant":
            return []
        between = list(takewhile(lambda event: event.kind != "user", reversed(said[:-1])))[::-1]
        if not agrees(said[-1].text, Lead.of(between)):
            return []
        return [
            match.tool.id
            for step in steps(said[-2].text)
            for match in self.view.select([Event("user", step)], _TOOLS_FOR_A_STEP)
            if match.score >= WINNER_LEAST
        ]

    def _raised_by(self, event: Event) -> list[str]:
        """Other results name nothing, or a web page could draw in any tool."""
        if event.kind == "call":
            return [event.tool]
        if event.kind in ("assistant", "note", "todos", "system"):
            return self._with_prerequisites(tool.id for tool in self.view.mentioned(event.text))
        return self._with_prerequisites(self.found(event))

    def _with_prerequisites(self, ids: Iterable[str]) -> list[str]:
        tools = self.tools(ids)
        return [tool.id for tool in (*tools, *self.view.needed_by(tools))]

    def _allowed(self, ids: Iterable[str], limit: int | None = None) -> list[str]:
        return list(islice(filter(self.view.get, dict.fromkeys(ids)), limit))

    def tools(self, ids: Iterable[str]) -> list[Tool]:
        """The allowed tools among `ids`, each once."""
        return [tool for tool_id in dict.fromkeys(ids) if (tool := self.view.get(tool_id))]

"""The binding policy: which tools one model call gets. It depends on the messages alone."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import islice

from ..errors import ConfigurationError
from ..messages.conversation import Event, turn_ends
from ..tool import Tool
from .result import Selection
from .search import SEARCH_TOOL, found_ids

_STICKY_TURNS = 32


@dataclass(frozen=True, kw_only=True)
class BindingPolicy:
    """What is bound besides the top k.

    Attributes:
        search_tool: Offer `search_tools`, so that the model can ask for more when the first pick misses.
        search_cards: `search_tools` answers with cards, not just ids and the start of descriptions.
        sticky: Keep each turn's tools and append the next turn's, which keeps the provider's prompt cache.
        strict: Raise when the embedder or reranker fails, instead of warning and selecting without it.
        max_called: Tools called in earlier turns that stay bound, newest first.
        max_found: Tools that `search_tools` found in earlier turns that stay bound, newest first.
        max_prerequisites: Prerequisites bound on top of k.
        max_sticky: A sticky list that would grow past this starts afresh.
        max_appended: Search hits and calls appended within one turn. Past it, the oldest go.
        called_penalty: Taken off the score of tools called in earlier turns, which are bound anyway.
        namespace_bonus: Added to the score of tools in a namespace that an earlier turn called into.
        result_weight: How much the latest tool result counts beside the request, where 1 is as much as a
            clause. Above zero, the list changes within a turn, which loses the prompt cache.
    """

    search_tool: bool = False
    search_cards: bool = False
    sticky: bool = False
    strict: bool = False
    max_called: int = 8
    max_found: int = 10
    max_prerequisites: int = 10
    max_sticky: int = 30
    max_appended: int = 50
    called_penalty: float = 0.2
    namespace_bonus: float = 0.05
    result_weight: float = 0.0

    def __post_init__(self) -> None:
        for option in fields(self):
            value = getattr(self, option.name)
            if option.type is int:
                check_count(option.name, value, least=0)
            elif option.type is float:
                if not isinstance(value, (int, float)) or not 0 <= value < math.inf:
                    raise ConfigurationError(f"{option.name} must be a number, at least 0, not {value!r}.")
            elif not isinstance(value, bool):
                raise ConfigurationError(f"{option.name} must be True or False, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise ConfigurationError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value.__index__())


def bound_tools(
    events: Sequence[Event],
    policy: BindingPolicy,
    fixed: Sequence[str],
    tool_choice: object,
    select: Callable[[Sequence[Event]], Selection],
    find: Callable[[str], Tool | None],
) -> list[Tool]:
    """The tools for the model call that follows `events`.

    Args:
        fixed: Ids that are bound on every call.
        select: Ranks for a conversation's latest user message.
        find: The tool with an id, if it exists and is allowed.
    """

    def available(ids: Iterable[str], limit: int | None = None) -> list[str]:
        return list(islice((i for i in dict.fromkeys(ids) if find(i)), limit))

    def opening(earlier: Sequence[Event], selection: Selection) -> list[str]:
        called = (e.tool for e in reversed(earlier) if e.kind == "call" and e.tool not in fixed)
        found = (tool_id for event in reversed(earlier) for tool_id in _hits(event))
        return [
            *fixed,
            *selection.ids,
            *(tool.id for tool in selection.prerequisites),
            *available(called, policy.max_called),
            *available(found, policy.max_found),
        ]

    def appended(later: Sequence[Event], bound: list[str]) -> list[str]:
        used = [i for event in later for i in ([event.tool] if event.kind == "call" else _hits(event))]
        new = dict.fromkeys(available(tool_id for tool_id in used if tool_id not in bound))
        recent = available((tool_id for tool_id in reversed(used) if tool_id in new), policy.max_appended)
        return [tool_id for tool_id in new if tool_id in recent]

    ends = turn_ends(events) or [0]
    # A sticky list is rebuilt by replaying each turn, so that nothing has to be remembered. It starts
    # afresh at fixed turns, which bounds the work in a long conversation.
    replayed = ends[(len(ends) - 1) // _STICKY_TURNS * _STICKY_TURNS if policy.sticky else -1 :]
    bound: list[str] = []
    for end, next_end in zip(replayed, [*replayed[1:], None], strict=True):
        fresh = available(opening(events[:end], select(events[:end] if next_end else events)))
        kept = available([*bound, *fresh])
        bound = kept if len(kept) <= policy.max_sticky else fresh
        bound += appended(events[end:next_end], bound)
    return [tool for tool_id in available([*bound, *chosen_names(tool_choice)]) if (tool := find(tool_id))]


def _hits(event: Event) -> list[str]:
    return found_ids(event.text) if event.kind == "result" and event.tool == SEARCH_TOOL else []


def chosen_names(tool_choice: object) -> list[str]:
    """The tools that a `tool_choice` names, in any provider's layout."""
    if isinstance(tool_choice, str):
        return [] if tool_choice in {"auto", "any", "none", "required"} else [tool_choice]
    if isinstance(tool_choice, (list, tuple)):
        return [name for item in tool_choice for name in chosen_names(item)]
    if isinstance(tool_choice, Mapping):
        return chosen_names([value for key, value in tool_choice.items() if key not in {"type", "mode"}])
    return []

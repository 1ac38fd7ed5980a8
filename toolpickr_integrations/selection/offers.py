"""Which tools a model call is offered. This knows no provider: see `delivery` for how they get there."""

from collections.abc import Collection, Iterable, Sequence

from ..messages.conversation import Event, turn_ends
from ..ranking.request.names import MAX_NAMED
from .picks import Picks
from .search import found_ids
from .view import View
from .worth import worthwhile


def offer(
    view: View,
    events: Sequence[Event],
    picks: Sequence[Picks],
    in_play: Sequence[str] = (),
    sent: Collection[str] = (),
) -> list[str]:
    """The ids of the allowed tools that the conversation should have, in the order they came up.

    Args:
        in_play: Those of the last request, which are kept as far as there is room.
        sent: Those whose definitions the conversation keeps in any case.
    """
    settled: list[str] = []
    start = picks[0].end
    for at in picks:
        earlier, ids = events[: at.end], extended(view, settled, events[start : at.end])
        if not earlier or earlier[-1].kind == "user":
            fresh = _for_message(view, earlier, at)
            grown = view.allowed([*ids, *fresh])
            ids = grown if _room(view, grown) >= 0 else fresh
        elif _room(view, ids) <= 0:
            continue
        foreseen = worthwhile(view, earlier, at.chances, {*ids, *in_play, *sent})
        settled, start = view.allowed([*ids, *_with_prerequisites(view, foreseen)]), at.end
    ids = extended(view, settled, events[start:])
    newest = [tool_id for tool_id in reversed(in_play) if tool_id not in ids][: max(_room(view, ids), 0)]
    return view.allowed([*(tool_id for tool_id in in_play if tool_id in ids or tool_id in newest), *ids])


def extended(view: View, ids: Sequence[str], later: Sequence[Event]) -> list[str]:
    """`ids`, then the tools that were named, found or called in `later`, in the order they came up."""
    used = [tool_id for event in later for tool_id in _raised_by(view, event) if tool_id not in ids]
    newest = view.allowed(reversed(used), view.policy.max_appended)
    return [*ids, *(tool_id for tool_id in dict.fromkeys(used) if tool_id in newest)]


def hits_in(view: View, event: Event) -> list[str]:
    """The ids that were found, if the event is a result of the search tool."""
    return found_ids(event.text) if event.kind == "result" and event.tool == view.search_name else []


def _for_message(view: View, earlier: Sequence[Event], picks: Picks) -> list[str]:
    """The tools for the user message that `earlier` ends in."""
    if view.whole is not None:
        return view.allowed([*view.pinned, *(tool.id for tool in view.whole)])
    called = (e.tool for e in reversed(earlier) if e.kind == "call" and e.tool not in view.pinned)
    found = (tool_id for event in reversed(earlier) for tool_id in hits_in(view, event))
    return view.allowed(
        [
            *_with_prerequisites(view, view.pinned),
            *_with_prerequisites(view, picks.ranked),
            *_with_prerequisites(view, [*_named(view, earlier), *picks.planned]),
            *view.allowed(called, view.policy.max_called),
            *_with_prerequisites(view, view.allowed(found, view.policy.max_found)),
        ]
    )


def _named(view: View, earlier: Sequence[Event]) -> list[str]:
    """What the last two turns, the latest todo list and the system prompt name, newest first."""
    start = max(max(turn_ends(earlier)[:-1], default=0) - 1, 0)
    recent = [event for event in earlier[start:] if event.kind in ("user", "assistant", "note")]
    todos = [event for event in earlier if event.kind == "todos"][-1:]
    system = [event for event in earlier if event.kind == "system"]
    texts = (event.text for event in (*reversed(recent), *todos, *system))
    return view.allowed((tool.id for text in texts for tool in view.mentioned(text)), MAX_NAMED)


def _raised_by(view: View, event: Event) -> list[str]:
    """The tools that an event calls, names or finds. Other results name none, or a web page could."""
    if event.kind == "call":
        return [event.tool]
    if event.kind in ("assistant", "note", "todos", "system"):
        return _with_prerequisites(view, (tool.id for tool in view.mentioned(event.text)))
    return _with_prerequisites(view, hits_in(view, event))


def _with_prerequisites(view: View, ids: Iterable[str]) -> list[str]:
    tools = view.get_all(ids)
    return [tool.id for tool in (*tools, *view.needed_by(tools))]


def _room(view: View, ids: Sequence[str]) -> int:
    """How many more tools `max_sticky` admits. Pinned tools do not count."""
    return view.policy.max_sticky - len(set(ids).difference(view.pinned))

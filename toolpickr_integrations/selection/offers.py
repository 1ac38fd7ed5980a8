"""Which tools a model call is offered. This knows no provider: see `delivery` for how they get there."""

from collections.abc import Collection, Mapping, Sequence

from ..messages.conversation import Event, turn_ends
from ..ranking.request.names import MAX_NAMED
from .picks import Picks
from .reasons import Offers, Why, because, first_reasons
from .search import found_ids
from .view import View
from .worth import worthwhile


def offer(
    view: View,
    events: Sequence[Event],
    picks: Sequence[Picks],
    in_play: Mapping[str, Why] = {},
    sent: Collection[str] = (),
) -> Offers:
    """The allowed tools that the conversation should have, each with what first brought it up.

    Args:
        in_play: Those of the last request, which are kept as far as there is room.
        sent: Those whose definitions the conversation keeps in any case.
    """
    settled: Offers = {}
    start = picks[0].end
    for at in picks:
        earlier, held = events[: at.end], extended(view, settled, events[start : at.end])
        if not earlier or earlier[-1].kind == "user":
            fresh = _for_message(view, earlier, at)
            grown = _allowed(view, held, fresh)
            held = grown if _room(view, grown) >= 0 else fresh
        elif _room(view, held) <= 0:
            continue
        foreseen = worthwhile(view, earlier, at.chances, {*held, *in_play, *sent})
        settled, start = _allowed(view, held, _with_prerequisites(view, foreseen)), at.end
    held = extended(view, settled, events[start:])
    newest = [key for key in reversed(list(in_play)) if key not in held][: max(_room(view, held), 0)]
    return _allowed(view, {key: why for key, why in in_play.items() if key in held or key in newest}, held)


def extended(view: View, held: Offers, later: Sequence[Event]) -> Offers:
    """`held`, then the tools that were named, found or called in `later`, in the order they came up."""
    raised = [_raised_by(view, event) for event in later]
    used = [tool_id for each in raised for tool_id in each if tool_id not in held]
    newest = view.allowed(reversed(used), view.policy.max_appended)
    return held | {key: why for key, why in first_reasons(*raised).items() if key in newest}


def hits_in(view: View, event: Event) -> list[str]:
    """The ids that were found, if the event is a result of the search tool."""
    return found_ids(event.text) if event.kind == "result" and event.tool == view.search_name else []


def _for_message(view: View, earlier: Sequence[Event], picks: Picks) -> Offers:
    """The tools for the user message that `earlier` ends in."""
    pinned = because("pinned", view.pinned)
    if view.whole is not None:
        return _allowed(view, pinned, because("whole", (tool.id for tool in view.whole)))
    calls = (e.tool for e in reversed(earlier) if e.kind == "call" and e.tool not in view.pinned)
    hits = (tool_id for event in reversed(earlier) for tool_id in hits_in(view, event))
    called = because("called", view.allowed(calls, view.policy.max_called))
    found = because("searched", view.allowed(hits, view.policy.max_found))
    # A name also ranks its tool first, and then the name is the reason.
    named = {
        key: picks.ranked.get(key, Why("named"))._replace(reason="named") for key in _named(view, earlier)
    }
    in_order = _allowed(
        view,
        _with_prerequisites(view, pinned),
        _with_prerequisites(view, picks.ranked),
        _with_prerequisites(view, first_reasons(named, picks.planned)),
        called,
        _with_prerequisites(view, found),
    )
    own = first_reasons(pinned, named, picks.ranked, picks.planned, found, called)
    return {key: own.get(key, why) for key, why in in_order.items()}


def _named(view: View, earlier: Sequence[Event]) -> list[str]:
    """What the last two turns, the latest todo list and the system prompt name, newest first."""
    start = max(max(turn_ends(earlier)[:-1], default=0) - 1, 0)
    recent = [event for event in earlier[start:] if event.kind in ("user", "assistant", "note")]
    todos = [event for event in earlier if event.kind == "todos"][-1:]
    system = [event for event in earlier if event.kind == "system"]
    texts = (event.text for event in (*reversed(recent), *todos, *system))
    return view.allowed((tool.id for text in texts for tool in view.mentioned(text)), MAX_NAMED)


def _raised_by(view: View, event: Event) -> Offers:
    """The tools that an event calls, names or finds. Other results name none, or a web page could."""
    if event.kind == "call":
        return because("called", [event.tool])
    if event.kind in ("assistant", "note", "todos", "system"):
        return _with_prerequisites(view, because("named", (tool.id for tool in view.mentioned(event.text))))
    return _with_prerequisites(view, because("searched", hits_in(view, event)))


def _with_prerequisites(view: View, offers: Mapping[str, Why]) -> Offers:
    needed = view.needed_by(view.get_all(offers))
    return _allowed(view, offers, because("prerequisite", (tool.id for tool in needed)))


def _allowed(view: View, *parts: Mapping[str, Why]) -> Offers:
    return {key: why for key, why in first_reasons(*parts).items() if view.get(key)}


def _room(view: View, ids: Collection[str]) -> int:
    """How many more tools `max_sticky` admits. Pinned tools do not count."""
    return view.policy.max_sticky - len(set(ids).difference(view.pinned))

"""What the ranking suggests for each turn of a conversation."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from ..messages.conversation import Event, dialogue, turn_ends
from ..ranking.foresight.chances import Chance
from ..ranking.request.followups import Lead, agrees
from ..ranking.request.parts import steps
from ..ranking.weights import DEFAULT_WEIGHTS
from .reasons import Offers, Why, first_reasons
from .view import View

_REPLAYED_TURNS = 32  # A list that is rebuilt by replay starts afresh this often, which bounds the work.
_UNANSWERED_MESSAGES = 3  # Enough for a request between two lines of a harness's own.
_SURE_MATCHES = 3  # With no k, the best matches that are offered whatever their chance and size.
_LEAST_CHANCE = 0.01  # With k, a less likely tool does not take the place of a match.
_TOOLS_FOR_A_STEP = 2  # The best, and its nearest rival.


class Picks(NamedTuple):
    """What the ranking says at one moment: after a user message, or after results within its turn.

    Attributes:
        end: The position of that moment among the events.
        ranked: The tools for the user message, best first.
        planned: For the steps of a plan that the message agrees to.
        chances: With no k, the likeliest tools to be needed next.
    """

    end: int
    ranked: Mapping[str, Why] = {}
    planned: Mapping[str, Why] = {}
    chances: Sequence[Chance] = ()


def pick(
    view: View, events: Sequence[Event], *, every_turn: bool, foresee: bool = True, under_way: bool = False
) -> list[Picks]:
    """The picks of the latest turn, or of each turn whose tools a rebuilt list keeps.

    Args:
        foresee: False ranks only for a plan, as the conversation has enough tools.
        under_way: The picks for the latest user message have been sent.
    """
    ends = turn_ends(events) or [0]
    last = len(ends) - 1
    first = last - last % _REPLAYED_TURNS if every_turn and view.policy.sticky else last
    if view.whole is not None:
        return [Picks(end) for end in ends[first:]]
    stops = [*(end - 1 for end in ends[first + 1 :]), len(events)]
    by_chance = foresee and view.selector._k is None
    # For each turn, by its user message's end, the moments at which tools are foreseen.
    turns = {
        end: ([end, *_doublings(events, end, stop)] if every_turn else [stop]) if by_chance else []
        for end, stop in zip(ends[first:], stops, strict=True)
    }
    if len(turns) > 1:
        view.selector._ranker.fetch_ahead(
            events[:at] for end, moments in turns.items() for at in moments or [end]
        )
    picks: dict[int, Picks] = {}
    for end, moments in turns.items():
        picks[end] = Picks(end)
        if not (by_chance and under_way):
            said = dialogue(events[:end])
            # With k, only `result_weight` lets what followed the latest message count.
            known = events if end == ends[-1] and view.policy.result_weight else events[:end]
            picks[end] = Picks(end, _ranked(view, said, known) if foresee else {}, _planned(view, said))
        for at in moments:
            picks[at] = picks.get(at, Picks(at))._replace(chances=view.foresee(events[:at]))
    return list(picks.values())


def _doublings(events: Sequence[Event], start: int, stop: int) -> list[int]:
    """The ends of a turn's first, second, fourth and so on round of results.

    A list is rebuilt by going through all its moments again, and loses the cache whenever it grows.
    """
    rounds = [
        at + 1
        for at in range(start, stop)
        if events[at].kind == "result" and (at + 1 == stop or events[at + 1].kind != "result")
    ]
    return [end for number, end in enumerate(rounds, 1) if number.bit_count() == 1]


def _ranked(view: View, said: Sequence[Event], known: Sequence[Event]) -> Offers:
    """The best tools for the last user message, and for any just before it that have had no answer."""
    unanswered = len(list(takewhile(lambda event: event.kind == "user", reversed(said))))
    waiting = min(unanswered, _UNANSWERED_MESSAGES) if view.policy.sticky else 1
    k, has_reranker = view.selector._k, view.selector._ranker.reranker is not None
    count = k or (view.selector.k if has_reranker else _SURE_MATCHES)

    def best(events: Sequence[Event]) -> Offers:
        return {match.tool.id: Why("ranked", match.score) for match in view.select(events, count)}

    earlier = [best(said[:-back]) for back in range(waiting - 1, 0, -1)]
    matches = best(said)
    if k and len(matches) <= k and not has_reranker and any(event.kind == "call" for event in known):
        likeliest = {
            each.tool.id: Why("foreseen", each.score, each.chance)
            for each in view.foresee(known)
            if each.chance >= _LEAST_CHANCE
        }
        reasons = likeliest | matches
        matches = {key: reasons[key] for key in list(dict.fromkeys([*[*matches][:1], *reasons]))[:k]}
    return first_reasons(*earlier, matches)


def _planned(view: View, said: Sequence[Event]) -> Offers:
    """If the user agrees to what the assistant just proposed, the best tools for each of its steps."""
    if len(said) < 2 or said[-2].kind != "assistant":
        return {}
    between = list(takewhile(lambda event: event.kind != "user", reversed(said[:-1])))[::-1]
    if not agrees(said[-1].text, Lead.of(between)):
        return {}
    return {
        match.tool.id: Why("planned", match.score)
        for step in steps(said[-2].text)
        for match in view.select([Event("user", step)], _TOOLS_FOR_A_STEP)
        if match.score >= DEFAULT_WEIGHTS.clear_match
    }

"""What the ranking suggests for each turn of a conversation."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from ..messages.conversation import Event, dialogue, turn_ends
from ..ranking.request.followups import Lead, agrees
from ..ranking.request.parts import steps
from ..ranking.weights import DEFAULT_WEIGHTS
from .view import View

_REPLAYED_TURNS = 32  # A list that is rebuilt by replay starts afresh this often, which bounds the work.
_UNANSWERED_MESSAGES = 3  # Enough for a request between two lines of a harness's own.
_TOOLS_FOR_A_STEP = 2  # The best, and its nearest rival.


class Picks(NamedTuple):
    """The ranking's ids for one user message, best first.

    Attributes:
        end: The position just after that message.
        planned: For the steps of a plan that the message agrees to.
    """

    end: int
    ranked: list[str]
    planned: list[str]


def pick(view: View, events: Sequence[Event], *, every_turn: bool, foresee: bool = True) -> list[Picks]:
    """The picks of the latest turn, or of each turn whose tools a rebuilt list keeps.

    Args:
        foresee: False ranks only for a plan, as the conversation has enough tools.
    """
    ends = turn_ends(events) or [0]
    last = len(ends) - 1
    first = last - last % _REPLAYED_TURNS if every_turn and view.policy.sticky else last
    if view.whole is not None:
        return [Picks(end, [], []) for end in ends[first:]]
    picks = []
    for end in ends[first:]:
        said = dialogue(events[:end])
        # The latest turn is ranked with what followed it, for `result_weight`.
        ranked = _ranked(view, said, events if end == ends[-1] else said) if foresee else []
        picks.append(Picks(end, ranked, _planned(view, said)))
    return picks


def _ranked(view: View, said: Sequence[Event], conversation: Sequence[Event]) -> list[str]:
    """The best tools for the last user message, and for any just before it that have had no answer."""
    unanswered = len(list(takewhile(lambda event: event.kind == "user", reversed(said))))
    waiting = min(unanswered, _UNANSWERED_MESSAGES) if view.policy.sticky else 1
    requests = [*(said[:-back] for back in range(waiting - 1, 0, -1)), conversation]
    return [tool_id for request in requests for tool_id in view.select(request).ids]


def _planned(view: View, said: Sequence[Event]) -> list[str]:
    """If the user agrees to what the assistant just proposed, the best tools for each of its steps."""
    if len(said) < 2 or said[-2].kind != "assistant":
        return []
    between = list(takewhile(lambda event: event.kind != "user", reversed(said[:-1])))[::-1]
    if not agrees(said[-1].text, Lead.of(between)):
        return []
    return [
        match.tool.id
        for step in steps(said[-2].text)
        for match in view.select([Event("user", step)], _TOOLS_FOR_A_STEP)
        if match.score >= DEFAULT_WEIGHTS.clear_match
    ]

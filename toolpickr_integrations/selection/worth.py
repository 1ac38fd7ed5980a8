"""Which of the foreseen tools are worth their size."""

from collections.abc import Collection, Sequence

from ..messages.conversation import Event
from ..ranking.foresight.chances import Chance
from ..ranking.foresight.traits import traits
from .reasons import Offers, Why
from .view import View

# A search is a model call: seconds, and the history once more. In tokens of definitions, it is taken to cost
# the first number, and the second for each token of the history. Both were chosen on the recorded runs, for
# the fewest searches at about the bill of searching alone.
SEARCH_TOKENS = 8_000
SEARCH_TOKENS_PER_TOKEN = 14.0
_LONGEST_HISTORY = 4_000  # Tokens. Past that, more would be offered and hardly a search saved.
MAX_FROM_RESULTS = 3  # Tools in one model call that are offered only for what a tool's result says.


def worthwhile(
    view: View, events: Sequence[Event], chances: Sequence[Chance], held: Collection[str]
) -> Offers:
    """The tools whose chance of saving a search outweighs their tokens, as far as the budget goes.

    The less is left of it, the likelier a tool must be, so that later requests still find room.

    Args:
        held: The ids of the tools that the conversation has already.
    """
    if not chances:
        return {}
    policy, counted = view.policy, view.get_all(key for key in held if key not in view.pinned)
    tokens, count = sum(traits(tool).tokens for tool in counted), len(counted)
    history = min(sum(len(event.text) for event in events) / 4, _LONGEST_HISTORY)
    search = SEARCH_TOKENS + SEARCH_TOKENS_PER_TOKEN * history
    chosen, prompted = {}, 0
    for tool, chance, score, unprompted in chances:
        if tool.id in held:
            continue
        size = traits(tool).tokens
        if tokens + size > policy.token_budget or count >= policy.max_sticky:
            continue
        worth = search * (1 - max(tokens / policy.token_budget, count / policy.max_sticky) ** 2)
        is_prompted = unprompted * worth < size
        if chance * worth >= size and (not is_prompted or prompted < MAX_FROM_RESULTS):
            chosen[tool.id] = Why("foreseen", score, chance)
            tokens, count, prompted = tokens + size, count + 1, prompted + is_prompted
    return chosen

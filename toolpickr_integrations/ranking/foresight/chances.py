"""From evidence to chances: a softmax over the allowed tools and "no new tool", with fitted weights."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...tools.tool import Tool
from ..fusion import best_first
from ..protocols import Mask
from .situation import Situation

WEIGHTS = Path(__file__).with_name("weights.json")  # Written by training/foresight.
LIKELIEST = 80  # Tools that are listed. The others' chances are too small to pay for any definition.
_TIES = 1_000  # Among so many equals, none has a chance that could pay.
_SCORE_TO_LOGIT = 10  # The options are on the scale of scores, whose softmax has a temperature of 0.1.
# The chances are worked out with all features, and without those whose names hold these words.
_LEFT_OUT = ((), ("result",), ("learned",), ("result", "learned"))
_USUAL_BONUS = 0.05  # The default of `namespace_bonus`, at which the fitted weights hold.


class Chance(NamedTuple):
    """How likely a tool is to be the next that is called for the first time.

    Attributes:
        score: Its score for the latest request.
        unprompted: The chance that it would have if no tool's result were read.
    """

    tool: Tool
    chance: float
    score: float
    unprompted: float


@dataclass(frozen=True, kw_only=True)
class Foresight:
    """The model. See `BindingPolicy` for the three options, which are factors on it."""

    called_penalty: float
    namespace_bonus: float
    result_weight: float
    weights: Mapping[str, Mapping[str, float]] = field(
        default_factory=lambda: json.loads(WEIGHTS.read_bytes())
    )

    def chances(self, situation: Situation, eligible: Mask) -> list[Chance]:
        """The likeliest allowed tools, in order."""
        evidence, called, allowed = situation.evidence, situation.called, situation.allowed
        names = list(evidence.tools)
        features = np.array(list(evidence.tools.values()), np.float32)
        weights = np.array(
            [[self._weight(name) * _counts(name, parts) for parts in _LEFT_OUT] for name in names], np.float32
        )
        rows = np.einsum("fw,ft->wt", weights, features)  # Unlike `@`, it starts no threads.
        logits = rows[0]
        rows[:, called] -= _SCORE_TO_LOGIT * self.called_penalty
        ordered = filter(allowed, best_first(logits, eligible))
        best = list(islice(ordered, LIKELIEST))
        # Tools that tie with the last one count too. Else, with no evidence, the first ids would seem likely.
        tied = islice(takewhile(lambda column: logits[column] == logits[best[-1]], ordered), _TIES)
        new = [column for column in (*best, *tied) if column not in called]
        rest = [
            sum(
                self.weights["rest"][name] * value
                for name, value in evidence.rest.items()
                if _counts(name, parts)
            )
            for parts in _LEFT_OUT
        ]
        totals = np.logaddexp(np.logaddexp.reduce(rows[:, new], axis=1, initial=-np.inf), rest)
        with_all, unprompted, unlearned, with_neither = np.exp(np.minimum(rows[:, best] - totals[:, None], 0))
        # Learned runs may lower a chance only as far as the request is like theirs, or new jobs would suffer.
        strange = 1 - situation.familiarity
        chances = np.maximum(with_all, strange * unlearned).tolist()
        without = np.maximum(unprompted, strange * with_neither).tolist()
        found = map(
            Chance, filter(None, map(allowed, best)), chances, situation.scores[best].tolist(), without
        )
        return sorted(found, key=lambda each: -each.chance)

    def _weight(self, name: str) -> float:
        weight = self.weights["tools"][name]
        if name == "result":
            return weight + _SCORE_TO_LOGIT * self.result_weight
        if name in ("toolkit in use", "toolkit just called"):
            return weight * self.namespace_bonus / _USUAL_BONUS
        return weight


def _counts(name: str, left_out: tuple[str, ...]) -> bool:
    return not any(word in name for word in left_out)

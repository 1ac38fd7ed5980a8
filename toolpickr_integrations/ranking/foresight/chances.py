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
            [[self._weight(name), self._weight(name) * ("result" not in name)] for name in names], np.float32
        )
        logits, unprompted = np.einsum("fw,ft->wt", weights, features)  # Unlike `@`, it starts no threads.
        logits[called] -= _SCORE_TO_LOGIT * self.called_penalty
        ordered = filter(allowed, best_first(logits, eligible))
        best = list(islice(ordered, LIKELIEST))
        # Tools that tie with the last one count too. Else, with no evidence, the first ids would seem likely.
        tied = islice(takewhile(lambda column: logits[column] == logits[best[-1]], ordered), _TIES)
        rest = sum(self.weights["rest"][name] * value for name, value in evidence.rest.items())
        new = [column for column in (*best, *tied) if column not in called]
        chances, without = (
            np.exp(np.minimum(row[best] - np.logaddexp.reduce(row[new], initial=rest), 0)).tolist()
            for row in (logits, unprompted)
        )
        return list(
            map(Chance, filter(None, map(allowed, best)), chances, situation.scores[best].tolist(), without)
        )

    def _weight(self, name: str) -> float:
        weight = self.weights["tools"][name]
        if name == "result":
            return weight + _SCORE_TO_LOGIT * self.result_weight
        if name in ("toolkit in use", "toolkit just called"):
            return weight * self.namespace_bonus / _USUAL_BONUS
        return weight

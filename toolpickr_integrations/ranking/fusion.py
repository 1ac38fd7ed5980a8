"""The third stage: one score per tool from the rows of all scored texts.

A softmax turns a row into the chance that each tool is the one it asks for, and the rows' chances are added.
So every intent's winner gets a slot, and a part that matches nothing well, such as a greeting or pasted
prose, counts for little.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .protocols import Mask, Scores
from .scorers.kernels import best_rows
from .scoring import Row
from .weights import Weights


@dataclass(frozen=True)
class Fused:
    """`total` has each tool's score. `offsets` has what was added to each row before they were combined."""

    rows: Sequence[Row]
    total: Scores
    offsets: Scores

    @property
    def query(self) -> str:
        """The text that weighed most, for a reranker or a navigator to read."""
        heaviest = sorted(self.rows, key=lambda row: -row.part.weight)
        texts = {row.source: row.part.text for row in reversed(heaviest)}
        return (
            " ".join(texts[source] for source in ("history", None) if source in texts)
            or heaviest[0].part.text
        )

    def signals(self, column: int) -> dict[str, float]:
        """What the tool's best row gave it, and as `parts` what the weighing of the rows changed."""
        row = self.rows[int(np.argmax([row.total[column] for row in self.rows] + self.offsets))]
        own = {row.source: row.total} if row.source else row.signals
        signals = {name: float(scores[column]) for name, scores in own.items()}
        if len(self.rows) > 1:
            signals["parts"] = float(self.total[column] - row.total[column])
        return signals


def fuse(rows: Sequence[Row], weights: Weights) -> Fused:
    """Combine one or more rows."""
    if len(rows) == 1:
        return Fused(rows, rows[0].total, np.zeros(1, dtype=np.float32))
    scores, temperature = np.array([row.total for row in rows]), weights.temperature
    best = _log_sum_exp(scores, temperature, axis=1)
    levels = np.logaddexp(best / temperature, weights.no_tool_score / temperature)
    offsets = temperature * (np.log([row.part.weight for row in rows]) - weights.levelling * levels)
    shifted = scores + offsets[:, None].astype(np.float32)
    # Without this, near-duplicates of one clause's winner could crowd out another clause's.
    is_clear = scores.max(axis=1) > weights.clear_match
    shifted[np.arange(len(rows)), scores.argmax(axis=1)] += weights.winner_bonus * is_clear
    total = _log_sum_exp(shifted, temperature, axis=0)
    # The winner keeps its raw score, so that scores stay comparable between requests.
    winner = int(total.argmax())
    total += scores[shifted[:, winner].argmax(), winner] - total[winner]
    return Fused(rows, total, offsets)


def best_first(total: Scores, eligible: Mask) -> Iterator[int]:
    """Columns by falling score, then in their own order. Sorts only as far as the caller reads."""
    columns = np.flatnonzero(eligible)
    scores = total if len(columns) == len(total) else total[columns]
    done, wanted = 0, 32
    while done < len(scores):
        best = best_rows(scores, wanted)
        yield from columns[best[np.argsort(-scores[best], kind="stable")][done:]].tolist()
        done, wanted = len(best), wanted * 16


def _log_sum_exp(scores: Scores, temperature: float, axis: int) -> Scores:
    """A smooth maximum along `axis`. The lower the temperature, the closer it is to the true one."""
    top = scores.max(axis=axis, keepdims=True)
    spread = np.exp((scores - top) / np.float32(temperature)).sum(axis=axis)
    return np.asarray(top.squeeze(axis) + np.float32(temperature) * np.log(spread), dtype=np.float32)

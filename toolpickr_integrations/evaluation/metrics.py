"""The measures of one ranking, and the interval of a difference between two retrievers."""

import math
from collections.abc import Collection, Sequence

import numpy as np

RESAMPLES = 2000  # Each end of a 95% interval then rests on 50 resamples.


def score_ranking(ranking: Sequence[str], relevant: Collection[str], k: int) -> dict[str, float]:
    """Recall, nDCG, reciprocal rank and completeness of the first `k`. `relevant` must not be empty."""
    ranks = [rank for rank, tool_id in enumerate(ranking[:k], 1) if tool_id in relevant]
    ideal = range(1, min(len(relevant), k) + 1)
    return {
        "recall": len(ranks) / len(relevant),
        "ndcg": _gain(ranks) / _gain(ideal),
        "mrr": 1 / ranks[0] if ranks else 0.0,
        "complete": float(len(ranks) == len(relevant)),
    }


def _gain(ranks: Sequence[int]) -> float:
    return sum(1 / math.log2(rank + 1) for rank in ranks)


def paired_interval(
    ours: Sequence[float], baseline: Sequence[float], seed: int
) -> tuple[float, float, float]:
    """The mean difference, case by case, and its 95% percentile bootstrap interval."""
    differences = np.subtract(ours, baseline)
    # Differences take few distinct values, so drawing how often each occurs is the same as drawing
    # cases. It is far quicker, and does not depend on the order of the cases.
    values, counts = np.unique(differences, return_counts=True)
    size, generator = len(differences), np.random.default_rng(seed)
    means = [generator.multinomial(size, counts / size) @ values / size for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(counts @ values / size), float(low), float(high)

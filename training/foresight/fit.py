"""Fitting the softmax by maximum likelihood."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import Bounds, minimize

from training.foresight.samples import Sample

Weights = dict[str, dict[str, float]]
# Evidence for a tool may count for nothing, but never against it. Only these may take either sign.
_EITHER_WAY = ("searches", "reads", "removes", "needs an id")
# The recorded agents seldom announce a step, and few of their prompts or results point to a tool. Others' do,
# so these weights get lower bounds, chosen and not fitted. Recorded runs lose next to nothing by them.
_LEAST = {
    "assistant's words": 4.0,
    "toolkit of the assistant's words": 2.0,
    "system prompt": 0.5,
    "toolkit of the system prompt": 0.5,
    "earlier requests": 0.3,
    "result": 0.3,
    "ids in a result": 0.3,
    # Only one set has large toolkits. Without it, a free weight would rule their tools out.
    "size of the toolkit": -0.5,
}
_RIDGE = 1e-3  # Draws each weight towards zero, so that none serves one set alone.


def fit(sets: Mapping[str, Sequence[Sample]], shares: Mapping[str, float], fixed: Weights) -> Weights:
    """The weights of the features that `fixed` lacks. Each set counts as its share, or as 1."""
    samples = [sample for own in sets.values() for sample in own]
    weights = np.concatenate(
        [_scaled([s.weight for s in own], shares.get(name, 1)) for name, own in sets.items()]
    )
    weights /= weights.sum()
    widest = max(samples, key=lambda sample: len(sample.tools))
    names = [*(("tools", name) for name in widest.tools), *(("rest", name) for name in widest.rest)]
    rows = np.concatenate([_rows(sample, names) for sample in samples])
    targets = np.concatenate([[*sample.targets, max(1 - sample.targets.sum(), 0)] for sample in samples])
    sizes = np.array([len(sample.targets) + 1 for sample in samples])
    starts, by_row = np.cumsum(sizes) - sizes, np.repeat(weights, sizes)
    free = np.array([name not in fixed[kind] for kind, name in names])
    offsets = rows @ np.array([fixed[kind].get(name, 0) for kind, name in names], np.float32)
    offsets += np.log(np.concatenate([[*sample.counts, 1] for sample in samples]))
    rows, by_row = np.ascontiguousarray(rows[:, free]), by_row.astype(np.float32)
    wanted = (targets * by_row).astype(np.float32)

    def loss(found: np.ndarray) -> tuple[float, np.ndarray]:
        logits = offsets + rows @ found.astype(np.float32)
        odds = np.exp(logits.astype(np.float64))
        totals = np.add.reduceat(odds, starts)
        chances = (odds / np.repeat(totals, sizes)).astype(np.float32)
        value = (
            weights @ np.log(totals) - np.sum(wanted * logits, dtype=np.float64) + _RIDGE / 2 * found @ found
        )
        return float(value), (chances * by_row - wanted) @ rows + _RIDGE * found

    least = np.array(
        [
            -np.inf if kind == "rest" or name.startswith(_EITHER_WAY) else _LEAST.get(name, 0)
            for kind, name in names
        ]
    )
    found = minimize(
        loss, np.zeros(free.sum()), jac=True, bounds=Bounds(least[free]), options={"ftol": 1e-5, "maxcor": 40}
    ).x
    fitted = {kind: dict(own) for kind, own in fixed.items()}
    for (kind, name), value in zip(
        (name for name, is_free in zip(names, free, strict=True) if is_free), found, strict=True
    ):
        fitted[kind][name] = round(float(value), 2)
    return fitted


def _scaled(weights: Sequence[float], total: float) -> np.ndarray:
    return np.array(weights, np.float32) * np.float32(total / sum(weights))


def _rows(sample: Sample, names: Sequence[tuple[str, str]]) -> np.ndarray:
    """A row for each tool, and a last one for "no new tool"."""
    rows = np.zeros((len(sample.targets) + 1, len(names)), np.float32)
    for column, (kind, name) in enumerate(names):
        if kind == "tools":
            rows[:-1, column] = sample.tools.get(name, 0)
        else:
            rows[-1, column] = sample.rest.get(name, 0)
    return rows

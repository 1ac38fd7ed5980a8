"""Dividing vectors into a few groups of similar size, with no randomness."""

import numpy as np
from numpy.typing import NDArray

from ...models.base import Vectors, normalise
from ..protocols import Rows
from ..scorers.kernels import inner_products

_ROUNDS = 4  # Of power iteration, and of k-means.
_SMALLEST_SHARE = 0.1  # Of the rows, the least that a split must take from the largest group.


def clusters(vectors: Vectors, most: int, size: int) -> list[Rows]:
    """Up to `most` groups of rows, largest first, of at most about `size` rows if there are enough groups.

    The largest group is always well short of the whole, so dividing again and again ends quickly.
    """
    parts = [np.arange(len(vectors))]
    while len(parts) < most and (len(parts) == 1 or len(parts[0]) > size):
        rows = parts.pop(0)
        side = _halves(vectors[rows])
        parts = _largest_first([*parts, rows[side], rows[~side]])
    # An early cut can go through a topic, so rows may move to any group's centre afterwards.
    settled = _k_means(vectors, parts)
    return settled if len(settled[0]) <= min(2 * len(parts[0]), _largest_allowed(len(vectors))) else parts


def _halves(vectors: Vectors) -> NDArray[np.bool_]:
    """Cut across the direction in which the rows differ most."""
    centred = vectors - vectors.mean(axis=0)
    along = inner_products(centred[[np.square(centred).sum(axis=1).argmax()]], centred)[0]
    for _ in range(_ROUNDS):
        direction = np.einsum("i,ij->j", along / (np.abs(along).max() or 1), centred)
        along = inner_products(direction[None], centred)[0]
    side: NDArray[np.bool_] = along > 0
    if 0 < side.sum() < len(side):
        side = np.isin(
            np.arange(len(side)), _k_means(vectors, [np.flatnonzero(side), np.flatnonzero(~side)])[0]
        )
    if max(side.sum(), (~side).sum()) > _largest_allowed(len(side)):  # Equal rows, or a few outliers.
        side = np.zeros(len(side), dtype=np.bool_)
        side[np.argsort(along, kind="stable")[: len(side) // 2]] = True
    return side


def _k_means(vectors: Vectors, parts: list[Rows]) -> list[Rows]:
    for _ in range(_ROUNDS):
        centres = normalise(np.array([vectors[rows].mean(axis=0) for rows in parts]))
        nearest = inner_products(centres, vectors).argmax(axis=0)
        parts = [np.flatnonzero(nearest == centre) for centre in np.unique(nearest)]
    return _largest_first(parts)


def _largest_allowed(count: int) -> float:
    return count * (1 - _SMALLEST_SHARE)


def _largest_first(parts: list[Rows]) -> list[Rows]:
    return sorted(parts, key=lambda rows: (-len(rows), rows[0]))

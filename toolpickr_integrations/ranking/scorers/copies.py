"""Telling when a tool's example describes another tool. Examples are its author's claim, not real usage."""

from collections.abc import Sequence

import numpy as np

from ...models.base import Vectors
from ...tools.tool import Tool
from ..protocols import Mask, Scores
from ..text.documents import name_text, summary_text
from ..text.words import terms
from ..weights import Weights
from .dense import DenseIndex
from .kernels import best_rows, inner_products

_RIVALS = 30  # The best tools for a text, with which examples are compared.
_FEW = 3  # So few examples cannot reach many requests, so only plain copies among them are ignored.


class Copies:
    """Compares examples with the best tools for one text only.

    A copy of a worse tool gains no good place, and all pairs would take too long in a large catalog.
    """

    def __init__(self, tools: Sequence[Tool], dense: DenseIndex | None, weights: Weights) -> None:
        self._tools, self._dense, self._weights = tools, dense, weights
        self._known: dict[int, tuple[frozenset[str], frozenset[str]]] = {}

    def among(
        self,
        owners: list[int],
        words: Sequence[list[str]],
        vectors: Vectors | None,
        sharers: Sequence[list[int]],
        scores: Scores,
    ) -> Mask:
        """For each example, whether it is a copy.

        Args:
            owners: The column of each example's tool.
            sharers: The columns of all tools that have the same text as a request.
            scores: Each tool's, for the text.
        """
        weights, rivals = self._weights, best_rows(scores, _RIVALS)
        rivals = rivals[np.argsort(-scores[rivals], kind="stable")[:_RIVALS]]  # Ties may be many.
        texts = {text for rival in rivals.tolist() for text in self._texts(rival)}
        many = np.array([len(self._tools[owner].examples) > _FEW for owner in owners])
        copied = np.zeros(len(owners), dtype=bool)
        for n, (owner, example) in enumerate(zip(owners, map(frozenset, words), strict=True)):
            own = len(example & frozenset.union(*self._texts(owner)))
            size = (
                min if many[n] else max
            )  # With `min`, a part of a text counts too, and so does a padded one.
            copied[n] = any(
                shared >= weights.copied_words * size(len(example), len(text))
                for text in texts
                if (shared := len(example & text)) > own + 1
            )
        if self._dense and vectors is not None:
            matrix, scaled = self._dense.matrix, self._dense.scaled
            fit = scaled(inner_products(vectors, matrix[rivals]))
            better = fit >= scaled((vectors * matrix[owners]).sum(axis=1))[:, None] + weights.copied_lead
            same = np.array([[rival in columns for rival in rivals.tolist()] for columns in sharers])
            copied |= many & (better & (same | (fit >= weights.copied_meaning))).any(axis=1)
        return copied

    def _texts(self, column: int) -> tuple[frozenset[str], frozenset[str]]:
        if column not in self._known:
            tool = self._tools[column]
            self._known[column] = frozenset(terms(name_text(tool))), frozenset(terms(summary_text(tool)))
        return self._known[column]

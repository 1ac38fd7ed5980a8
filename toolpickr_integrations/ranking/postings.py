"""BM25 for one field of all documents, compiled so that a query costs only its own terms."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from rank_bm25 import BM25Okapi

from .scoring import Scores

K1 = 1.2
B = 0.75


def idf(matching: float, total: int) -> float:
    """Always positive. rank-bm25's own is zero for a word in half of the tools of a small catalog."""
    return math.log(1 + (total - matching + 0.5) / (matching + 0.5))


class Statistics(BM25Okapi):  # type: ignore[misc]
    def _calc_idf(self, nd: dict[str, int]) -> None:
        by_count = {count: idf(count, self.corpus_size) for count in set(nd.values())}
        self.idf = dict(zip(nd, map(by_count.get, nd.values()), strict=True))


class Postings:
    """Each term's score in each document that has it. rank-bm25 would loop over all documents.

    Args:
        weight: A factor on every score.
        coverage: Score the reverse of BM25: the share of the document's terms, by IDF, that the query has.
    """

    def __init__(self, documents: Sequence[Sequence[str]], weight: float = 1, coverage: bool = False) -> None:
        stats = Statistics(documents, k1=K1, b=B)
        self.terms: dict[str, int] = dict(zip(stats.idf, range(len(stats.idf)), strict=True))
        counts = np.fromiter(chain.from_iterable(map(dict.values, stats.doc_freqs)), np.float32)
        columns = np.fromiter(map(self.terms.get, chain.from_iterable(stats.doc_freqs)), np.int32)
        rows = np.repeat(np.arange(len(documents)), list(map(len, stats.doc_freqs)))
        rarity = np.fromiter(stats.idf.values(), np.float64)[columns]
        if coverage:
            scores = weight * rarity / np.bincount(rows, rarity)[rows]
        else:
            lengths = np.array(stats.doc_len)[rows] / (stats.avgdl or 1)
            scores = weight * rarity * counts * (K1 + 1) / (counts + K1 * (1 - B + B * lengths))
        order = np.argsort(columns)
        self._rows, self._scores = rows[order], scores[order].astype(np.float32)
        self._starts = np.searchsorted(columns[order], np.arange(len(self.terms) + 1))

    def add_scores(self, query: Iterable[str], total: Scores, weight: float = 1) -> None:
        for term in query:
            if (column := self.terms.get(term)) is not None:
                span = slice(self._starts[column], self._starts[column + 1])
                total[self._rows[span]] += self._scores[span] if weight == 1 else weight * self._scores[span]

"""BM25 for one field of all documents, compiled so that a query costs only its own terms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rank_bm25 import BM25Okapi

from ..protocols import Rows, Scores

# BM25's textbook values. PostgreSQL stores keyword weights that are made with them.
K1 = 1.2  # How soon repeating a term stops adding to the score.
B = 0.75  # How much a long document is marked down.

Numbers = NDArray[np.int32]


def idf(matching: Any, total: int) -> Any:
    """How rare a term is. Unlike rank-bm25's IDF, it stays positive for a term in half of the tools."""
    return np.log1p((total - matching + 0.5) / (matching + 0.5))


def damping(length: Any, usual_length: float) -> Any:
    """How often a term must occur in a document this long to score half of the most."""
    return K1 * (1 - B + B * np.asarray(length) / (usual_length or 1))


class Statistics(BM25Okapi):  # type: ignore[misc]
    """rank-bm25's word counts. `matching` is the number of documents that have each term."""

    def _calc_idf(self, nd: dict[str, int]) -> None:
        self.matching = nd


@dataclass(frozen=True)
class Counts:
    """How often each term is in each document that has it.

    The entries of the term numbered n are `starts[n]:starts[n + 1]` of `rows` and `counts`.
    """

    terms: Mapping[str, int]
    starts: Rows
    rows: Numbers
    counts: Numbers
    lengths: Numbers

    @classmethod
    def of(cls, documents: Sequence[Sequence[str]]) -> "Counts":
        tally = Tally(NO_COUNTS, np.full(len(documents), -1))
        tally.add(range(len(documents)), documents)
        return tally.counts()


NO_COUNTS = Counts({}, np.zeros(1, np.intp), *(np.zeros(0, np.int32) for _ in range(3)))


class Tally:
    """Makes the next `Counts` from earlier ones, reading only the new documents.

    Args:
        sources: Each document's row in `earlier`, or -1 if it is still to be added.
    """

    def __init__(self, earlier: Counts, sources: Rows) -> None:
        kept = np.flatnonzero(sources >= 0)
        moved = np.full(len(earlier.lengths), -1, dtype=np.int32)
        moved[sources[kept]] = kept
        numbers = np.repeat(np.arange(len(earlier.terms), dtype=np.int32), np.diff(earlier.starts))
        rows = moved[earlier.rows]
        live = slice(None) if len(kept) == len(moved) else rows >= 0
        self._entries = [(numbers[live], rows[live], earlier.counts[live])]
        self._terms = dict(earlier.terms)
        self._lengths = np.zeros(len(sources), dtype=np.int32)
        self._lengths[kept] = earlier.lengths[sources[kept]]

    def add(self, rows: Sequence[int], documents: Sequence[Sequence[str]]) -> None:
        stats, terms = Statistics(documents), self._terms
        for term in stats.matching:
            terms.setdefault(term, len(terms))
        self._lengths[rows] = stats.doc_len
        self._entries.append(
            (
                np.fromiter(map(terms.get, chain.from_iterable(stats.doc_freqs)), np.int32),
                np.repeat(np.array(rows, dtype=np.int32), list(map(len, stats.doc_freqs))),
                np.fromiter(chain.from_iterable(map(dict.values, stats.doc_freqs)), np.int32),
            )
        )

    def counts(self) -> Counts:
        numbers, rows, counts = map(np.concatenate, zip(*self._entries, strict=True))
        # The stable sort is linear when the earlier entries, which are in order, are most of them.
        order = np.argsort(numbers, kind="stable" if len(self._entries[0][0]) else None)
        starts = np.searchsorted(numbers[order], np.arange(len(self._terms) + 1, dtype=np.int32))
        return Counts(self._terms, starts, rows[order], counts[order], self._lengths)


class Corpus(NamedTuple):
    """One field of a whole catalog, of which only some documents are at hand."""

    size: int
    length: int
    matching: Callable[[str], int]


class Postings:
    """Each term's score in each document that has it. rank-bm25 would loop over all documents.

    Args:
        weight: A factor on every score.
        coverage: Score the reverse of BM25: the share of the document's terms, by IDF, that the query has.
        corpus: Where rarity and the usual length come from. The default is these documents.
    """

    def __init__(
        self, counts: Counts, weight: float = 1, coverage: bool = False, corpus: Corpus | None = None
    ) -> None:
        self._terms, self._rows, self._corpus = counts.terms, counts.rows, corpus
        self._starts = counts.starts.data  # Gives plain ints, which slice faster than numpy's.
        matching = entries = np.diff(counts.starts)
        size, length = len(counts.lengths), int(counts.lengths.sum())
        if corpus:
            matching = np.maximum(np.fromiter(map(corpus.matching, counts.terms), np.intp), entries)
            size, length = max(corpus.size, size), corpus.length
        if coverage:
            rarity = np.repeat(idf(matching, size), entries)
            scores = weight * rarity / np.bincount(counts.rows, rarity)[counts.rows]
        else:
            times = counts.counts.astype(np.float32)
            scores = times / (times + damping(counts.lengths, length / size).astype(np.float32)[counts.rows])
            scores *= np.repeat((weight * (K1 + 1) * idf(matching, size)).astype(np.float32), entries)
        self._scores = scores.astype(np.float32, copy=False)

    def __contains__(self, term: str) -> bool:
        if (number := self._terms.get(term)) is not None and self._starts[number] < self._starts[number + 1]:
            return True
        return bool(self._corpus and self._corpus.matching(term))

    def terms(self) -> Iterable[str]:
        return filter(self.__contains__, self._terms)

    def add_scores(self, query: Iterable[str], total: Scores, weight: float = 1) -> None:
        starts = self._starts
        spans = [slice(starts[n], starts[n + 1]) for n in map(self._terms.get, query) if n is not None]
        if spans:
            scores = np.concatenate([self._scores[span] for span in spans])
            rows = np.concatenate([self._rows[span] for span in spans], dtype=np.intp)
            np.add.at(total, rows, scores if weight == 1 else scores * np.float32(weight))

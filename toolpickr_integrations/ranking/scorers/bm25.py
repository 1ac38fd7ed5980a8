"""BM25 over a tool's words."""

import functools
from collections.abc import Sequence
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...tools.tool import Tool
from ..protocols import Scores
from ..text.documents import FIELD_COUNT, ToolTerms
from ..text.words import terms
from ..weights import DEFAULT_WEIGHTS, Weights
from .changes import Changes
from .postings import NO_COUNTS, Corpus, Counts, Postings, Tally, idf
from .stored_counts import stored_counts
from .tool_list import ToolList

_SHORTEST_TYPO = 5  # Letters. A shorter word is one edit away from too many others.
_SMALL_CATALOG = 100  # With fewer tools, scores are raised to what this many would give.
_BATCH = 200  # Tools whose terms are in memory at once. More would set off full garbage collections.
_TURNOVER = 1_000  # Tools that may be read, beyond twice the catalog, before the count starts afresh.


class BM25Index:
    """BM25 over a tool's words, plus how much of the name and summary the request covers.

    Args:
        counts: For each of `ToolTerms.fields`.
        corpus: The same fields in the whole catalog, if these tools are only some of it.
    """

    def __init__(self, counts: Sequence[Counts], weights: Weights, corpus: Sequence[Corpus] = ()) -> None:
        self._weights = weights
        self._size = len(counts[0].lengths)
        # Among few tools no word can be rare, though sharing one with the request means just as much.
        total = max(corpus[0].size if corpus else 0, self._size)
        boost = float(np.clip(idf(1, _SMALL_CATALOG) / idf(1, total), 1, 3))
        coverage = [(1.0, True), (weights.summary_coverage, True)]
        plain = [(boost * weight, False) for weight in (weights.all_words, weights.parameter_words)]
        self._names, self._summaries, self._full, self._parameters = (
            Postings(counts[field], *kind, corpus[field] if corpus else None)
            for field, kind in enumerate(coverage + plain)
        )
        self._by_initial: dict[str, list[str]] | None = None

    def __call__(self, texts: Sequence[str]) -> Scores:
        scores = np.zeros((len(texts), self._size), dtype=np.float32)
        written = list(map(terms, texts))
        unknown = (word for word in set(chain.from_iterable(written)) if word not in self._full)
        corrections = {word: near for word in unknown if (near := self._nearest(word))}
        for sequence, row in zip(written, scores, strict=True):
            words = dict.fromkeys(sequence)
            corrected = dict.fromkeys(
                corrections[w] for w in words if w in corrections and corrections[w] not in words
            )
            for field in (self._names, self._summaries, self._full, self._parameters):
                field.add_scores(words, row)
                if corrected:
                    field.add_scores(corrected, row, self._weights.typo)
                if field is self._names:  # Cubed, as a whole name means far more than most of one.
                    row *= self._weights.name_coverage * row * row
        return scores

    def _nearest(self, word: str) -> str | None:
        """A known term that is one edit away and has the same initial, since few mistype that."""
        if len(word) < _SHORTEST_TYPO or not word.isalpha():
            return None
        from rapidfuzz import distance, process

        if self._by_initial is None:
            known = sorted({*self._names.terms(), *self._summaries.terms()})
            self._by_initial = {initial: list(group) for initial, group in groupby(known, itemgetter(0))}
        alike = self._by_initial.get(word[0], [])
        found = process.extractOne(word, alike, scorer=distance.OSA.distance, score_cutoff=1)
        return found[0] if found else None


class BM25Scorer:
    """Scores by keywords. After a change, it counts the words of the changed tools alone."""

    name = "bm25"

    def __init__(self, weights: Weights = DEFAULT_WEIGHTS, cache_dir: Path | None = None) -> None:
        self.weight = weights.bm25
        self._weights = weights
        self._cache_dir = cache_dir
        self._last = _Counted()

    def index(self, tools: Sequence[Tool]) -> BM25Index:
        if shortlist := ToolList.of(tools).shortlist:
            columns = zip(*(own.fields() for own in shortlist.terms), strict=True)
            return BM25Index(list(map(Counts.of, columns)), self._weights, shortlist.corpus)
        # The terms of removed tools keep their numbers, so after much turnover the count starts afresh.
        last = self._last if self._last.read <= 2 * len(tools) + _TURNOVER else _Counted()
        changes = Changes.between(last.tools, tools)
        count = functools.partial(_count, tools, last.counts, changes)
        is_start = not self._last.read
        counts = stored_counts(tools, self._cache_dir, count) if is_start and self._cache_dir else count()
        self._last = _Counted(tools, counts, last.read + len(changes.new))
        return BM25Index(counts, self._weights)


def _count(tools: Sequence[Tool], earlier: Sequence[Counts], changes: Changes) -> list[Counts]:
    tallies = [Tally(counts, changes.sources) for counts in earlier]
    for start in range(0, len(changes.new), _BATCH):
        rows = changes.new[start : start + _BATCH]
        fields = zip(*(ToolTerms.of(tools[row]).fields() for row in rows), strict=True)
        for tally, documents in zip(tallies, fields, strict=True):
            tally.add(rows, documents)
    return [tallies.pop(0).counts() for _ in range(FIELD_COUNT)]  # Each is freed once it is used.


class _Counted(NamedTuple):
    """The last tools and their counts. `read` is how many tools were read since counting began."""

    tools: Sequence[Tool] = ()
    counts: Sequence[Counts] = (NO_COUNTS,) * FIELD_COUNT
    read: int = 0

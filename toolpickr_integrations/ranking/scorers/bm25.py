"""BM25 over a tool's words."""

from collections.abc import Sequence
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ...tools.tool import Tool
from ..protocols import Scores
from ..text.documents import name_text, parameter_text, summary_text
from ..text.words import split_identifiers, terms
from .changes import Changes
from .postings import NO_COUNTS, Corpus, Counts, Postings, Tally, idf

FULL_WEIGHT = 0.65
PARAMETER_WEIGHT = 0.2
PAIR_WEIGHT = 0.35
SUMMARY_COVERAGE = 4.5
NAME_COVERAGE = 7.0
TYPO_WEIGHT = 0.7
FIELD_COUNT = 5
ALL_WORDS = 2  # The position of that one among `ToolTerms.fields`.
_SHORTEST_TYPO = 5
_SMALL_CATALOG = 100
_BATCH = 1_000


class ToolTerms(NamedTuple):
    """A tool's terms. `title` has those of the namespace and the name."""

    name: list[str]
    title: list[str]
    summary: list[str]
    parameters: list[str]

    @classmethod
    def of(cls, tool: Tool) -> "ToolTerms":
        texts = split_identifiers(tool.name), name_text(tool), summary_text(tool), parameter_text(tool)
        return cls(*map(terms, texts))

    @property
    def brief(self) -> list[str]:
        return self.title * 2 + self.summary

    def fields(self) -> tuple[list[str], ...]:
        """The documents that are scored: name, summary, everything, parameters and pairs of words."""
        pairs = word_pairs(self.title) + word_pairs(self.summary)
        return self.name, self.summary, self.brief + self.parameters, self.parameters, pairs


class BM25Index:
    """BM25 over words and pairs of words, plus how much of the name and summary the request covers.

    Args:
        counts: For each of `ToolTerms.fields`.
        corpus: The same fields in the whole catalog, if these tools are only some of it.
    """

    def __init__(self, counts: Sequence[Counts], corpus: Sequence[Corpus] = ()) -> None:
        self._size = len(counts[0].lengths)
        # Among few tools no word can be rare, though sharing one with the request means just as much.
        total = max(corpus[0].size if corpus else 0, self._size)
        boost = float(np.clip(idf(1, _SMALL_CATALOG) / idf(1, total), 1, 3))
        coverage = [(1.0, True), (SUMMARY_COVERAGE, True)]
        plain = [(boost * weight, False) for weight in (FULL_WEIGHT, PARAMETER_WEIGHT, PAIR_WEIGHT)]
        self._names, self._summaries, self._full, self._parameters, self._pairs = (
            Postings(counts[field], *kind, corpus[field] if corpus else None)
            for field, kind in enumerate(coverage + plain)
        )
        self._by_initial: dict[str, list[str]] | None = None

    def __call__(self, texts: Sequence[str]) -> Scores:
        scores = np.zeros((len(texts), self._size), dtype=np.float32)
        written = list(map(terms, texts))
        unknown = (word for word in set(chain.from_iterable(written)) if word not in self._full)
        meant = {word: near for word in unknown if (near := self._nearest(word))}
        for sequence, row in zip(written, scores, strict=True):
            words = dict.fromkeys(sequence)
            corrected = dict.fromkeys(meant[w] for w in words if w in meant and meant[w] not in words)
            for field in (self._names, self._summaries, self._full, self._parameters):
                field.add_scores(words, row)
                if corrected:
                    field.add_scores(corrected, row, TYPO_WEIGHT)
                if field is self._names:  # Cubed, as a whole name means far more than most of one.
                    row *= NAME_COVERAGE * row * row
            self._pairs.add_scores(dict.fromkeys(word_pairs(sequence)), row)
        return scores

    def _nearest(self, word: str) -> str | None:
        """The known term that is one slip of the fingers away. Few mistype the initial."""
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
    """Reads only the tools that changed. The scores, which depend on all tools, are arrays made anew."""

    name = "bm25"
    weight = 0.02

    def __init__(self) -> None:
        self._last = _Counted()

    def index(self, tools: Sequence[Tool]) -> BM25Index:
        # The terms of removed tools keep their numbers, so after much turnover the count starts afresh.
        last = self._last if self._last.read <= 2 * len(tools) + _BATCH else _Counted()
        changes = Changes.between(last.tools, tools)
        tallies = [Tally(counts, changes.sources) for counts in last.counts]
        for start in range(0, len(changes.new), _BATCH):
            rows = changes.new[start : start + _BATCH]
            fields = zip(*(ToolTerms.of(tools[row]).fields() for row in rows), strict=True)
            for tally, documents in zip(tallies, fields, strict=True):
                tally.add(rows, documents)
        counts = [tallies.pop(0).counts() for _ in range(FIELD_COUNT)]  # Each is freed once it is used.
        self._last = _Counted(tools, counts, last.read + len(changes.new))
        return BM25Index(counts)


class _Counted(NamedTuple):
    tools: Sequence[Tool] = ()
    counts: Sequence[Counts] = (NO_COUNTS,) * FIELD_COUNT
    read: int = 0


def word_pairs(words: Sequence[str]) -> list[str]:
    return list(map(" ".join, pairwise(words)))

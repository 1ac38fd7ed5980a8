"""BM25 over a tool's words."""

import functools
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..tool import Tool
from .documents import name_text, parameter_text, summary_text
from .postings import Postings, idf
from .scoring import Scores, ScoreTexts
from .words import split_identifiers, terms

FULL_WEIGHT = 0.65
PARAMETER_WEIGHT = 0.2
PAIR_WEIGHT = 0.35
SUMMARY_COVERAGE = 4.5
NAME_COVERAGE = 7.0
TYPO_WEIGHT = 0.7
_SHORTEST_TYPO = 5
_SMALL_CATALOG = 100


class Fields(NamedTuple):
    """A tool's terms. `brief` has the namespace and name twice, then the summary."""

    tool: Tool
    name: list[str]
    summary: list[str]
    brief: list[str]
    parameters: list[str]
    pairs: list[str]

    @classmethod
    def of(cls, tool: Tool) -> "Fields":
        name, summary = terms(name_text(tool)), terms(summary_text(tool))
        pairs = list(map(sys.intern, _pairs(name) + _pairs(summary)))
        bare = terms(split_identifiers(tool.name))
        return cls(tool, bare, summary, name * 2 + summary, terms(parameter_text(tool)), pairs)


class BM25Scorer:
    """BM25 over words and pairs of words, plus how much of the name and summary the request covers."""

    name = "bm25"
    weight = 0.02

    def __init__(self) -> None:
        self._known: dict[int, Fields] = {}

    def index(self, tools: Sequence[Tool]) -> ScoreTexts:
        self._known = {id(tool): self._known.get(id(tool)) or Fields.of(tool) for tool in tools}
        fields = self._known.values()
        # Among few tools no word can be rare, though sharing one with the request means just as much.
        boost = float(np.clip(idf(1, _SMALL_CATALOG) / idf(1, len(tools)), 1, 3))
        full = Postings([f.brief + f.parameters for f in fields], boost * FULL_WEIGHT)
        names = Postings([f.name for f in fields], coverage=True)
        summaries = Postings([f.summary for f in fields], SUMMARY_COVERAGE, coverage=True)
        parameters = Postings([f.parameters for f in fields], boost * PARAMETER_WEIGHT)
        pairs = Postings([f.pairs for f in fields], boost * PAIR_WEIGHT)
        spelling = _Spelling(names.terms.keys() | summaries.terms.keys())

        def score(texts: Sequence[str]) -> Scores:
            scores = np.zeros((len(texts), len(tools)), dtype=np.float32)
            for text, row in zip(texts, scores, strict=True):
                written = terms(text)
                words = dict.fromkeys(written)
                corrected = dict.fromkeys(spelling.nearest(word) for word in words if word not in full.terms)
                for field in (names, summaries, full, parameters):
                    field.add_scores(words, row)
                    field.add_scores((word for word in corrected if word not in words), row, TYPO_WEIGHT)
                    if field is names:  # Cubed, as a whole name means far more than most of one.
                        row *= NAME_COVERAGE * row * row
                pairs.add_scores(dict.fromkeys(_pairs(written)), row)
            return scores

        return score


def _pairs(words: Sequence[str]) -> list[str]:
    return list(map(" ".join, pairwise(words)))


class _Spelling:
    def __init__(self, known: Iterable[str]) -> None:
        self._known = known

    @functools.cached_property
    def _by_initial(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for term in sorted(self._known):
            groups[term[0]].append(term)
        return dict(groups)

    def nearest(self, word: str) -> str:
        """The known term that is one slip of the fingers away, or else `word`. Few mistype the initial."""
        if len(word) < _SHORTEST_TYPO or not word.isalpha():
            return word
        from rapidfuzz import distance, process

        known = self._by_initial.get(word[0], [])
        found = process.extractOne(word, known, scorer=distance.OSA.distance, score_cutoff=1)
        return found[0] if found else word

"""BM25 over a tool's words."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
from rank_bm25 import BM25Okapi

from ..tool import Tool
from .documents import name_text, parameter_text, summary_text
from .scoring import Scores, ScoreTexts
from .words import terms

K1 = 1.2
B = 0.75


class Statistics(BM25Okapi):  # type: ignore[misc]
    """rank-bm25's own IDF is zero for a word in half of the tools, which breaks small catalogs."""

    def _calc_idf(self, nd: dict[str, int]) -> None:
        self.idf = {term: math.log(1 + (self.corpus_size - n + 0.5) / (n + 0.5)) for term, n in nd.items()}


class Postings:
    """Each term's BM25 score in each document that has it. rank-bm25 would loop over all documents."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        stats = Statistics(documents, k1=K1, b=B)
        self._columns = {term: column for column, term in enumerate(stats.idf)}
        counts = np.fromiter(chain.from_iterable(map(dict.values, stats.doc_freqs)), np.float32)
        columns = np.fromiter(map(self._columns.get, chain.from_iterable(stats.doc_freqs)), np.int32)
        rows = np.repeat(np.arange(len(documents)), [len(freqs) for freqs in stats.doc_freqs])
        lengths = np.array(stats.doc_len)[rows] / (stats.avgdl or 1)
        idf = np.fromiter(stats.idf.values(), np.float64)[columns]
        scores = idf * counts * (K1 + 1) / (counts + K1 * (1 - B + B * lengths))
        order = np.argsort(columns, kind="stable")
        self._rows, self._scores = rows[order], scores[order].astype(np.float32)
        self._starts = np.searchsorted(columns[order], np.arange(len(self._columns) + 1)).tolist()

    def add_scores(self, query: Sequence[str], total: Scores) -> None:
        for term in query:
            if (column := self._columns.get(term)) is not None:
                span = slice(self._starts[column], self._starts[column + 1])
                total[self._rows[span]] += self._scores[span]


class BM25Scorer:
    """The mean of BM25 with and without parameters, so that a long schema does not drown the name."""

    name = "bm25"

    def __init__(self, weight: float = 0.02) -> None:
        self.weight = weight
        self._known: dict[int, tuple[Tool, list[str], list[str]]] = {}

    def index(self, tools: Sequence[Tool]) -> ScoreTexts:
        self._known = {id(tool): self._known.get(id(tool)) or _fields(tool) for tool in tools}
        _, brief, full = zip(*self._known.values(), strict=True)
        fields = Postings(brief), Postings(full)

        def score(texts: Sequence[str]) -> Scores:
            scores = np.zeros((len(texts), len(tools)), dtype=np.float32)
            for text, row in zip(texts, scores, strict=True):
                query = list(dict.fromkeys(terms(text)))
                for field in fields:
                    field.add_scores(query, row)
            scores /= len(fields)
            return scores

        return score


def _fields(tool: Tool) -> tuple[Tool, list[str], list[str]]:
    brief = terms(name_text(tool)) * 2 + terms(summary_text(tool))
    return tool, brief, brief + terms(parameter_text(tool))

"""TF-IDF cosine over a tool's words: the classic baseline."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ...tools.tool import Tool
from ..protocols import Scores
from ..text.documents import full_text
from ..text.words import terms


class TfidfIndex:
    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._size = len(documents)
        self._frequency = Counter(term for document in documents for term in set(document))
        entries = defaultdict(list)
        for column, document in enumerate(documents):
            for term, weight in self._unit_vector(document).items():
                entries[term].append((column, weight))
        self._postings = {term: [np.array(x) for x in zip(*e, strict=True)] for term, e in entries.items()}

    def __call__(self, texts: Sequence[str]) -> Scores:
        scores = np.zeros((len(texts), self._size), dtype=np.float32)
        for text, row in zip(texts, scores, strict=True):
            for term, weight in self._unit_vector(terms(text)).items():
                if term in self._postings:
                    columns, weights = self._postings[term]
                    row[columns] += weight * weights
        return scores

    def _unit_vector(self, words: Sequence[str]) -> dict[str, float]:
        weights = {
            term: (1 + math.log(count)) * (1 + math.log((1 + self._size) / (1 + self._frequency[term])))
            for term, count in Counter(words).items()
        }
        length = math.hypot(*weights.values())
        return {term: weight / length for term, weight in weights.items()}


class TfidfScorer:
    name = "tfidf"
    weight = 1.0

    def index(self, tools: Sequence[Tool]) -> TfidfIndex:
        return TfidfIndex([terms(full_text(tool)) for tool in tools])

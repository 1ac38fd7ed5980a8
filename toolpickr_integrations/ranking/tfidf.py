"""TF-IDF cosine over a tool's words: the classic baseline."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ..tool import Tool
from .documents import full_text
from .scoring import Scores, ScoreTexts
from .words import terms


class TfidfScorer:
    name = "tfidf"
    weight = 1.0

    def index(self, tools: Sequence[Tool]) -> ScoreTexts:
        documents = [Counter(terms(full_text(tool))) for tool in tools]
        frequency = Counter(term for document in documents for term in document)
        idf = {term: 1 + math.log((1 + len(tools)) / (1 + n)) for term, n in frequency.items()}

        def unit_vector(counts: Counter[str]) -> dict[str, float]:
            weights = {term: (1 + math.log(n)) * idf[term] for term, n in counts.items() if term in idf}
            length = math.hypot(*weights.values())
            return {term: weight / length for term, weight in weights.items()}

        entries = defaultdict(list)
        for column, document in enumerate(documents):
            for term, weight in unit_vector(document).items():
                entries[term].append((column, weight))
        postings = {term: tuple(map(np.array, zip(*pairs, strict=True))) for term, pairs in entries.items()}

        def score(texts: Sequence[str]) -> Scores:
            scores = np.zeros((len(texts), len(tools)), dtype=np.float32)
            for text, row in zip(texts, scores, strict=True):
                for term, weight in unit_vector(Counter(terms(text))).items():
                    columns, weights = postings[term]
                    row[columns] += weight * weights
            return scores

        return score

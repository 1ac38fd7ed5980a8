"""Edit-distance similarity between a request and a tool's name and description."""

from collections.abc import Sequence

import numpy as np

from ..._support.text import keep_ends
from ...tools.tool import Tool
from ..protocols import Scores, ScoreTexts
from ..text.documents import name_text, summary_text
from ..text.words import terms


class FuzzyScorer:
    name = "fuzzy"
    weight = 1.0

    def index(self, tools: Sequence[Tool]) -> ScoreTexts:
        from rapidfuzz import fuzz, process

        documents = [_words(f"{name_text(tool)} {summary_text(tool)}") for tool in tools]

        def score(texts: Sequence[str]) -> Scores:
            ratios = process.cdist(list(map(_words, texts)), documents, scorer=fuzz.token_set_ratio)
            return np.asarray(ratios / 100, dtype=np.float32)

        return score


def _words(text: str) -> str:
    return " ".join(terms(keep_ends(text, 600)))

"""Reranking with a cross-encoder."""

from collections.abc import Sequence

from ..errors import ConfigurationError
from ..models.cross_encoder import DEFAULT_RERANKER, load_cross_encoder
from .protocols import Match, Reranker
from .text.documents import full_text


class CrossEncoderReranker:
    """Adds a little of the model's logit to each score. Replacing the score with it measures worse."""

    def __init__(self, model: str, weight: float = 0.03) -> None:
        self._model = load_cross_encoder(model)
        self._weight = weight

    def rerank(self, query: str, matches: Sequence[Match]) -> Sequence[float]:
        logits = self._model.score(query, [full_text(match.tool) for match in matches])
        return [match.score + self._weight * logit for match, logit in zip(matches, logits, strict=True)]


def load_reranker(spec: object) -> Reranker:
    if isinstance(spec, str):
        return CrossEncoderReranker(spec)
    if not isinstance(spec, Reranker):
        raise ConfigurationError(
            f'A {type(spec).__name__} is not a reranker. Pass "{DEFAULT_RERANKER}", '
            "or an object with a method rerank(query, matches) that returns a score for each match."
        )
    return spec

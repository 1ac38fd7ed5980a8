"""The fourth stage, which is optional: new scores for the best few matches."""

from collections.abc import Sequence

import numpy as np

from ..errors import ConfigurationError, ModelError
from ..models.cross_encoder import DEFAULT_RERANKER, load_cross_encoder
from .degrade import Failures
from .protocols import Match, Reranker
from .text.documents import full_text
from .weights import DEFAULT_WEIGHTS, Weights


def rerank(reranker: Reranker, query: str, matches: list[Match], failures: Failures) -> list[Match]:
    """The matches in the order of their new scores, or as they were if the reranker fails."""
    scores = failures.attempt("rerank", lambda: _new_scores(reranker, query, matches))
    if scores is None:
        return matches
    rescored = [
        Match(match.tool, score, {**match.signals, "rerank": score - match.score})
        for match, score in zip(matches, scores, strict=True)
    ]
    return sorted(rescored, key=lambda match: (-match.score, match.tool.id))


def _new_scores(reranker: Reranker, query: str, matches: list[Match]) -> list[float]:
    try:
        scores = [float(score) for score in reranker.rerank(query, matches)]
        if len(scores) != len(matches) or not np.isfinite(scores).all():
            raise ValueError(f"it must return {len(matches)} finite scores, one for each match")
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"The reranker {type(reranker).__name__} failed: {error}") from error
    return scores


class CrossEncoderReranker:
    """Adds a little of the model's logit to each score. Replacing the score with it measures worse."""

    def __init__(self, model: str, weight: float = DEFAULT_WEIGHTS.cross_encoder) -> None:
        self._model = load_cross_encoder(model)
        self._weight = weight

    def rerank(self, query: str, matches: Sequence[Match]) -> Sequence[float]:
        logits = self._model.score(query, [full_text(match.tool) for match in matches])
        return [match.score + self._weight * logit for match, logit in zip(matches, logits, strict=True)]


def load_reranker(spec: object, weights: Weights = DEFAULT_WEIGHTS) -> Reranker:
    if isinstance(spec, str):
        return CrossEncoderReranker(spec, weights.cross_encoder)
    if not isinstance(spec, Reranker):
        raise ConfigurationError(
            f'A {type(spec).__name__} is not a reranker. Pass "{DEFAULT_RERANKER}", '
            "or an object with a method rerank(query, matches) that returns a score for each match."
        )
    return spec

"""From what a user passes as `scorers=` to the scorers."""

from collections.abc import Callable, Sequence

from ..errors import ConfigurationError
from ..models.encoder import Encoder
from .dense import DenseScorer
from .fuzzy import FuzzyScorer
from .lexical import BM25Scorer
from .scoring import Scorer
from .tfidf import TfidfScorer

_LEXICAL: dict[str, Callable[[], Scorer]] = {"bm25": BM25Scorer, "tfidf": TfidfScorer, "fuzzy": FuzzyScorer}


def load_scorers(specs: Sequence[str | Scorer], encoder: Callable[[], Encoder] | None) -> list[Scorer]:
    """Without an encoder, "dense" is left out."""
    scorers: list[Scorer] = []
    for spec in [specs] if isinstance(specs, str) else specs:
        if spec == "dense":
            scorers += [DenseScorer(encoder())] if encoder else []
        elif isinstance(spec, Scorer):
            scorers.append(spec)
        elif isinstance(spec, str) and spec in _LEXICAL:
            scorers.append(_LEXICAL[spec]())
        else:
            raise ConfigurationError(
                f"{spec!r} is not a scorer. Use dense, {', '.join(_LEXICAL)}, "
                "or an object with a name, a weight and a method index(tools)."
            )
    names = [scorer.name for scorer in scorers]
    if not names or len(set(names)) < len(names):
        raise ConfigurationError(
            f"scorers must hold at least one scorer, each with a name of its own, not {names}. "
            "The dense scorer needs an embedder."
        )
    return scorers

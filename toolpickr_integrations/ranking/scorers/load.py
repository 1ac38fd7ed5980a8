"""From what a user passes as `scorers=` to the scorers."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..._support.checks import check_weight
from ...errors import ConfigurationError
from ...models.encoder import Encoder
from ..protocols import Scorer
from ..weights import Weights
from .bm25 import BM25Scorer
from .dense import DenseScorer
from .fuzzy import FuzzyScorer
from .tfidf import TfidfScorer

_LEXICAL: dict[str, Callable[[Weights, Path | None], Scorer]] = {
    "bm25": BM25Scorer,
    "tfidf": lambda *_: TfidfScorer(),
    "fuzzy": lambda *_: FuzzyScorer(),
}


def load_scorers(
    specs: Sequence[str | Scorer],
    weights: Weights,
    load_encoder: Callable[[], Encoder] | None,
    approximate: bool,
    cache_dir: Path | None,
) -> tuple[list[Scorer], Encoder | None]:
    """The scorers, and the encoder if one of them needs it.

    A scorer with a factor of zero is left out, and so is "dense" without an encoder.
    """
    specs = [specs] if isinstance(specs, str) else specs
    known = [getattr(spec, "name", spec) for spec in specs]
    for key, weight in weights.factors.items():
        if key not in known:
            raise ConfigurationError(f"weights must map the scorers {known} to numbers, but has {key!r}.")
        check_weight(f"weights[{key!r}]", weight)
    scorers: list[Scorer] = []
    encoder = None
    for spec, name in zip(specs, known, strict=True):
        if isinstance(name, str) and weights.factors.get(name) == 0:
            continue
        if spec == "dense":
            encoder = load_encoder() if load_encoder else None
            scorers += [DenseScorer(encoder, approximate, weights)] if encoder else []
        elif isinstance(spec, Scorer):
            scorers.append(spec)
        elif isinstance(spec, str) and spec in _LEXICAL:
            scorers.append(_LEXICAL[spec](weights, cache_dir))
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
    return scorers, encoder

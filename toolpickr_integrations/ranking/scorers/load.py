"""From what a user passes as `scorers=` to the scorers."""

from collections.abc import Callable, Mapping, Sequence

from ..._support.checks import check_weight
from ...errors import ConfigurationError
from ...models.encoder import Encoder
from ..protocols import Scorer
from .bm25 import BM25Scorer
from .dense import DenseScorer
from .fuzzy import FuzzyScorer
from .tfidf import TfidfScorer

_LEXICAL: dict[str, Callable[[], Scorer]] = {"bm25": BM25Scorer, "tfidf": TfidfScorer, "fuzzy": FuzzyScorer}


def load_scorers(
    specs: Sequence[str | Scorer],
    weights: Mapping[str, float],
    encoder: Callable[[], Encoder] | None,
    approximate: bool,
) -> list[Scorer]:
    """Those with a weight of zero are left out, as is "dense" without an encoder."""
    specs = [specs] if isinstance(specs, str) else specs
    known = [getattr(spec, "name", spec) for spec in specs]
    for name, weight in weights.items():
        if name not in known:
            raise ConfigurationError(f"weights must map the scorers {known} to numbers, but has {name!r}.")
        check_weight(f"weights[{name!r}]", weight)
    scorers: list[Scorer] = []
    for spec in specs:
        if isinstance(spec, (str, Scorer)) and weights.get(spec if isinstance(spec, str) else spec.name) == 0:
            continue
        if spec == "dense":
            scorers += [DenseScorer(encoder(), approximate)] if encoder else []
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

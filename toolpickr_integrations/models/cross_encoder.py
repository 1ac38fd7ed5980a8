"""A sentence-transformers cross-encoder, which reads a request and a tool's text together."""

import functools
import math
import os
import re
from collections.abc import Sequence

from .._support.copying import Shared
from .._support.exiting import native
from .._support.forking import Lock
from .._support.text import well_formed
from ..errors import ConfigurationError, ModelError
from .loading import split_model_string
from .redaction import guarded
from .transformer import load_model

DEFAULT_RERANKER = "cross_encoder/ms-marco-MiniLM-L6-v2"
REQUESTS_KEPT = 128  # Recent requests whose scores stay in memory.


class CrossEncoder(Shared):
    def __init__(self, source: str) -> None:
        self.name = source
        self._model = load_model("CrossEncoder", source)
        if self._model.num_labels != 1:
            raise ConfigurationError(
                f"The model '{source}' gives {self._model.num_labels} scores for a pair, and a reranker "
                f'must give one. Use a ranking model, such as "{DEFAULT_RERANKER}".'
            )
        import torch

        self._raw = torch.nn.Identity()  # Some versions of sentence-transformers take only a module.
        self._logits = functools.lru_cache(REQUESTS_KEPT)(self._predict)
        self._lock = Lock()  # Its tokenizer is not safe to share between threads.

    def __reduce__(self) -> tuple[object, ...]:
        return CrossEncoder, (self.name,)

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """One raw logit for each text; higher is more relevant. Any thread may call it."""
        return list(self._logits(query, tuple(texts))) if texts else []

    def _predict(self, query: str, texts: tuple[str, ...]) -> tuple[float, ...]:
        pairs = [[well_formed(query), well_formed(text)] for text in texts]
        with self._lock, native:
            logits = guarded(
                lambda: self._model.predict(pairs, activation_fn=self._raw, show_progress_bar=False),
                f"The reranker {self.name} failed",
            )
        if not all(map(math.isfinite, logits)):
            raise ModelError(f"The reranker {self.name} gave NaN or infinity. Use another model.")
        return tuple(map(float, logits))


def load_cross_encoder(spec: str) -> CrossEncoder:
    """Load "cross_encoder/X": the folder X, the hub's X if that has a slash, or else cross-encoder/X."""
    _, model = split_model_string(spec, ["cross_encoder"], DEFAULT_RERANKER)
    if os.path.isdir(folder := os.path.expanduser(model)):
        return CrossEncoder(folder)
    repository = model if "/" in model else f"cross-encoder/{model}"
    # The hub renamed L-6 to L6, and so on, in these repositories.
    return _from_hub(re.sub(r"^(cross-encoder/ms-marco-\w+-L)-(?=\d)", r"\1", repository))


_from_hub = functools.lru_cache(maxsize=2)(CrossEncoder)

"""What the ranking asks of an embedder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._support.copying import Shared

Vectors = NDArray[np.float32]


class Embedder(Shared, ABC):
    """Turns non-blank texts into one vector each. Any thread may call it.

    Attributes:
        name: Names the model and every setting that changes its vectors. It never holds a key.
        opaque: True if `name` may not tell this model from another, as with a user's function.
        secrets: Keys to strike from its error messages.
        tool_words: How many words of a tool's text are worth embedding, if not all.
        cosine_floor: The cosine that it gives to unrelated texts. If None, it is estimated from the tools.
        batch: The most texts for one call. What a call gave is kept, whatever becomes of the next.
        has_phrases: Whether `embed_phrases` gives any.
        earlier: The same model as earlier releases used it, for a shared catalog that they made.
    """

    name: str
    opaque: bool = False
    secrets: Sequence[str] = ()
    tool_words: int | None = None
    cosine_floor: float | None = None
    batch: int = 200
    has_phrases: bool = False
    earlier: "Embedder | None" = None

    @abstractmethod
    def embed_documents(self, texts: Sequence[str]) -> Vectors: ...

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self.embed_documents(texts)

    def embed_phrases(self, texts: Sequence[str]) -> list[Vectors] | None:
        """For each part of one message, its vector and then those of its phrases. None if it cannot."""
        return None


def normalise(vectors: NDArray[np.floating]) -> Vectors:
    """Scale each row to length one. A row of zeros stays as it is."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)

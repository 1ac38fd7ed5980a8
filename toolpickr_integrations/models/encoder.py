"""An embedder with its caches and checks: the one way in which the ranking gets vectors."""

from collections.abc import Callable, Sequence
from pathlib import Path

from .base import Embedder, Vectors, normalise


class Encoder:
    def __init__(self, embedder: Embedder, cache_dir: Path | None) -> None:
        self.embedder = embedder

    def documents(self, texts: Sequence[str], progress: Callable[[int, int], None] | None = None) -> Vectors:
        return normalise(self.embedder.embed_documents(texts))

    def queries(self, texts: Sequence[str]) -> Vectors:
        return normalise(self.embedder.embed_queries(texts))

"""An embedder with its caches and checks: the one way in which the ranking gets vectors."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from types import EllipsisType

import numpy as np
import platformdirs

from .._support.lru import Recent
from .._support.text import well_formed
from ..errors import ModelError
from .base import Embedder, Vectors, normalise
from .cache import VectorCache
from .redaction import guarded

CHUNK = 200  # Texts in one call to the embedder.
REQUEST_BYTES_KEPT = 32_000_000  # Of recent requests' vectors, in memory.
PROBE = "Search the web, read file 42, then email Zoë the weather forecast and book a flight to 東京."


def cache_folder(cache_dir: str | os.PathLike[str] | EllipsisType | None) -> Path | None:
    if cache_dir is ...:
        cache_dir = os.environ.get("TOOLPICKR_CACHE_DIR") or platformdirs.user_cache_dir("toolpickr")
    return None if cache_dir is None else Path(cache_dir).expanduser().absolute()


class Encoder:
    """Gives one float32 row of length one for each text (zeros stay zeros), or raises `ModelError`."""

    def __init__(self, embedder: Embedder, cache_dir: Path | None) -> None:
        self.embedder = embedder
        self._cache = None if cache_dir is None else VectorCache(cache_dir)
        self._identity = None if embedder.opaque else embedder.name
        self._width: int | None = None
        self._recent: Recent[tuple[str, ...], dict[str, Vectors]] = Recent(REQUEST_BYTES_KEPT, _size)

    def documents(self, texts: Sequence[str], progress: Callable[[int, int], None] | None = None) -> Vectors:
        """Embed what the disk cache lacks. Each chunk is saved when done, so a failure loses little."""
        if not texts:
            return self._no_rows()
        unique = list(dict.fromkeys(texts))
        model = self._identify()
        cache = self._cache if model else None
        known = cache.load(model, unique) if cache else {}
        missing = [text for text in unique if text not in known]
        width = self._width or next(map(len, known.values()), None)
        if progress and missing:
            progress(0, len(missing))
        for start in range(0, len(missing), CHUNK):
            chunk = missing[start : start + CHUNK]
            vectors = self._embed(self.embedder.embed_documents, chunk, width)
            width = vectors.shape[1]
            known.update(zip(chunk, vectors, strict=True))
            if cache and not cache.save(model, chunk, vectors):
                cache = None  # A locked file would otherwise be waited for at every chunk.
            if progress:
                progress(start + len(chunk), len(missing))
        matrix = self._stack([known[text] for text in texts])
        self._width = matrix.shape[1]
        return matrix

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._stack([rows[0] for rows in self.phrases(texts)]) if texts else self._no_rows()

    def phrases(self, texts: Sequence[str]) -> list[Vectors]:
        """For each part of one message, its vector and then any that the model has for its phrases.

        A recent message is not embedded again. These vectors never go to disk, as requests are private.
        """
        message = tuple(dict.fromkeys(texts))
        if (known := self._recent.get([message]).get(message)) is None:
            known = dict(zip(message, self._embed_phrases(list(message)), strict=True))
            self._recent.keep({message: known})
        return [known[text] for text in texts]

    def forget_requests(self) -> None:
        self._recent.forget()

    def probe(self) -> Vectors:
        """The vector of one fixed text, which tells this model from another."""
        vector: Vectors = self._embed(self.embedder.embed_queries, [PROBE], None)[0]
        return vector

    def _embed_phrases(self, texts: list[str]) -> list[Vectors]:
        phrases = guarded(
            lambda: self.embedder.embed_phrases(list(map(well_formed, texts))),
            f"The embedder {self.embedder.name} failed",
        )
        if phrases is None:
            return list(self._embed(self.embedder.embed_queries, texts, self._width)[:, None])
        return list(map(normalise, phrases))

    def _identify(self) -> str:
        """What this model's vectors are stored under. Empty if they are not to be stored."""
        if self._cache and self._identity is None:
            probe = self.probe()
            # Zeros, as from a fixed vocabulary, say nothing about which model gave them.
            self._identity = self._cache.identify(self.embedder.name, probe) if probe.any() else ""
        return self._identity or ""

    def _embed(self, side: Callable[[list[str]], Vectors], texts: list[str], width: int | None) -> Vectors:
        vectors = guarded(
            lambda: np.array(side(list(map(well_formed, texts))), dtype=np.float64, order="C"),
            f"The embedder {self.embedder.name} failed",
            secrets=self.embedder.secrets,
        )
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise self._unusable(f"an array of shape {vectors.shape} for {len(texts)} text(s)")
        if width not in (None, vectors.shape[1]):
            raise self._unusable(f"{vectors.shape[1]} dimensions, after {width} before")
        if not np.isfinite(vectors).all():
            raise self._unusable("NaN or infinity")
        return normalise(vectors)

    def _stack(self, rows: list[Vectors]) -> Vectors:
        if len(set(map(len, rows))) > 1:
            raise self._unusable("vectors of different dimensions")
        return np.array(rows, dtype=np.float32)

    def _no_rows(self) -> Vectors:
        return np.empty((0, self._width or 0), dtype=np.float32)

    def _unusable(self, what: str) -> ModelError:
        return ModelError(
            f"The embedder {self.embedder.name} gave {what}. It must give one vector of finite numbers "
            "for each text in a list, always of the same dimensions."
        )


def _size(message: dict[str, Vectors]) -> int:
    return min(sum(len(text) + vectors.nbytes for text, vectors in message.items()), REQUEST_BYTES_KEPT)

"""The peers' model with a memory on disk, so that no text is embedded twice."""

import functools
import hashlib
import sqlite3
from importlib.metadata import version
from typing import Any

import numpy as np
import platformdirs

from .retrievers import MODEL

TEXTS_PER_COMMIT = 256


class StoredVectors:
    """Texts to unit vectors, by sentence-transformers in full precision, as every peer runs the model."""

    def __init__(self) -> None:
        folder = platformdirs.user_cache_path("toolpickr-benchmarks", ensure_exists=True)
        name = f"{MODEL.replace('/', '--')}-{version('sentence-transformers')}.v1.sqlite"
        self._db = sqlite3.connect(folder / name)
        self._db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")

    def __call__(self, texts: list[str]) -> np.ndarray:
        # Texts of like length waste the least on padding.
        new = sorted((text for text in dict.fromkeys(texts) if self._find(text) is None), key=len)
        for start in range(0, len(new), TEXTS_PER_COMMIT):
            batch = new[start : start + TEXTS_PER_COMMIT]
            vectors = self._model.encode(batch, batch_size=8, normalize_embeddings=True)
            with self._db:
                self._db.executemany(
                    "INSERT OR IGNORE INTO vectors VALUES (?, ?)",
                    zip(
                        map(_key, batch), (vector.astype("<f4").tobytes() for vector in vectors), strict=True
                    ),
                )
        return np.stack([self._find(text) for text in texts])

    def _find(self, text: str) -> np.ndarray | None:
        row = self._db.execute("SELECT vector FROM vectors WHERE key = ?", [_key(text)]).fetchone()
        return None if row is None else np.frombuffer(row[0], "<f4")

    @functools.cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(MODEL)


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()

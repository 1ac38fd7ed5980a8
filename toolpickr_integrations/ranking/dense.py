"""Cosine similarity between a request and each tool, by exact FAISS search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import ModelError
from ..models.base import Vectors, normalise
from ..models.encoder import Encoder
from ..models.minilm import MiniLM
from ..tool import Tool
from .documents import full_text, name_text
from .scoring import Scores
from .words import split_identifiers

NAME_WEIGHT = 0.4
PHRASE_WEIGHT = 0.45
TYPICAL_WEIGHT = 0.3
_PHRASE_DEPTH = 200
_FLOOR_SAMPLE = 64


@dataclass(frozen=True)
class DenseIndex:
    """One vector per tool.

    Attributes:
        prior: What each tool gains or loses for being typical of the catalog, or an outlier.
        floor: The cosine that this model gives to unrelated texts. It is scaled to zero.
    """

    encoder: Encoder
    matrix: Vectors
    prior: Scores
    floor: float

    def __call__(self, texts: Sequence[str]) -> Scores:
        phrases = self.encoder.phrases(list(map(query_text, texts)))
        scores = inner_products(np.array([vectors[0] for vectors in phrases]), self.matrix)
        for vectors, row in zip(phrases, scores, strict=True):
            if len(vectors) > 1:
                # Names, dates and pleasantries dilute the mean of a request, but not its best phrase.
                cut = max(len(row) - _PHRASE_DEPTH, 0)
                near = np.flatnonzero(row >= np.partition(row, cut)[cut])
                best = inner_products(vectors, self.matrix[near]).max(axis=0)
                row[near] += PHRASE_WEIGHT * (best - row[near])
        return self.scaled(scores + self.prior)

    def scaled(self, cosines: Scores) -> Scores:
        return (cosines - np.float32(self.floor)) / np.float32(1 - self.floor) if self.floor else cosines


class DenseScorer:
    name = "dense"
    weight = 1.0

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._known: dict[str, tuple[Tool, Vectors]] = {}

    def index(self, tools: Sequence[Tool], progress: Callable[[int, int], None] | None = None) -> DenseIndex:
        ids = [tool.id for tool in tools]
        known = dict(self._known)
        changed = [tool for key, tool in zip(ids, tools, strict=True) if not _reads_as(known.get(key), tool)]
        if changed:
            texts = [text for tool in changed for text in _texts(tool)]
            vectors = self._encoder.documents(texts, progress)
            blended = normalise(vectors[0::2] + NAME_WEIGHT * vectors[1::2])
            known |= {tool.id: (tool, vector) for tool, vector in zip(changed, blended, strict=True)}
        matrix = np.array([known[key][1] for key in ids])
        self._known = dict(zip(ids, zip(tools, matrix, strict=True), strict=True))
        typical = inner_products(matrix.mean(axis=0)[None], matrix)[0]
        floor = 0.0 if isinstance(self._encoder.embedder, MiniLM) else _floor(matrix)
        return DenseIndex(self._encoder, matrix, TYPICAL_WEIGHT * (typical - typical.mean()), floor)


def inner_products(queries: Vectors, matrix: Vectors) -> Scores:
    """Every query against every row.

    Fusion needs a score for each tool, so this calls the kernel under FAISS's flat index directly. It
    treats all rows alike, which keeps ties exact, and starts no OpenMP threads, which would not survive fork.
    """
    import faiss

    if queries.shape[1] != matrix.shape[1]:
        raise ModelError(
            f"The embedder gave {queries.shape[1]} dimensions for the request and {matrix.shape[1]} "
            "for the tools. It must always give the same number."
        )
    queries, matrix = (np.ascontiguousarray(array, dtype=np.float32) for array in (queries, matrix))
    scores = np.empty((len(queries), len(matrix)), dtype=np.float32)
    for query, row in zip(queries, scores, strict=True):
        pointers = map(faiss.swig_ptr, (row, query, matrix))
        faiss.fvec_inner_products_ny(*pointers, matrix.shape[1], len(matrix))
    return scores


def query_text(text: str) -> str:
    return split_identifiers(text).strip() or text


def _floor(matrix: Vectors) -> float:
    """Some models, such as e5, put all texts within a cosine of 0.7. The least related tools show that."""
    sample = matrix[:: len(matrix) // _FLOOR_SAMPLE + 1]
    cosines = inner_products(sample, sample)[np.triu_indices(len(sample), 1)]
    return float(np.clip(np.quantile(cosines, 0.02), 0, 0.8)) if len(sample) > 2 else 0.0


def _texts(tool: Tool) -> tuple[str, str]:
    return full_text(tool), name_text(tool)


def _reads_as(known: tuple[Tool, Vectors] | None, tool: Tool) -> bool:
    return known is not None and (known[0] is tool or _texts(known[0]) == _texts(tool))

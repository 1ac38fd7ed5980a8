"""Cosine similarity between a request and each tool, by exact FAISS search."""

from collections.abc import Callable, Sequence

import numpy as np

from ..errors import ModelError
from ..models.base import Vectors, normalise
from ..models.encoder import Encoder
from ..tool import Tool
from .documents import full_text, name_text
from .scoring import Scores, ScoreTexts
from .words import split_identifiers

NAME_WEIGHT = 0.4


class DenseScorer:
    name = "dense"

    def __init__(self, encoder: Encoder, weight: float = 1.0) -> None:
        self.weight = weight
        self.encoder = encoder
        self._known: dict[str, tuple[Tool, Vectors]] = {}

    def index(self, tools: Sequence[Tool], progress: Callable[[int, int], None] | None = None) -> ScoreTexts:
        ids = [tool.id for tool in tools]
        known = dict(self._known)
        changed = [tool for key, tool in zip(ids, tools, strict=True) if not _reads_as(known.get(key), tool)]
        if changed:
            texts = [text for tool in changed for text in _texts(tool)]
            vectors = self.encoder.documents(texts, progress)
            blended = normalise(vectors[0::2] + NAME_WEIGHT * vectors[1::2])
            known |= {tool.id: (tool, vector) for tool, vector in zip(changed, blended, strict=True)}
        matrix = np.stack([known[key][1] for key in ids])
        self._known = dict(zip(ids, zip(tools, matrix, strict=True), strict=True))
        return lambda texts: inner_products(self.encoder.queries(list(map(_query_text, texts))), matrix)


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
    scores = np.empty((len(queries), len(matrix)), dtype=np.float32)
    for query, row in zip(np.ascontiguousarray(queries), scores, strict=True):
        pointers = map(faiss.swig_ptr, (row, query, matrix))
        faiss.fvec_inner_products_ny(*pointers, matrix.shape[1], len(matrix))
    return scores


def _query_text(text: str) -> str:
    return split_identifiers(text).strip() or text


def _texts(tool: Tool) -> tuple[str, str]:
    return full_text(tool), name_text(tool)


def _reads_as(known: tuple[Tool, Vectors] | None, tool: Tool) -> bool:
    return known is not None and (known[0] is tool or _texts(known[0]) == _texts(tool))

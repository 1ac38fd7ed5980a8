"""A request's vector against every tool's, exactly or by a sketch.

Fusion needs a score for each tool, so these call the kernels under FAISS's flat and binary indexes directly.
They treat all rows alike, which keeps ties exact, and start no OpenMP threads, which would not survive fork.
"""

import numpy as np

from ...errors import ModelError
from ...models.base import Vectors
from ..protocols import Rows, Scores

SHORTLIST = 2_000  # Rows that an approximate search scores exactly.


def inner_products(queries: Vectors, matrix: Vectors) -> Scores:
    """Every query against every row."""
    import faiss

    _check_width(queries, matrix)
    queries, matrix = (np.ascontiguousarray(array, dtype=np.float32) for array in (queries, matrix))
    scores = np.empty((len(queries), len(matrix)), dtype=np.float32)
    for query, row in zip(queries, scores, strict=True):
        pointers = map(faiss.swig_ptr, (row, query, matrix))
        faiss.fvec_inner_products_ny(*pointers, matrix.shape[1], len(matrix))
    return scores


def best_rows(scores: np.ndarray, count: int) -> Rows:
    """The positions of the `count` highest scores, and of any that tie with the last. They are in order."""
    cut = max(len(scores) - count, 0)
    return np.flatnonzero(scores >= np.partition(scores, cut)[cut])


class Sketch:
    """One bit per dimension: whether a vector is above the catalog's mean there. It needs no training."""

    def __init__(self, matrix: Vectors) -> None:
        self._matrix = matrix
        self._centre = matrix.mean(axis=0)
        self._codes = self._encode(matrix)

    def inner_products(self, queries: Vectors) -> Scores:
        """Exact for the rows whose bits are nearest. For the others, the bits give an estimate."""
        import faiss

        _check_width(queries, self._matrix)
        scores = np.empty((len(queries), len(self._matrix)), dtype=np.float32)
        distances = np.empty(len(self._matrix), dtype=np.int32)
        for query, code, row in zip(queries, self._encode(queries), scores, strict=True):
            faiss.hammings(
                *map(faiss.swig_ptr, (code, self._codes)), 1, len(row), len(code), faiss.swig_ptr(distances)
            )
            np.multiply(distances, -2 / len(query), out=row, dtype=np.float32)
            near = best_rows(row, SHORTLIST)
            exact = inner_products(query[None], self._matrix[near])[0]
            row += exact.mean() - row[near].mean()
            row[near] = exact
        return scores

    def _encode(self, vectors: Vectors) -> np.ndarray:
        codes = np.packbits(vectors > self._centre, axis=1)
        return np.pad(codes, ((0, 0), (0, -codes.shape[1] % 8)))  # The kernel reads 64 bits at a time.


def _check_width(queries: Vectors, matrix: Vectors) -> None:
    if queries.shape[1] != matrix.shape[1]:
        raise ModelError(
            f"The embedder gave {queries.shape[1]} dimensions for the request and {matrix.shape[1]} "
            "for the tools. It must always give the same number."
        )

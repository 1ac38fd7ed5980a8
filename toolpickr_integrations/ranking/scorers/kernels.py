"""A request's vector against every tool's, exactly or by a sketch.

Fusion needs a score for each tool, so these call the kernels under FAISS's flat and binary indexes directly.
They treat all rows alike, which keeps ties exact, and start no OpenMP threads, which would not survive fork.
Where FAISS is missing or unsafe, NumPy does the same.
"""

import functools
import importlib.util
import sys
from typing import Any

import numpy as np

from ..._support.exiting import native
from ...errors import ModelError
from ...models.base import Vectors
from ..protocols import Rows, Scores

SHORTLIST = 2_000  # Rows that an approximate search scores exactly.


@functools.cache
def _faiss() -> Any:
    """FAISS, or None if it is not installed or its OpenMP could meet another.

    On macOS, the wheels of FAISS, torch and scikit-learn each bring their own, and two in one process crash
    it. On Windows that holds for torch. The other may be imported later, so it is not enough to look now.
    """
    if sys.platform == "darwin":
        return None
    if sys.platform == "win32" and ("torch" in sys.modules or importlib.util.find_spec("torch")):
        return None
    try:
        with native:
            import faiss
    except ImportError:
        return None
    return faiss


def inner_products(queries: Vectors, matrix: Vectors) -> Scores:
    """Every query against every row."""
    _check_width(queries, matrix)
    queries, matrix = (np.ascontiguousarray(array, dtype=np.float32) for array in (queries, matrix))
    scores = np.empty((len(queries), len(matrix)), dtype=np.float32)
    if faiss := _faiss():
        scan, pointer = faiss.fvec_inner_products_ny, faiss.swig_ptr
        rows, (count, width) = pointer(matrix), matrix.shape
        with native:
            for query, row in zip(queries, scores, strict=True):
                scan(pointer(row), pointer(query), rows, width, count)
    else:  # Not `@`: BLAS has threads, and rounds a row according to its position.
        for query, row in zip(queries, scores, strict=True):
            np.einsum("ij,j->i", matrix, query, out=row)
    return scores


def _hamming(code: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """How many bits of each row of `codes` differ from `code`."""
    if faiss := _faiss():
        distances = np.empty(len(codes), dtype=np.int32)
        with native:
            faiss.hammings(
                *map(faiss.swig_ptr, (code, codes)), 1, len(codes), len(code), faiss.swig_ptr(distances)
            )
        return distances
    if hasattr(np, "bitwise_count"):  # From NumPy 2 on.
        return np.asarray(np.bitwise_count(codes.view(np.uint64) ^ code.view(np.uint64)).sum(axis=1))
    return np.asarray(np.unpackbits(codes ^ code, axis=1).sum(axis=1))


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
        _check_width(queries, self._matrix)
        scores = np.empty((len(queries), len(self._matrix)), dtype=np.float32)
        for query, code, row in zip(queries, self._encode(queries), scores, strict=True):
            np.multiply(_hamming(code, self._codes), -2 / len(query), out=row, dtype=np.float32)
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

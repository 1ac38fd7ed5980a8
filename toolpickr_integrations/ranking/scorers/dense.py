"""Cosine similarity between a request and each tool."""

import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from ...models.base import Vectors, normalise
from ...models.encoder import Encoder
from ...models.minilm import MiniLM
from ...tools.tool import Tool
from ..protocols import Scores
from ..text.documents import full_text, name_text
from ..text.words import split_identifiers
from .changes import Changes
from .kernels import SHORTLIST, Sketch, best_rows, inner_products

NAME_WEIGHT = 0.4
PHRASE_WEIGHT = 0.45
FLOOR_SAMPLE = 64
_PHRASE_DEPTH = 200

Progress = Callable[[int, int], None] | None


@dataclass(frozen=True)
class DenseIndex:
    """One vector per tool.

    Attributes:
        floor: The cosine that this model gives to unrelated texts. It is scaled to zero.
        sketch: For approximate search, if that was asked for and the catalog is large.
    """

    encoder: Encoder
    matrix: Vectors
    floor: float
    sketch: Sketch | None = None

    def __call__(self, texts: Sequence[str], approximate: bool = False) -> Scores:
        phrases = self.encoder.phrases(list(map(query_text, texts)))
        queries = np.array([vectors[0] for vectors in phrases])
        sketch = self.sketch if approximate else None
        scores = sketch.inner_products(queries) if sketch else inner_products(queries, self.matrix)
        for vectors, row in zip(phrases, scores, strict=True):
            if len(vectors) > 1:
                # Names, dates and pleasantries dilute the mean of a request, but not its best phrase.
                near = best_rows(row, _PHRASE_DEPTH)
                best = inner_products(vectors, self.matrix[near]).max(axis=0)
                row[near] += PHRASE_WEIGHT * (best - row[near])
        return self.scaled(scores)

    def scaled(self, cosines: Scores) -> Scores:
        return (cosines - np.float32(self.floor)) / np.float32(1 - self.floor) if self.floor else cosines


class DenseScorer:
    name = "dense"
    weight = 1.0

    def __init__(self, encoder: Encoder, approximate: bool = False) -> None:
        self.encoder = encoder
        self._approximate = approximate
        self._last: tuple[Sequence[Tool], Vectors] = ((), np.empty((0, 0), dtype=np.float32))

    def index(
        self, tools: Sequence[Tool], stored: Mapping[str, Vectors] | None = None, progress: Progress = None
    ) -> DenseIndex:
        """`tools` are in the order of their ids. `stored` is as in `Snapshot.vectors`."""
        earlier, known = self._last
        sources, new = Changes.between(earlier, tools)
        for column in new:
            sources[column] = _twin(tools[column], earlier)
        vectors = {c: stored[key][0] for c in new if stored and (key := tools[c].id) in stored}
        missing = [column for column in new if sources[column] < 0 and column not in vectors]
        embedded = tool_vectors(self.encoder, [tools[column] for column in missing], progress)
        vectors.update(zip(missing, embedded, strict=True))
        if len(vectors) == len(tools):
            matrix = np.array([vectors[column] for column in range(len(tools))])
        else:
            matrix = known[sources]
            for column, vector in vectors.items():
                matrix[column] = vector
        self._last = tools, matrix
        floor = cosine_floor(self.encoder, lambda: matrix[:: len(matrix) // FLOOR_SAMPLE + 1])
        sketch = Sketch(matrix) if self._approximate and len(tools) > 2 * SHORTLIST else None
        return DenseIndex(self.encoder, matrix, floor, sketch)


def tool_texts(tool: Tool, words: int | None = None) -> tuple[str, str]:
    text = full_text(tool)
    return " ".join(text.split()[:words]) if words else text, name_text(tool)


def tool_vectors(encoder: Encoder, tools: Sequence[Tool], progress: Progress = None) -> Vectors:
    words = encoder.embedder.tool_words
    vectors = encoder.documents([text for tool in tools for text in tool_texts(tool, words)], progress)
    return normalise(vectors[0::2] + NAME_WEIGHT * vectors[1::2])


def request_vectors(encoder: Encoder, requests: Sequence[str]) -> Vectors:
    """For examples and learned requests, which are indexed as tools are."""
    return encoder.documents(list(map(query_text, requests)))


def query_text(text: str) -> str:
    return split_identifiers(text).strip() or text


def cosine_floor(encoder: Encoder, some_tools: Callable[[], Vectors]) -> float:
    """Some models, such as e5, put all texts within a cosine of 0.7. The least related tools show that."""
    if isinstance(encoder.embedder, MiniLM) or len(sample := some_tools()) <= 2:
        return 0.0
    cosines = inner_products(sample, sample)[np.triu_indices(len(sample), 1)]
    return float(np.clip(np.quantile(cosines, 0.02), 0, 0.8))


def _twin(tool: Tool, earlier: Sequence[Tool]) -> int:
    """Where `earlier` has the tool that this one replaces, if the two read the same. Else -1."""
    position = bisect.bisect_left(earlier, tool.id, key=attrgetter("id"))
    same = position < len(earlier) and earlier[position].id == tool.id
    return position if same and tool_texts(earlier[position]) == tool_texts(tool) else -1

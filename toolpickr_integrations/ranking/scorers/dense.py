"""Cosine similarity between a request and each tool."""

import bisect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from ...models.base import Vectors, normalise
from ...models.encoder import Encoder, Store
from ...tools.tool import Tool
from ..protocols import Scores
from ..text.documents import full_text, name_text, opening_text
from ..text.words import split_identifiers
from ..weights import DEFAULT_WEIGHTS, Weights
from .changes import Changes
from .kernels import SHORTLIST, Sketch, best_rows, inner_products
from .tool_list import Progress, ToolList

# The weight of the name's vector in a tool's. It is a starting value, as `Weights` uses the term, and is
# a constant because PostgreSQL stores the sum.
NAME_WEIGHT = 0.4
FLOOR_SAMPLE = 64  # Tools from which a model's cosine floor is estimated.
_SHORT_TEXT = 250  # Characters that fit the context of any embedder.
_PHRASE_DEPTH = 200  # Only this many of the best tools are compared with each phrase.


@dataclass(frozen=True)
class DenseIndex:
    """One vector per tool.

    Attributes:
        floor: The cosine that this model gives to unrelated texts. It is scaled to zero.
        phrase_weight: See `Weights.best_phrase`.
        sketch: For approximate search, if that was asked for and the catalog is large.
    """

    encoder: Encoder
    matrix: Vectors
    floor: float
    phrase_weight: float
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
                row[near] += self.phrase_weight * (best - row[near])
        return self.scaled(scores)

    def scaled(self, cosines: Scores) -> Scores:
        if not self.floor:
            return cosines
        # A text without a vector is merely unrelated, so that keywords can still find its tool.
        return np.where(cosines, (cosines - np.float32(self.floor)) / np.float32(1 - self.floor), cosines)


class DenseScorer:
    """Scores by meaning. After a change, it embeds only the tools whose text is new."""

    name = "dense"
    weight = 1.0

    def __init__(
        self, encoder: Encoder, approximate: bool = False, weights: Weights = DEFAULT_WEIGHTS
    ) -> None:
        self.encoder = encoder
        self._weights = weights
        self._approximate = approximate
        self._last: tuple[Sequence[Tool], Vectors] = ((), np.empty((0, 0), dtype=np.float32))

    def using(self, encoder: Encoder) -> "DenseScorer":
        """A scorer with the same settings for another model. It has none of this one's vectors."""
        return DenseScorer(encoder, self._approximate, self._weights)

    def index(self, tools: Sequence[Tool]) -> DenseIndex:
        tools = ToolList.of(tools)
        if tools.shortlist:
            matrix = np.array([tools.vectors[tool.id][0] for tool in tools])
            return DenseIndex(self.encoder, matrix, tools.shortlist.cosine_floor, self._weights.best_phrase)
        matrix = self._matrix(tools)
        self._last = tools, matrix
        floor = cosine_floor(self.encoder, lambda: matrix[:: len(matrix) // FLOOR_SAMPLE + 1])
        sketch = Sketch(matrix) if self._approximate and len(tools) > 2 * SHORTLIST else None
        return DenseIndex(self.encoder, matrix, floor, self._weights.best_phrase, sketch)

    def _matrix(self, tools: ToolList) -> Vectors:
        """A row for each tool: the vector that came with it, its row in the last matrix, or a new one."""
        earlier, known = self._last
        sources, new = Changes.between(earlier, tools)
        if not earlier and not tools.vectors:
            return tool_vectors(self.encoder, tools, tools.progress)
        for column in new:
            sources[column] = _unchanged_row(tools[column], earlier)
        vectors = {c: tools.vectors[key][0] for c in new if (key := tools[c].id) in tools.vectors}
        missing = [column for column in new if sources[column] < 0 and column not in vectors]
        embedded = tool_vectors(self.encoder, [tools[column] for column in missing], tools.progress)
        vectors.update(zip(missing, embedded, strict=True))
        if len(vectors) == len(tools):
            return np.array([vectors[column] for column in range(len(tools))])
        matrix = known[sources]
        for column, vector in vectors.items():
            matrix[column] = vector
        return matrix


def tool_texts(tool: Tool, words: int | None = None) -> tuple[str, str]:
    """The two texts that are embedded for a tool: the first `words` words of it all, and its name."""
    return opening_text(tool, words) if words else full_text(tool), name_text(tool)


def tool_vectors(encoder: Encoder, tools: Sequence[Tool], progress: Progress = None) -> Vectors:
    """A tool whose text is refused gets the vector of its start, else of its name, else zeros."""
    texts = [text for tool in tools for text in tool_texts(tool, encoder.embedder.tool_words)]
    vectors = encoder.documents(texts, progress)
    if encoder.refusals and (refused := [row for row, text in enumerate(texts) if encoder.refuses(text)]):
        vectors[refused] = encoder.documents([texts[row][:_SHORT_TEXT] for row in refused])
        for row in refused:
            encoder.report_refusal(f"the text of tool '{tools[row // 2].id}'", texts[row])
    return normalise(vectors[0::2] + NAME_WEIGHT * vectors[1::2])


def request_vectors(
    encoder: Encoder, requests: Collection[str], known: Mapping[str, Vectors], store: Store = "shared"
) -> dict[str, Vectors]:
    """The vector of each example or learned request. Those not in `known` are embedded, as documents."""
    new = [request for request in requests if request not in known]
    embedded = dict(zip(new, encoder.documents(list(map(query_text, new)), store=store), strict=True))
    return {request: embedded[request] if request in embedded else known[request] for request in requests}


def query_text(text: str) -> str:
    return split_identifiers(text).strip() or text


def cosine_floor(encoder: Encoder, some_tools: Callable[[], Vectors]) -> float:
    """The cosine that the model gives to unrelated texts, estimated from the least related pairs of tools.

    Some models, such as e5, give no two texts less than 0.7.
    """
    if encoder.embedder.cosine_floor is not None:
        return encoder.embedder.cosine_floor
    sample = some_tools()
    if len(sample := sample[sample.any(axis=-1)]) <= 2:
        return 0.0
    cosines = inner_products(sample, sample)[np.triu_indices(len(sample), 1)]
    return float(np.clip(np.quantile(cosines, 0.02), 0, 0.8))


def _unchanged_row(tool: Tool, earlier: Sequence[Tool]) -> int:
    """The position in `earlier` of the tool with the same id and the same text, or -1."""
    position = bisect.bisect_left(earlier, tool.id, key=attrgetter("id"))
    same = position < len(earlier) and earlier[position].id == tool.id
    return position if same and tool_texts(earlier[position]) == tool_texts(tool) else -1

"""The scorers' indexes, kept in step with a catalog and with what has been learned."""

import bisect
import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..catalog import Catalog
from ..errors import ConfigurationError
from ..models.base import Vectors
from ..snapshot import Snapshot
from .dense import DenseIndex, DenseScorer
from .failures import Failures
from .scoring import Scorer, Scores, ScoreTexts
from .usage import Pairs, Usage, UsageIndex, labelled

# Without the cosine, BM25 has to fill the scale that the fusion's thresholds are set on.
_BM25_ALONE = 3.5


@dataclass(frozen=True)
class Index:
    """One snapshot, ready to be scored. Columns follow `ids`, which are sorted.

    Attributes:
        complete: False if a model failed. The next request then tries the missing part again.
    """

    snapshot: Snapshot
    pairs: Pairs
    ids: list[str] = field(default_factory=list)
    parts: Mapping[str, ScoreTexts] = field(default_factory=dict)
    usage: UsageIndex | None = None
    complete: bool = True

    def column(self, tool_id: str) -> int:
        """The column of a tool that is in this index."""
        return bisect.bisect_left(self.ids, tool_id)

    @functools.cached_property
    def namespaces(self) -> Mapping[str | None, list[int]]:
        columns: dict[str | None, list[int]] = {}
        for column, tool_id in enumerate(self.ids):
            columns.setdefault(self.snapshot.tools[tool_id].namespace, []).append(column)
        return columns


class LiveIndex:
    """While one thread indexes a change, the others get the previous index and do not wait."""

    def __init__(
        self, catalog: Catalog, scorers: Sequence[Scorer], weights: Mapping[str, float], failures: Failures
    ) -> None:
        self.usage = Usage()
        self._catalog = catalog
        self._scorers = scorers
        self._weights = {scorer.name: scorer.weight * weights.get(scorer.name, 1) for scorer in scorers}
        self._failures = failures
        self._index = Index(Snapshot({}), {})
        self._lock = threading.Lock()

    def current(self) -> Index:
        index = self._index
        if self._is_current(index) or not self._lock.acquire(blocking=not index.ids):
            return index
        try:
            return self._update(self._failures, None)
        finally:
            self._lock.release()

    def prepare(self, progress: Callable[[int, int], None] | None) -> None:
        with self._lock:
            self._update(Failures(strict=True), progress)

    def score(self, index: Index, texts: Sequence[str]) -> dict[str, Scores]:
        """Each working scorer's weighted scores, with a row per text."""
        weighted: dict[str, Scores] = {}
        for name, score in index.parts.items():
            if (scores := self._failures.attempt(name, functools.partial(score, texts))) is not None:
                weighted[name] = _checked(name, scores, (len(texts), len(index.ids))) * self._weights[name]
        if weighted.keys() == {"bm25"}:
            weighted["bm25"] *= _BM25_ALONE
        if index.usage and weighted and weighted.keys() >= index.parts.keys():
            adjust = functools.partial(index.usage.adjust, texts, functools.reduce(np.add, weighted.values()))
            if (change := self._failures.attempt("usage", adjust)) is not None:
                weighted["usage"] = change
        return weighted

    def vectors(self, snapshot: Snapshot, ids: Sequence[str]) -> Vectors | None:
        """A row for each of these tools, once they are embedded. None without a working embedder."""
        if not any(isinstance(scorer, DenseScorer) for scorer in self._scorers):
            return None
        index = self._index
        if index.snapshot is not snapshot or not index.complete:
            with self._lock:
                index = self._update(self._failures, None)
        dense = index.parts.get(DenseScorer.name)
        if not isinstance(dense, DenseIndex) or any(key not in index.snapshot.tools for key in ids):
            return None
        return dense.matrix[list(map(index.column, ids))]

    def forget_requests(self) -> None:
        """Empty the cache of request vectors, so that a measurement is not flattered by it."""
        for part in self._index.parts.values():
            if isinstance(part, DenseIndex):
                part.encoder.forget_requests()

    def _is_current(self, index: Index) -> bool:
        return (
            index.complete and index.pairs is self.usage.pairs and index.snapshot is self._catalog.snapshot()
        )

    def _update(self, failures: Failures, progress: Callable[[int, int], None] | None) -> Index:
        old, snapshot, pairs = self._index, self._catalog.snapshot(), self.usage.pairs
        if self._is_current(old):
            return old
        ids = sorted(snapshot.tools)
        tools = [snapshot.tools[tool_id] for tool_id in ids]

        def build(scorer: Scorer) -> ScoreTexts:
            if old.snapshot is snapshot and scorer.name in old.parts:
                return old.parts[scorer.name]
            return scorer.index(tools, progress) if isinstance(scorer, DenseScorer) else scorer.index(tools)

        built = {
            s.name: failures.attempt(s.name, functools.partial(build, s)) for s in self._scorers if tools
        }
        parts = {name: score for name, score in built.items() if score is not None}
        usage = None
        if requests := labelled(tools, ids, pairs):
            dense = next((part for part in parts.values() if isinstance(part, DenseIndex)), None)
            usage = failures.attempt("usage", lambda: UsageIndex(requests, tools, dense, old.usage))
        complete = len(parts) == len(built) and bool(usage) == bool(requests)
        self._index = Index(snapshot, pairs, ids, parts, usage, complete)
        return self._index


def _checked(name: str, scores: object, shape: tuple[int, int]) -> Scores:
    array = np.asarray(scores, dtype=np.float32)
    if array.shape != shape or not np.isfinite(array).all():
        raise ConfigurationError(
            f"The scorer '{name}' gave an array of shape {array.shape}. It must give finite numbers, with a "
            f"row for each text and a column for each tool: {shape}."
        )
    return array

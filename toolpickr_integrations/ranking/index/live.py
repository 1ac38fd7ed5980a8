"""An index in memory, kept in step with a catalog and with what has been learned."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..._support.forking import Lock
from ...models.base import Vectors
from ...tools.catalog import Catalog
from ...tools.snapshot import Snapshot
from ..degrade import Failures
from ..fusion import Evidence
from ..protocols import Scorer, ScoreTexts
from ..scorers.dense import DenseScorer, Progress
from ..scorers.learned import Pairs, Usage
from .index import Index, Scoring, Search, assemble


@dataclass(frozen=True)
class _Built:
    """`complete` is false if a model failed. The next request then tries the missing part again."""

    index: Index
    pairs: Pairs
    complete: bool


class LiveIndex:
    """While one thread indexes a change, the others get the previous index and do not wait."""

    def __init__(self, catalog: Catalog, scoring: Scoring, usage: Usage) -> None:
        self.usage = usage
        self._catalog = catalog
        self._scoring = scoring
        self._built = _Built(Index(Snapshot({})), {}, True)
        self._lock = Lock()

    def attempts(self, search: Search) -> Iterator[tuple[Index, Evidence | None]]:
        index = self.current()
        if index.approximation and search.namespaces is None:  # Its shortlist is drawn from all namespaces.
            yield index.approximation, self._scoring.evidence(index.approximation, search.events)
        yield index, self._scoring.evidence(index, search.events)

    def current(self) -> Index:
        built = self._built
        if self._is_current(built) or not self._lock.acquire(blocking=not built.index.ids):
            return built.index
        try:
            return self._update(self._scoring.failures, None)
        finally:
            self._lock.release()

    def prepare(self, progress: Progress) -> None:
        with self._lock:
            self._update(Failures(strict=True), progress)

    def browsable(self, snapshot: Snapshot) -> Snapshot:
        index = self._built.index
        busy = index.ids and self._lock.locked()
        return index.snapshot if busy and snapshot.only_adds_to(index.snapshot) else snapshot

    def vectors(self, snapshot: Snapshot, ids: Sequence[str]) -> Vectors | None:
        if self._scoring.encoder is None:
            return None
        index = self._built.index
        if index.snapshot is not snapshot or index.dense is None:
            with self._lock:
                index = self._update(self._scoring.failures, None)
        if index.dense is None or any(key not in index.snapshot.tools for key in ids):
            return None
        return index.dense.matrix[list(map(index.column, ids))]

    def _is_current(self, built: _Built) -> bool:
        same_tools = built.index.snapshot is self._catalog.snapshot()
        return same_tools and built.complete and built.pairs is self.usage.pairs

    def _update(self, failures: Failures, progress: Progress) -> Index:
        old, snapshot, pairs = self._built.index, self._catalog.snapshot(), self.usage.pairs
        if self._is_current(self._built):
            return old
        ids = sorted(snapshot.tools)
        tools = list(map(snapshot.tools.__getitem__, ids))

        def build(scorer: Scorer) -> ScoreTexts:
            if old.snapshot is snapshot and scorer.name in old.parts:
                return old.parts[scorer.name]
            if isinstance(scorer, DenseScorer):
                return scorer.index(tools, snapshot.vectors, progress)
            return scorer.index(tools)

        parts = {s.name: functools.partial(build, s) for s in self._scoring.scorers if tools}
        known = self.usage.vectors, old.usage.vectors if old.usage else {}
        index, complete = assemble(snapshot, ids, parts, failures, pairs, *known)
        self._built = _Built(index, pairs, complete)
        return index

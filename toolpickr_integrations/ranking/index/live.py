"""An index in memory, kept in step with a catalog and with what has been learned."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..._support.forking import Lock
from ...errors import FileFormatError
from ...models.base import Vectors
from ...tools.catalog import Catalog
from ...tools.snapshot import Snapshot
from ..degrade import Failures
from ..protocols import Search
from ..request.plan import Plan
from ..scorers.dense import query_text
from ..scorers.learned import Pairs, Usage
from ..scorers.tool_list import Progress, ToolList
from ..scoring import Scoring
from .build import build_index, index_tools
from .index import Index


@dataclass(frozen=True)
class _Built:
    """`complete` is false if a model failed. The next request then tries the missing part again."""

    index: Index
    pairs: Pairs
    complete: bool


class LiveIndex:
    """The `IndexSource` of a catalog in memory. The first search after a change updates the index.

    While one thread does that, another waits only if the last index lacks one of its tools. So a tool can be
    found as soon as `add` has returned, and no search sees half of a change.
    """

    def __init__(self, catalog: Catalog, scoring: Scoring, usage: Usage) -> None:
        self.usage = usage
        self._catalog = catalog
        self._scoring = scoring
        self._built = _Built(Index(Snapshot({})), {}, True)
        self._lock = Lock()

    def __getstate__(self) -> dict[str, object]:
        """A copy builds its own index. The scorers keep what is costly, such as the vectors."""
        return vars(self) | {"_built": _Built(Index(Snapshot({})), {}, True)}

    def widening(self, search: Search, plan: Plan) -> Iterator[Index]:
        index = self.covering(search.snapshot)
        if index.approximation and search.namespaces is None:  # Its shortlist is drawn from all namespaces.
            yield index.approximation
        yield index

    def covering(self, snapshot: Snapshot) -> Index:
        """An index that has every tool of `snapshot`, and perhaps others."""
        built = self._built
        if self._is_current(built, snapshot) or (self._lock.locked() and _covers(built.index, snapshot)):
            return built.index
        return self._update(snapshot, self._scoring.failures)

    def prepare(self, progress: Progress) -> None:
        self._update(self._catalog.snapshot(), Failures(strict=True), progress)

    def check_browsable(self, snapshot: Snapshot) -> None:
        """A catalog in memory is never too large."""

    def vectors(self, snapshot: Snapshot, ids: Sequence[str]) -> Vectors | None:
        if self._scoring.encoder is None:
            return None
        index = self._built.index
        if index.snapshot is not snapshot or index.dense is None:
            index = self._update(snapshot, self._scoring.failures)
        return None if index.dense is None else index.dense.matrix[list(map(index.column, ids))]

    def _is_current(self, built: _Built, snapshot: Snapshot) -> bool:
        return built.index.snapshot is snapshot and built.complete and built.pairs is self.usage.pairs

    def _inputs(self, snapshot: Snapshot) -> tuple[Scoring, Pairs, Mapping[str, Vectors]]:
        """What to index a snapshot with: the scoring, and the learned requests with any stored vectors."""
        return self._scoring, self.usage.pairs, {}

    def _update(self, snapshot: Snapshot, failures: Failures, progress: Progress = None) -> Index:
        with self._lock:
            old = self._built.index
            if self._is_current(self._built, snapshot):
                return old
            # The catalog has moved on. Indexing an earlier snapshot would drop the newer tools' vectors.
            if snapshot is not self._catalog.snapshot() and self._built.complete and _covers(old, snapshot):
                return old
            scoring, pairs, stored = self._inputs(snapshot)
            scoring = scoring._replace(failures=failures)
            ids = sorted(snapshot.tools)
            tools = ToolList(map(snapshot.tools.__getitem__, ids), snapshot.vectors, progress)
            scorers = index_tools(tools, scoring, old.scorers if old.snapshot is snapshot else {})
            same_model = old.dense and old.dense.encoder is scoring.encoder
            known = stored, old.usage.vectors if old.usage and same_model else {}
            index, complete = build_index(snapshot, ids, scorers, scoring, pairs, *known)
            self._built = _Built(index, pairs, complete)
            # A request that was forgotten meanwhile may have had its vector stored after that.
            if scoring.encoder and pairs is not self.usage.pairs:
                with suppress(FileFormatError):  # The cache has warned, and a search must not fail for it.
                    gone = pairs.keys() - self.usage.pairs.keys()
                    scoring.encoder.forget_requests(list(map(query_text, gone)))
            return index


def _covers(index: Index, snapshot: Snapshot) -> bool:
    return index.snapshot is snapshot or index.snapshot.only_adds_to(snapshot)

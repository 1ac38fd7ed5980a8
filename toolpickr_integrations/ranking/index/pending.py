"""Tools that are not indexed yet, where showing none of them would show half of a change."""

import functools

from ..._support.forking import Lock
from ...tools.snapshot import Snapshot
from ..degrade import Failures
from ..fusion import Evidence
from ..scorers.bm25 import BM25Scorer
from .index import Index, Scoring, Search


class StandIns:
    """Ranks them by their words alone.

    A tool is removed or replaced at once, so the tools that came with that cannot wait for their vectors.
    """

    def __init__(self) -> None:
        self._scoring = Scoring([BM25Scorer()], {}, Failures(strict=True), result_weight=0)
        self._index = functools.lru_cache(1)(_index)
        self._lock = Lock()  # So that one reader does the work for all.

    def attempt(self, search: Search, indexed: Snapshot, now: Snapshot) -> tuple[Index, Evidence] | None:
        if indexed is now or not now.in_memory:
            self._index.cache_clear()
            return None
        with self._lock:
            index = self._index(indexed, now)
        evidence = index and self._scoring.evidence(index, search.events)
        return (index, evidence) if index and evidence else None


def _index(indexed: Snapshot, now: Snapshot) -> Index | None:
    if now.only_adds_to(indexed):
        return None
    tools = {key: now.tools[key] for key in sorted(now.tools.keys() - indexed.tools.keys())}
    parts = {BM25Scorer.name: BM25Scorer().index(list(tools.values()))} if tools else {}
    return Index(Snapshot(tools), list(tools), parts)

"""Tools that are not indexed yet, where showing none of them would show half of a change."""

import functools

from ..snapshot import Snapshot
from .failures import Failures
from .fusion import Evidence
from .index import Index, Scoring, Search
from .lexical import BM25Scorer


class StandIns:
    """Ranks them by their words alone.

    A removed tool is gone at once. If its successor waited for a vector, a reader would see neither.
    """

    def __init__(self) -> None:
        self._scoring = Scoring([BM25Scorer()], {}, Failures(strict=True), result_weight=0)
        self._index = functools.lru_cache(1)(_index)

    def attempt(self, search: Search, indexed: Snapshot, now: Snapshot) -> tuple[Index, Evidence] | None:
        index = self._index(indexed, now) if now.in_memory and indexed is not now else None
        evidence = index and self._scoring.evidence(index, search.events)
        return (index, evidence) if index and evidence else None


def _index(indexed: Snapshot, now: Snapshot) -> Index | None:
    if not indexed.tools.keys() - now.tools.keys():
        return None
    tools = {key: now.tools[key] for key in sorted(now.tools.keys() - indexed.tools.keys())}
    parts = {BM25Scorer.name: BM25Scorer().index(list(tools.values()))} if tools else {}
    return Index(Snapshot(tools), list(tools), parts)

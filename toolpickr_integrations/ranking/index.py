"""The scorers' indexes, kept in step with a catalog."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..catalog import Catalog
from ..errors import ModelError
from ..snapshot import Snapshot
from .dense import DenseScorer
from .scoring import Scorer, Scores, ScoreTexts

logger = logging.getLogger(__name__)
T = TypeVar("T")


def unless_model_fails(step: Callable[[], T], strict: bool) -> T | None:
    """The failure policy: a model that fails is skipped with a warning, unless `strict`."""
    try:
        return step()
    except ModelError as error:
        if strict:
            raise
        logger.warning("Selecting without a model that failed; lexical search still applies. %s", error)
        return None


@dataclass(frozen=True)
class Index:
    """One snapshot, ready to be scored. Columns follow `ids`, which are sorted."""

    snapshot: Snapshot
    ids: list[str]
    parts: list[tuple[Scorer, ScoreTexts]]

    def score(self, texts: Sequence[str], strict: bool) -> dict[str, Scores]:
        """Each working scorer's weighted scores."""
        weighted = {}
        for scorer, score in self.parts:
            scores = unless_model_fails(lambda: score(texts), strict)  # noqa: B023
            if scores is not None:
                weighted[scorer.name] = scorer.weight * scores
        return weighted


class LiveIndex:
    """While one thread indexes a change, the others get the previous index and do not wait."""

    def __init__(self, catalog: Catalog, scorers: Sequence[Scorer]) -> None:
        self._catalog = catalog
        self._scorers = scorers
        self._index = Index(Snapshot({}), [], [])
        self._lock = threading.Lock()

    def current(self, strict: bool) -> Index:
        index = self._index
        if self._is_current(index) or not self._lock.acquire(blocking=not index.ids):
            return index
        try:
            return self._update(strict, None)
        finally:
            self._lock.release()

    def prepare(self, progress: Callable[[int, int], None] | None) -> None:
        with self._lock:
            self._update(True, progress)

    def _is_current(self, index: Index) -> bool:
        complete = not index.ids or len(index.parts) == len(self._scorers)
        return complete and index.snapshot is self._catalog.snapshot()

    def _update(self, strict: bool, progress: Callable[[int, int], None] | None) -> Index:
        snapshot = self._catalog.snapshot()
        ids = sorted(snapshot.tools)
        tools = [snapshot.tools[tool_id] for tool_id in ids]
        # A scorer whose model failed is missing from the index, and is tried again by the next request.
        built = {s.name: score for s, score in self._index.parts if self._index.snapshot is snapshot}

        def build(scorer: Scorer) -> ScoreTexts:
            return scorer.index(tools, progress) if isinstance(scorer, DenseScorer) else scorer.index(tools)

        parts = []
        for scorer in self._scorers if tools else ():
            score = built.get(scorer.name) or unless_model_fails(lambda: build(scorer), strict)  # noqa: B023
            if score is not None:
                parts.append((scorer, score))
        self._index = Index(snapshot, ids, parts)
        return self._index

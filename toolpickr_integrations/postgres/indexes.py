"""A selector's indexes over a shared catalog. Each is built with the model that made its vectors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from .._support.forking import Lock
from ..errors import ToolCallError
from ..models.base import Vectors
from ..models.encoder import Encoder
from ..ranking.index.backend import Backend
from ..ranking.index.index import Index
from ..ranking.index.live import LiveIndex
from ..ranking.index.source import IndexSource
from ..ranking.protocols import Scorer, Search
from ..ranking.request.plan import Plan
from ..ranking.scorers.bm25 import BM25Scorer
from ..ranking.scorers.dense import DenseScorer
from ..ranking.scorers.learned import Pairs, Usage
from ..ranking.scorers.tool_list import Progress
from ..ranking.scoring import Scoring
from ..tools.catalog import Catalog
from ..tools.snapshot import Snapshot
from .models import Embedders, Model, Moved
from .shared_usage import SharedUsage
from .shortlists import Shortlists
from .views import TOOLS_KEPT, Mirror, MirrorSnapshot, Window


class SharedBackend(Backend):
    def __init__(self, view: Mirror | Window, usage: SharedUsage) -> None:
        self._view = view
        self._usage = usage
        self._opened = usage.replica.model.encoder, view.totals.maker

    def encoder(self, embedder: object, cache_dir: Path | None) -> Callable[[], Encoder] | None:
        """The catalog's. `embedder` may name that one, or the one that the catalog had when it was opened."""
        replica, (first, maker) = self._usage.replica, self._opened
        if embedder is not None and embedder is not ...:
            given = Embedders(embedder, replica.database.schema, None)
            if not given.include(maker):
                given.encoder(self._view.totals.maker)  # This raises for another embedder.
        encoder = replica.model.encoder or first
        return None if embedder is None or encoder is None else lambda: encoder

    def indexes(self, catalog: Catalog, scoring: Scoring) -> IndexSource:
        if isinstance(self._view, Window):
            return _WindowIndexes(self._view, scoring, self._usage)
        return _MirrorIndex(catalog, scoring, self._usage)


class _MirrorIndex(LiveIndex):
    _last: tuple[Model, Scoring] | None = None

    def _inputs(self, snapshot: Snapshot) -> tuple[Scoring, Pairs, Mapping[str, Vectors]]:
        assert isinstance(snapshot, MirrorSnapshot)
        model = snapshot.model
        if self._last is None or self._last[0] is not model:
            self._last = model, _scoring_with(self._scoring, model.encoder)
        return self._last[1], *model.learned


class _WindowIndexes:
    """The `IndexSource` of a catalog that is not held in memory. A search that meets a move begins again."""

    def __init__(self, window: Window, scoring: Scoring, usage: SharedUsage) -> None:
        self.usage: Usage = usage
        self._replica = usage.replica
        self._window = window
        self._scoring = scoring
        self._indexing = Lock()
        self._last: Shortlists | None = None

    def widening(self, search: Search, plan: Plan) -> Iterator[Index]:
        while True:
            try:
                yield from self._shortlists().widening(search, plan)
                return
            except Moved:
                self._replica.catch_up()

    def prepare(self, progress: Progress) -> None:
        """There is nothing to build."""

    def check_browsable(self, snapshot: Snapshot) -> None:
        if len(snapshot.tools) > TOOLS_KEPT:
            raise ToolCallError("This catalog is too large to browse. Search it instead.")

    def vectors(self, snapshot: Snapshot, ids: Sequence[str]) -> Vectors | None:
        return self._shortlists().vectors(ids)

    def _shortlists(self) -> Shortlists:
        model, last = self._replica.model, self._last
        if last is None or last.model is not model:
            scoring = _scoring_with(self._scoring, model.encoder)
            self._last = last = Shortlists(self._window, scoring, model, self._indexing)
        return last


def _scoring_with(scoring: Scoring, encoder: Encoder | None) -> Scoring:
    """A selector's scoring with another encoder, or with none."""
    if scoring.encoder is None or scoring.encoder is encoder:
        return scoring
    scorers: list[Scorer] = []
    for scorer in scoring.scorers:
        if not isinstance(scorer, DenseScorer):
            scorers.append(scorer)
        elif encoder:
            scorers.append(scorer.using(encoder))
    if not scorers:  # The ranking asks for the scorers by the selector's names, and must get an answer.
        scorers = [BM25Scorer(scoring.weights)]
        scorers[0].name = DenseScorer.name
    return scoring._replace(scorers=scorers, encoder=encoder)

"""Where a catalog's vectors, usage and indexes are kept."""

from collections.abc import Callable
from pathlib import Path
from types import EllipsisType

from ...models.encoder import Encoder
from ...models.loading import DEFAULT_EMBEDDER, load_embedder
from ...tools.catalog import Catalog
from ..scorers.learned import Usage
from .index import Indexes, Scoring
from .live import LiveIndex


class Backend:
    """Each selector keeps its own, in memory. A shared catalog brings a subclass, as its `backend`."""

    def encoder(
        self, embedder: object | EllipsisType, cache_dir: Path | None
    ) -> Callable[[], Encoder] | None:
        """What loads the model, or None for lexical search alone."""
        if embedder is None:
            return None
        return lambda: Encoder(load_embedder(DEFAULT_EMBEDDER if embedder is ... else embedder), cache_dir)

    def indexes(self, catalog: Catalog, scoring: Scoring) -> Indexes:
        return LiveIndex(catalog, scoring, Usage())

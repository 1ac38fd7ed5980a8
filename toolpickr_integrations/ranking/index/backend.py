"""Where a catalog's vectors, usage and indexes are kept."""

from collections.abc import Callable
from pathlib import Path
from types import EllipsisType

from ...models.encoder import Encoder
from ...models.loading import DEFAULT_EMBEDDER, load_embedder
from ...tools.catalog import Catalog
from ..scorers.learned import Usage
from ..scoring import Scoring
from .live import LiveIndex
from .source import IndexSource


class Backend:
    """Gives a selector an encoder and an index in memory. A shared catalog's `backend` is a subclass."""

    def encoder(
        self, embedder: object | EllipsisType, cache_dir: Path | None
    ) -> Callable[[], Encoder] | None:
        """A function that loads the model, or None for lexical search alone."""
        if embedder is None:
            return None
        return lambda: Encoder(load_embedder(DEFAULT_EMBEDDER if embedder is ... else embedder), cache_dir)

    def indexes(self, catalog: Catalog, scoring: Scoring) -> IndexSource:
        return LiveIndex(catalog, scoring, Usage())

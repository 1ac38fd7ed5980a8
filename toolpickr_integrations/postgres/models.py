"""Which embedder goes with the stored vectors, when a catalog is opened and after it has been moved."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .._support.forking import cached_property
from ..errors import ConfigurationError, ModelError
from ..models.base import Vectors
from ..models.cache import PROBE_TOLERANCE
from ..models.encoder import Encoder
from ..models.loading import DEFAULT_EMBEDDER, UNTUNED_EMBEDDER, load_embedder
from ..models.minilm import MiniLM
from ..ranking.scorers.learned import Pairs
from .tables import Maker, Stamp

logger = logging.getLogger(__name__)


class Moved(Exception):
    """The catalog has changed its embedder since the work began. Catch up, and begin again."""


@dataclass(eq=False)
class Model:
    """One embedder's time in a catalog. A request or a write works with one, so vectors never mix.

    Attributes:
        encoder: None if the catalog has no vectors, or if this process cannot make their like.
        problem: In the second case, why not.
        learned: The learned requests and their vectors. The pair is replaced, never changed.
    """

    stamp: Stamp = ()
    encoder: Encoder | None = None
    problem: str | None = None
    learned: tuple[Pairs, Mapping[str, Vectors]] = field(default=({}, {}), repr=False)

    def check(self, stamp: Stamp) -> None:
        if stamp != self.stamp:
            raise Moved


class Candidate:
    """An encoder that may have made a catalog's vectors. It is probed at most once."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    @cached_property
    def maker(self) -> Maker:
        embedder = self.encoder.embedder
        return Maker(embedder.name, embedder.opaque, self.encoder.probe().tolist())

    def is_(self, maker: Maker) -> bool:
        if maker.probe is None:
            return False
        embedder = self.encoder.embedder
        if not (maker.opaque or embedder.opaque) or not any(maker.probe):  # Zeros say nothing of the model.
            return maker.name == embedder.name
        ours, theirs = np.array(self.maker.probe), np.array(maker.probe)
        return len(ours) == len(theirs) and bool(np.linalg.norm(ours - theirs) <= PROBE_TOLERANCE)


class Embedders:
    """Those that a process may use: the one that it was given or, for `...`, either local model."""

    def __init__(self, spec: object, schema: str, cache_dir: Path | None) -> None:
        self._schema = schema
        self._cache_dir = cache_dir
        self._given = None if spec is ... else [] if spec is None else list(self._load(spec))

    def for_new_tables(self) -> Maker:
        candidates = self._load(DEFAULT_EMBEDDER) if self._given is None else self._given
        return next((candidate.maker for candidate in candidates), Maker())

    def include(self, maker: Maker) -> bool:
        return any(candidate.is_(maker) for candidate in self._given or ())

    def encoder(self, maker: Maker) -> Encoder | None:
        """The encoder that gives vectors like the stored ones. Raises if there is none."""
        if self._given == [] and maker.probe is None:
            return None
        for candidate in self._local(maker) if self._given is None else self._given:
            if candidate.is_(maker):
                return candidate.encoder
        ours = self._given[0].encoder.embedder.name if self._given else None
        raise ConfigurationError(
            f"The catalog in schema '{self._schema}' was made with the embedder {maker.name}, but this is "
            f"{'the default' if self._given is None else ours}"
            f"{', which gives other vectors' if ours and ours == maker.name else ''}. Pass the same "
            f"embedder, or move the catalog with: toolpickr reembed URL --schema {self._schema} --embedder E"
        )

    def following(self, last: Model, maker: Maker, stamp: Stamp) -> Model:
        """The model after `last`. Only the first must be usable, as a running replica has to go on."""
        if last.encoder:
            last.encoder.forget_requests()
        try:
            return Model(stamp, self.encoder(maker))
        except (ConfigurationError, ModelError) as error:
            if not last.stamp:
                raise
            problem = (
                f"The catalog in schema '{self._schema}' has moved to the embedder {maker.name}. Until it is "
                "opened again with that one, this replica matches words alone, and cannot publish or learn."
            ) + (f" {error}" if isinstance(error, ModelError) else "")
            logger.warning("%s", problem)
            return Model(stamp, None, problem)

    def _local(self, maker: Maker) -> Iterator[Candidate]:
        if maker.probe is not None and maker.name != MiniLM.name:
            yield from self._load(DEFAULT_EMBEDDER)
        if maker.name == MiniLM.name or maker.opaque:
            yield from self._load(UNTUNED_EMBEDDER)

    def _load(self, spec: object) -> Iterator[Candidate]:
        embedder = load_embedder(spec)
        for each in filter(None, (embedder, embedder.earlier)):
            yield Candidate(Encoder(each, self._cache_dir))

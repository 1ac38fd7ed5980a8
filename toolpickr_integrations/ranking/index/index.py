"""Tools that are ready to be scored, and what the ranker asks of whatever supplies them."""

import bisect
import functools
from collections import ChainMap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from ..._support.forking import cached_property
from ...errors import ConfigurationError
from ...messages.conversation import Event
from ...models.base import Vectors
from ...tools.snapshot import Snapshot
from ...tools.tool import Tool
from ..degrade import Failures
from ..fusion import Evidence, gather
from ..protocols import Scorer, Scores, ScoreTexts
from ..scorers.dense import DenseIndex, DenseScorer, Progress
from ..scorers.kernels import SHORTLIST
from ..scorers.learned import Pairs, Usage, UsageIndex, example_requests, labelled

# Without the cosine, BM25 has to fill the scale that the fusion's thresholds are set on.
_BM25_ALONE = 3.5


@dataclass(frozen=True)
class Index:
    """One snapshot, ready to be scored. Columns follow `ids`, which are sorted.

    Attributes:
        reach: How far down its ranking can be trusted, if it is approximate or only some of the catalog.
    """

    snapshot: Snapshot
    ids: list[str] = field(default_factory=list)
    parts: Mapping[str, ScoreTexts] = field(default_factory=dict)
    usage: UsageIndex | None = None
    reach: int | None = None

    def column(self, tool_id: str) -> int:
        """The column of a tool that is in this index."""
        return bisect.bisect_left(self.ids, tool_id)

    @property
    def dense(self) -> DenseIndex | None:
        part = self.parts.get(DenseScorer.name)
        return part if isinstance(part, DenseIndex) else None

    @cached_property
    def approximation(self) -> "Index | None":
        """The same index, searched by its sketch."""
        if self.dense is None or self.dense.sketch is None:
            return None
        parts: dict[str, ScoreTexts] = {
            **self.parts,
            DenseScorer.name: functools.partial(self.dense, approximate=True),
        }
        return replace(self, parts=parts, reach=SHORTLIST // 10)

    @cached_property
    def namespaces(self) -> Mapping[str | None, list[int]]:
        columns: dict[str | None, list[int]] = {}
        for column, tool_id in enumerate(self.ids):
            columns.setdefault(self.snapshot.tools[tool_id].namespace, []).append(column)
        return columns


class Search(NamedTuple):
    """One request for the best `depth` tools that `keep` accepts.

    Attributes:
        namespaces: If given, `keep` accepts no tool outside them, so no other need be looked at.
    """

    events: Sequence[Event]
    depth: int
    keep: Callable[[Tool], bool]
    namespaces: Collection[str | None] | None


class Scoring:
    """The scorers with their weights, and how an index of theirs weighs a conversation."""

    def __init__(
        self,
        scorers: Sequence[Scorer],
        weights: Mapping[str, float],
        failures: Failures,
        result_weight: float,
    ) -> None:
        self.scorers = scorers
        self.failures = failures
        self.encoder = next((s.encoder for s in scorers if isinstance(s, DenseScorer)), None)
        self._weights = {scorer.name: scorer.weight * weights.get(scorer.name, 1) for scorer in scorers}
        self._result_weight = result_weight

    def evidence(self, index: Index, events: Sequence[Event]) -> Evidence | None:
        return gather(events, functools.partial(self._score, index), self._result_weight)

    def texts(self, events: Sequence[Event]) -> list[Sequence[str]]:
        """All that `evidence` may score, by message. With no match, it looks as far back as it ever would."""
        asked = []

        def note(texts: Sequence[str]) -> dict[str, Scores]:
            asked.append(texts)
            return {}

        gather(events, note, self._result_weight)
        return asked

    def _score(self, index: Index, texts: Sequence[str]) -> dict[str, Scores]:
        """Each working scorer's weighted scores, with a row per text."""
        weighted: dict[str, Scores] = {}
        for name, score in index.parts.items():
            if (scores := self.failures.attempt(name, functools.partial(score, texts))) is not None:
                weighted[name] = _checked(name, scores, (len(texts), len(index.ids))) * self._weights[name]
        if weighted.keys() == {"bm25"}:
            weighted["bm25"] *= _BM25_ALONE
        if index.usage and weighted and weighted.keys() >= index.parts.keys():
            adjust = functools.partial(index.usage.adjust, texts, functools.reduce(np.add, weighted.values()))
            if (change := self.failures.attempt("usage", adjust)) is not None:
                weighted["usage"] = change
        return weighted


class Indexes(Protocol):
    """Where a selector's indexes come from: this process's memory, or a database."""

    usage: Usage

    def attempts(self, search: Search) -> Iterator[tuple[Index, Evidence | None]]:
        """At least one. The ranker takes the next only if too few allowed tools were within reach."""
        ...

    def prepare(self, progress: Progress) -> None: ...

    def browsable(self, snapshot: Snapshot) -> Snapshot:
        """`snapshot`, or an earlier one if its vectors would have to be waited for."""
        ...

    def vectors(self, snapshot: Snapshot, ids: Sequence[str]) -> Vectors | None:
        """A row for each of these tools, once they are embedded. None without a working embedder."""
        ...


def assemble(
    snapshot: Snapshot,
    ids: list[str],
    parts: Mapping[str, Callable[[], ScoreTexts]],
    failures: Failures,
    pairs: Pairs,
    *vectors: Mapping[str, Vectors],
) -> tuple[Index, bool]:
    """An index of the parts that could be built, with what was learned, and whether nothing failed.

    Args:
        vectors: Those of learned requests that need not be embedded again.
    """
    built = {
        name: part for name, build in parts.items() if (part := failures.attempt(name, build)) is not None
    }
    index, usage = Index(snapshot, ids, built), None
    tools = list(map(snapshot.tools.__getitem__, ids))
    if requests := labelled(tools, ids, pairs):
        known = _known_requests(snapshot, *vectors)
        usage = failures.attempt("usage", lambda: UsageIndex(requests, tools, index.dense, known))
    return replace(index, usage=usage), len(built) == len(parts) and bool(usage) == bool(requests)


def _known_requests(snapshot: Snapshot, *others: Mapping[str, Vectors]) -> Mapping[str, Vectors]:
    """The vectors of the examples that came with the tools, and those in `others`."""
    examples = {
        request: vector
        for tool_id, vectors in snapshot.vectors.items()
        if len(vectors) > 1
        for request, vector in zip(example_requests(snapshot.tools[tool_id]), vectors[1:], strict=True)
    }
    return ChainMap(examples, *others)  # type: ignore[arg-type]  # It is only read.


def _checked(name: str, scores: object, shape: tuple[int, int]) -> Scores:
    array = np.asarray(scores, dtype=np.float32)
    if array.shape != shape or not np.isfinite(array).all():
        raise ConfigurationError(
            f"The scorer '{name}' gave an array of shape {array.shape}. It must give finite numbers, with a "
            f"row for each text and a column for each tool: {shape}."
        )
    return array

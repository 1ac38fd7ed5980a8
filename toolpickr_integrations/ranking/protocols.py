"""What goes into the ranking and comes out of it, and the protocols for users' own stages."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..messages.conversation import Event
from ..tools.snapshot import Snapshot
from ..tools.tool import Tool

Scores = NDArray[np.float32]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
ScoreTexts = Callable[[Sequence[str]], Scores]


class Search(NamedTuple):
    """One request for the best `depth` tools of `snapshot` that `keep` accepts.

    Attributes:
        namespaces: If given, `keep` accepts no tool outside them, so no other need be looked at.
        scored: Searches with the same `keep` may share one dict, so that a request is scored once.
    """

    events: Sequence[Event]
    snapshot: Snapshot
    depth: int
    keep: Callable[[Tool], bool]
    namespaces: Collection[str | None] | None
    scored: dict[object, Any] | None = None


@dataclass(frozen=True)
class Match:
    """A tool with its score. `signals` holds what each stage added, and sums to `score`."""

    tool: Tool
    score: float
    signals: Mapping[str, float]


@runtime_checkable
class Scorer(Protocol):
    """One kind of evidence. A tool's score is the sum of `weight` times each scorer's value."""

    name: str
    weight: float

    def index(self, tools: Sequence[Tool]) -> ScoreTexts:
        """Return a function from texts to an array with a row per text and a column per tool.

        Called after each change of the catalog, by one thread at a time. Functions that were returned
        earlier must keep working.
        """
        ...


@runtime_checkable
class Reranker(Protocol):
    """Gives the best few matches new scores, usually with a slower model."""

    def rerank(self, query: str, matches: Sequence[Match]) -> Sequence[float]:
        """A new score for each match, in the order given. Higher is better."""
        ...

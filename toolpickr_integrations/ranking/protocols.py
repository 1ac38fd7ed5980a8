"""The protocols that the stages of the ranking follow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..tools.tool import Tool

Scores = NDArray[np.float32]
Rows = NDArray[np.intp]
ScoreTexts = Callable[[Sequence[str]], Scores]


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
    """Takes a closer look at the best few matches."""

    def rerank(self, query: str, matches: Sequence[Match]) -> Sequence[float]:
        """A new score for each match, in the order given. Higher is better."""
        ...

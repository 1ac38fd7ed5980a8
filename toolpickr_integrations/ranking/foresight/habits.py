"""What learned runs say about the next tool: in all, for such requests, and after the same calls."""

from collections.abc import Sequence

import numpy as np

from ..protocols import Scores
from ..scorers.learned import UsageView
from .features import Evidence

LATER = 0.5  # A tool counts this much less for each other new tool that comes before it.
_ALIKE = 0.12  # A request counts e times less for each step of this size in its similarity.
_SHARED = 4.0  # A run that has none of the calls so far counts e to this power less than one with them all.
_RARE = 0.01  # Shares are read on a log scale from about here up.


class Habits:
    """The uses that one caller may learn from, as arrays with an entry for each tool of each use."""

    def __init__(self, usage: UsageView) -> None:
        uses = usage.uses
        self._requests = np.array([request for request, _ in uses], np.intp)
        self._counts = np.array([use.times for _, use in uses], np.float32)
        entries = [
            (number, column, place >= len(use.before))
            for number, (_, use) in enumerate(uses)
            for place, column in enumerate((*use.before, *use.columns))
        ]
        self._use, self._column, self._own = np.array(entries, np.intp).reshape(-1, 3).T
        self._starts = np.searchsorted(self._use, np.arange(len(uses)))
        self._follows = np.where(np.diff(self._use, prepend=-1), -1, np.roll(self._column, 1))

    @classmethod
    def of(cls, usage: UsageView) -> "Habits":
        if cls not in usage.derived:
            usage.derived[cls] = cls(usage)
        found: Habits = usage.derived[cls]
        return found

    def evidence(self, similarity: Scores, called: Sequence[int], size: int) -> Evidence:
        """All is zero for a tool that was never used, which so keeps its odds against the others of its kind.

        Args:
            similarity: The request's, to each learned one.
            called: The columns that this conversation has called, the latest last.
        """
        done = np.isin(self._column, called)
        waiting = ~done & (self._own > 0)
        passed: np.ndarray = np.cumsum(waiting) - waiting
        soon = waiting * LATER ** (passed - passed[self._starts][self._use]).astype(np.float32)
        missed = np.bincount(self._use, ~done & (self._own == 0))
        alike = np.exp((np.minimum(similarity[self._requests], 1) - 1) / _ALIKE)
        together = np.exp(_SHARED * (np.bincount(self._use, done) + 1) / (len(called) + missed + 1) - _SHARED)
        is_next = waiting & (self._follows == (called[-1] if called else -1))
        had_last = np.bincount(self._use, self._column == called[-1]) > 0 if called else missed == 0
        tools, rest = {}, {}
        # Each with the weight of unseen runs, which keeps a few runs from counting as certain.
        for name, weights, unseen, entries in (
            ("learned: for such requests", alike, 0.05, waiting),
            ("learned: for both", alike * together, 0.02, soon),
            ("learned: after the last call", had_last, 2, is_next),
        ):
            weighted = self._counts * weights
            shares = np.bincount(self._column, weighted[self._use] * entries, size) / (
                weighted.sum() + unseen
            )
            tools[name] = np.log1p(shares / _RARE).astype(np.float32)
            rest[name] = float(weighted.sum() / (weighted.sum() + unseen))
        both = self._counts * alike * together
        finished = both[np.bincount(self._use, waiting) == 0].sum() / (both.sum() + 0.02)
        return Evidence(tools, rest | {"learned: such runs were done": float(np.log1p(finished / _RARE))})

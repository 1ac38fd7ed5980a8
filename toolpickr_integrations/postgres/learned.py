"""Finding candidates by the requests that have been learned. Those are few enough to hold in memory."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np

from .._support.forking import cached_property
from ..models.base import Vectors
from ..ranking.scorers.kernels import inner_products
from ..ranking.scorers.learned import Pairs, used_tools, without
from ..ranking.scorers.tfidf import TfidfIndex
from ..ranking.text.words import terms

_NEIGHBOURS = 10  # Learned requests whose tools become candidates, for each text.
_MOST_CHECKED = 1_000  # Tools that are read, for each text, to find that many that the caller may use.

Denied = Callable[[Collection[str]], set[str]]  # Gives those of these ids that the caller may not use.


class LearnedRequests:
    def __init__(self, pairs: Pairs, vectors: Mapping[str, Vectors]) -> None:
        self.pairs = pairs
        self.vectors = vectors
        self._requests = list(pairs)
        self._by_tool = defaultdict(list)
        for request, uses in pairs.items():
            for tool_id in used_tools(uses):
                self._by_tool[tool_id].append(request)

    def near(self, texts: Sequence[str], queries: Vectors | None, denied: Denied) -> set[str]:
        """The tools that served the requests most like these, among the caller's."""
        if not self.pairs or not texts:
            return set()
        alike = self._tfidf(texts) if queries is None else inner_products(queries, self._matrix)
        found: set[str] = set()
        for order in np.argsort(-alike, axis=1, kind="stable"):
            depth = _NEIGHBOURS
            while True:
                requests = [self._requests[row] for row in order[:depth]]
                own, checked = self._allowed(requests, denied)
                if len(own) >= _NEIGHBOURS or depth >= len(order) or checked >= _MOST_CHECKED:
                    break
                depth *= 4
            found.update(*map(used_tools, list(own.values())[:_NEIGHBOURS]))
        return found

    def of_tools(self, ids: Iterable[str], denied: Denied) -> Pairs:
        return self._allowed({request for key in ids for request in self._by_tool.get(key, ())}, denied)[0]

    def _allowed(self, requests: Iterable[str], denied: Denied) -> tuple[Pairs, int]:
        """These requests without the uses that have a denied tool, and how many tools were checked."""
        pairs = {request: self.pairs[request] for request in requests}
        ids = used_tools(use for uses in pairs.values() for use in uses)
        barred = denied(ids)
        return without(pairs, lambda _, use: not barred.isdisjoint(use.tools)), len(ids)

    @cached_property
    def _tfidf(self) -> TfidfIndex:
        return TfidfIndex(list(map(terms, self._requests)))

    @cached_property
    def _matrix(self) -> Vectors:
        return np.array([self.vectors[request] for request in self._requests])

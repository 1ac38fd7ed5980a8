"""Finding candidates by the requests that have been learned. Those are few enough to hold in memory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .._support.forking import cached_property
from ..models.base import Vectors
from ..ranking.scorers.kernels import inner_products
from ..ranking.scorers.learned import Pairs
from ..ranking.scorers.tfidf import TfidfIndex
from ..ranking.text.words import terms

_NEIGHBOURS = 10  # Learned requests whose tools become candidates, for each text.


class LearnedRequests:
    def __init__(self, pairs: Pairs, vectors: Mapping[str, Vectors]) -> None:
        self.pairs = pairs
        self.vectors = vectors
        self._requests = list(pairs)
        self._by_tool = defaultdict(list)
        for request, ids in pairs.items():
            for tool_id in ids:
                self._by_tool[tool_id].append(request)

    def near(self, texts: Sequence[str], queries: Vectors | None) -> set[str]:
        """The tools that served the requests most like these."""
        if not self.pairs or not texts:
            return set()
        alike = self._tfidf(texts) if queries is None else inner_products(queries, self._matrix)
        nearest = np.argsort(-alike, axis=1, kind="stable")[:, :_NEIGHBOURS]
        return {tool_id for row in nearest.flat for tool_id in self.pairs[self._requests[row]]}

    def of_tools(self, ids: Iterable[str]) -> Pairs:
        return {request: self.pairs[request] for key in ids for request in self._by_tool.get(key, ())}

    @cached_property
    def _tfidf(self) -> TfidfIndex:
        return TfidfIndex(list(map(terms, self._requests)))

    @cached_property
    def _matrix(self) -> Vectors:
        return np.array([self.vectors[request] for request in self._requests])

"""Learning from requests that are known to need certain tools. Nothing is trained: they are indexed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import permutations

import numpy as np

from ..._support.forking import Lock
from ..._support.text import keep_ends
from ...models.base import Vectors, normalise
from ...tools.tool import Tool
from ..protocols import Scores
from ..text.documents import ToolTerms
from ..text.words import terms
from ..weights import Weights
from .dense import DenseIndex, query_text, request_vectors
from .kernels import inner_products
from .postings import Counts, Postings
from .tfidf import TfidfIndex

MAX_REQUESTS = 10_000  # Learned requests that are kept.
MAX_REQUEST = 1_000  # Characters of each, half from each end.
_MAX_LABELS = 30  # Tools that are kept for one request, the most used first.
_MAX_PARTNERS = 10  # A request with more tools makes no partners, as their pairs grow with the square.

Pairs = Mapping[str, Counter[str]]


class Usage:
    """Requests, oldest first, and how often each tool served them. `pairs` is replaced, never changed.

    Attributes:
        vectors: By request, the vectors that a shared catalog has stored.
    """

    def __init__(self) -> None:
        self.pairs: Pairs = {}
        self.vectors: Mapping[str, Vectors] = {}
        self._lock = Lock()

    def learn(self, pairs: Iterable[tuple[str, Sequence[str]]], *, repeats: bool = False) -> None:
        """Take in all the pairs or, if reading them raises, none.

        Args:
            repeats: They come from a log, which may have been read before. Those rows count only once.
        """
        new: dict[str, Counter[str]] = {}
        for request, ids in pairs:
            _add(new, keep_ends(request.strip(), MAX_REQUEST), Counter(sorted(set(ids))))
            if len(new) > 2 * MAX_REQUESTS:
                new = _bounded(new)

        def merged(earlier: Pairs) -> Pairs:
            both = dict(earlier)
            for request, counts in new.items():
                _add(both, request, counts - both[request] if repeats and request in both else counts)
            return _bounded(both)

        self._revise(merged)

    def _revise(self, change: Callable[[Pairs], Pairs]) -> None:
        with self._lock:
            self.pairs = change(self.pairs)


def _add(pairs: dict[str, Counter[str]], request: str, counts: Counter[str]) -> None:
    earlier = pairs.pop(request, None)
    pairs[request] = Counter(dict((counts + earlier).most_common(_MAX_LABELS))) if earlier else counts


def _bounded(pairs: Pairs) -> dict[str, Counter[str]]:
    """Drop the oldest requests of the busiest tools, so that rarely used tools keep theirs."""
    if len(pairs) <= MAX_REQUESTS:
        return dict(pairs)
    newer: Counter[str] = Counter()
    crowding = {}
    for request, ids in reversed(list(pairs.items())):
        crowding[request] = min(newer[tool_id] for tool_id in ids)
        newer.update(ids.keys())
    kept = set(sorted(crowding, key=crowding.__getitem__)[:MAX_REQUESTS])
    return {request: ids for request, ids in pairs.items() if request in kept}


def example_requests(tool: Tool) -> list[str]:
    return [request for example in tool.examples if (request := keep_ends(example.strip(), MAX_REQUEST))]


def labelled(
    tools: Sequence[Tool], ids: Sequence[str], pairs: Pairs, weights: Weights
) -> dict[str, list[int]]:
    """Each example and learned request with the columns of its tools, in an order that is always the same."""
    columns = {tool_id: column for column, tool_id in enumerate(ids)} if pairs else {}
    found: dict[str, set[int]] = defaultdict(set)
    for request, used in pairs.items():
        least = weights.stray_share * max(used.values())  # A common request collects a few stray calls.
        found[request].update(columns[key] for key, n in used.items() if key in columns and n >= least)
    for column, tool in enumerate(tools):
        for example in example_requests(tool) if tool.examples else ():
            found[example].add(column)
    return {request: sorted(found[request]) for request in sorted(found) if request and found[request]}


class UsageIndex:
    """Reorders the tools that have examples or learned requests, by how near those are to a text.

    The other tools keep their places, so they stay findable.

    Args:
        known: The vectors of any requests that have been embedded.
    """

    def __init__(
        self,
        requests: Mapping[str, list[int]],
        tools: Sequence[Tool],
        dense: DenseIndex | None,
        known: Mapping[str, Vectors],
        weights: Weights,
    ) -> None:
        self._weights = weights
        self._labels = list(requests.values())
        by_column = defaultdict(list)
        for number, columns in enumerate(self._labels):
            for column in columns:
                by_column[column].append(number)
        self._columns = np.array(sorted(by_column))
        groups = [by_column[column] for column in self._columns.tolist()]
        self._members = np.concatenate(groups)
        self._starts = np.cumsum([0, *map(len, groups[:-1])])
        # A request for three tools says a third as much about each.
        self._shares = 1 / np.array(list(map(len, self._labels)), dtype=np.float32)[self._members]
        # The more requests the tools have, the less their own text counts.
        self._base_weight = min(len(groups) / len(requests), 1) ** weights.own_text_decay
        self._partners = _partners(self._labels, weights.partner_share)
        words = [list(dict.fromkeys(terms(request))) for request in requests]
        documents = [
            ToolTerms.of(tools[column]).brief + [word for number in group for word in words[number]]
            for column, group in zip(self._columns.tolist(), groups, strict=True)
        ]
        self._words = Postings(Counts.of(documents))
        self._dense = dense
        self.vectors: dict[str, Vectors] = {}
        if dense is None:
            self._tfidf = TfidfIndex(words)
            return
        self._requests = np.array(list(request_vectors(dense.encoder, requests, known).values()))
        self.vectors = dict(zip(requests, self._requests, strict=True))
        self._own = dense.matrix[self._columns]
        sums = np.add.reduceat(self._requests[self._members] * self._shares[:, None], self._starts)
        self._centres = normalise(weights.own_vector * self._own + sums)

    def adjust(self, texts: Sequence[str], scores: Scores) -> Scores:
        """What to add to `scores`, which have a row per text and a column per tool."""
        weights = self._weights
        alike, learned = self._compare(texts)
        adjusted = scores.copy()
        for text, row, similarity, evidence in zip(texts, adjusted, alike, learned, strict=True):
            self._words.add_scores(dict.fromkeys(terms(text)), evidence, weights.learned_words)
            before = row[self._columns]
            order = np.argsort(-(evidence + self._base_weight * before), kind="stable")
            row[self._columns[order]] = np.sort(before)[::-1]
            # Trading places cannot help when all tools with requests rank low, so the nearest request also
            # counts as a description of its tools.
            nearest = int(similarity.argmax())
            columns, closeness = self._labels[nearest], float(similarity[nearest])
            if closeness >= weights.same_request:
                row[columns] = np.maximum(row[columns], max(closeness, row.max() + weights.same_request_lead))
            elif self._columns[order[0]] in columns:
                row[columns] = np.maximum(row[columns], closeness)
            partners = self._partners.get(int(row.argmax()), [])
            row[partners] = np.maximum(row[partners], row.max() - weights.partner_gap)
        adjusted -= scores
        return adjusted

    def _compare(self, texts: Sequence[str]) -> tuple[Scores, Scores]:
        """Each text's similarity to each request, and to each tool as its requests describe it."""
        if self._dense is None:
            alike = self._tfidf(texts)
            nearest: Scores = np.maximum.reduceat(alike[:, self._members], self._starts, axis=1)
            return alike, nearest * np.float32(self._weights.learned_tfidf)
        queries = self._dense.encoder.queries(list(map(query_text, texts)))
        alike, own, centre = (
            self._dense.scaled(inner_products(queries, matrix))
            for matrix in (self._requests, self._own, self._centres)
        )
        temperature = self._weights.neighbour_temperature
        ballots = np.exp(alike / temperature)[:, self._members] * self._shares
        votes = np.add.reduceat(ballots, self._starts, axis=1)
        votes += np.exp((own + self._weights.description_bonus) / temperature) + 1e-30
        return alike, np.asarray((centre + temperature * np.log(votes)) / 2, dtype=np.float32)


def _partners(labels: Sequence[list[int]], share: float) -> dict[int, list[int]]:
    """For each tool, those that were used with it more than once, and in most of its requests."""
    uses = Counter(column for columns in labels for column in columns)
    together = Counter(
        p for columns in labels if len(columns) <= _MAX_PARTNERS for p in permutations(columns, 2)
    )
    partners = defaultdict(list)
    for (column, other), count in together.items():
        if count > 1 and count > share * uses[column]:
            partners[column].append(other)
    return dict(partners)

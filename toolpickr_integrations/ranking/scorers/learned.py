"""Learning from requests that are known to need certain tools. Nothing is trained: they are indexed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, permutations
from typing import Any, NamedTuple

import numpy as np

from ..._support.forking import Lock
from ..._support.lru import Recent
from ..._support.text import keep_ends, well_formed
from ...models.base import Vectors, normalise
from ...tools.tool import Tool
from ..degrade import Failures
from ..protocols import Scores
from ..text.documents import ToolTerms
from ..text.words import terms
from ..weights import Weights
from .copies import Copies
from .dense import DenseIndex, query_text, request_vectors
from .kernels import inner_products
from .postings import Counts, Postings
from .tfidf import TfidfIndex

MAX_REQUESTS = 10_000  # Learned requests that are kept.
MAX_REQUEST = 1_000  # Characters of each, half from each end.
MAX_BEFORE = 12  # Tools of earlier turns that a use keeps, the latest.
_MAX_USES = 200  # Different uses that are kept for one request, the most frequent first.
_MAX_PARTNERS = 10  # A request with more tools makes no partners, as their pairs grow with the square.
_EXAMPLES_CHECKED = 30  # For each text, the nearest examples that are checked for being copies.
_VIEWS_KEPT = 8  # Of the views that callers have, as much is kept as this many whole ones take.


class Use(NamedTuple):
    """The tools that together served a request once, in the order of their first calls.

    Attributes:
        before: Those that earlier turns of the conversation had called.
        source: The log that says so. It is "" for a pair that was given, and None if that is not known.
    """

    tools: tuple[str, ...]
    source: str | None = ""
    before: tuple[str, ...] = ()


class Lesson(NamedTuple):
    """One turn to learn from. The tools are as in `Use`."""

    request: str
    tools: Sequence[str]
    before: Sequence[str] = ()


Pairs = Mapping[str, Counter[Use]]


class Usage:
    """Requests, oldest first, and how often each had each use. `pairs` is replaced, never changed."""

    def __init__(self) -> None:
        self.pairs: Pairs = {}
        self._lock = Lock()

    def learn(self, lessons: Iterable[Lesson], source: str = "") -> None:
        """Take in all the lessons or, if reading them raises, none.

        Args:
            source: Names the log that they are all of. They replace what it taught before, so a row counts
                once, and one that was deleted no longer counts.
        """
        new: dict[str, Counter[Use]] = {}
        for request, ids, before in lessons:
            use = Use(tuple(dict.fromkeys(ids)), source, tuple(before[-MAX_BEFORE:]))
            _add(new, learned_text(request), Counter([use]))
            if len(new) > 2 * MAX_REQUESTS:
                new = _bounded(new)

        def replaced(request: str, use: Use) -> bool:
            return use.source == source or (use.source is None and request in new)

        def merged(earlier: Pairs) -> Pairs:
            both = without(earlier, replaced) if source else dict(earlier)
            for request, counts in new.items():
                _add(both, request, counts)
            return _bounded(both)

        self._revise(merged, source)

    def taught_by(self, source: str) -> list[str]:
        return [text for text, uses in self.pairs.items() if any(use.source == source for use in uses)]

    def forget(self, request: str) -> list[str]:
        """Drop the learned requests that hold this one, and return them."""
        gone = [known for known in self.pairs if holds(known, request)]
        self._erase(request, lambda pairs: without(pairs, lambda known, _: holds(known, request)))
        return gone

    def _erase(self, request: str, change: Callable[[Pairs], Pairs]) -> None:
        self._revise(change, "")

    def _revise(self, change: Callable[[Pairs], Pairs], source: str) -> None:
        with self._lock:
            self.pairs = change(self.pairs)


def learned_text(request: str) -> str:
    return keep_ends(request.strip(), MAX_REQUEST)


def holds(stored: str, request: str) -> bool:
    """Whether a logged or learned text is the request, or has it as one of its messages.

    A long text is stored without its middle, so there the request's two ends are enough.
    """
    whole, part = (f"\n{well_formed(text.strip())}\n" for text in (stored, request))
    end = MAX_REQUEST // 4
    return part in whole or (len(whole) > MAX_REQUEST and part[:end] in whole and part[-end:] in whole)


def without(pairs: Pairs, drop: Callable[[str, Use], bool]) -> dict[str, Counter[Use]]:
    """The pairs less these uses, and less the requests that then have none."""
    kept = {}
    for request, uses in pairs.items():
        if left := {use: count for use, count in uses.items() if not drop(request, use)}:
            kept[request] = uses if len(left) == len(uses) else Counter(left)
    return kept


def used_tools(uses: Iterable[Use]) -> set[str]:
    return {tool_id for use in uses for tool_id in use.tools}


def _add(pairs: dict[str, Counter[Use]], request: str, counts: Counter[Use]) -> None:
    earlier = pairs.pop(request, None)
    pairs[request] = Counter(dict((counts + earlier).most_common(_MAX_USES))) if earlier else counts


def _bounded(pairs: Pairs) -> dict[str, Counter[Use]]:
    """Drop the oldest requests of the busiest tools, so that rarely used tools keep theirs."""
    if len(pairs) <= MAX_REQUESTS:
        return dict(pairs)
    newer: Counter[str] = Counter()
    crowding = {}
    for request, uses in reversed(list(pairs.items())):
        ids = used_tools(uses)
        crowding[request] = min(newer[tool_id] for tool_id in ids)
        newer.update(ids)
    kept = set(sorted(crowding, key=crowding.__getitem__)[:MAX_REQUESTS])
    return {request: uses for request, uses in pairs.items() if request in kept}


def example_requests(tool: Tool) -> list[str]:
    return [request for example in tool.examples if (request := learned_text(example))]


class Served(NamedTuple):
    """A `Use` by the tools' columns, and how often it happened."""

    columns: list[int]
    times: int
    before: list[int]


class Taught(NamedTuple):
    """For one request, by column: how often each set of tools served it, and whose example it is."""

    uses: list[Served]
    owners: list[int]

    def labels(self, allowed: frozenset[int], stray_share: float) -> tuple[list[int], list[int]]:
        """All its tools for one caller, and those among them that only claim it as an example."""
        used: dict[int, int] = {}
        for columns, count, _ in self.uses:
            if allowed.issuperset(columns):  # Else it was the request of somebody with other rights.
                used |= {column: used.get(column, 0) + count for column in columns}
        least = stray_share * max(used.values(), default=0)  # A common request collects a few stray calls.
        served = {column for column, count in used.items() if count >= least}
        claimed = allowed.intersection(self.owners) - served
        return sorted(served | claimed), sorted(claimed)


def labelled(tools: Sequence[Tool], ids: Sequence[str], pairs: Pairs) -> dict[str, Taught]:
    """Each example and learned request with its tools, in an order that is always the same."""
    columns = {tool_id: column for column, tool_id in enumerate(ids)} if pairs else {}
    found: dict[str, Taught] = defaultdict(lambda: Taught([], []))
    for request, uses in pairs.items():
        for use, count in uses.items():
            if known := [columns[key] for key in use.tools if key in columns]:
                found[request].uses.append(
                    Served(known, count, [columns[key] for key in use.before if key in columns])
                )
    for column, tool in enumerate(tools):
        for example in example_requests(tool) if tool.examples else ():
            found[example].owners.append(column)
    return {request: found[request] for request in sorted(found) if request}


class UsageIndex:
    """The examples and learned requests of all tools. A caller is ranked by those of its own tools alone.

    Args:
        known: The vectors of any requests that have been embedded.
    """

    def __init__(
        self,
        requests: Mapping[str, Taught],
        tools: Sequence[Tool],
        dense: DenseIndex | None,
        known: Mapping[str, Vectors],
        weights: Weights,
    ) -> None:
        self.tools, self.dense, self.weights = tools, dense, weights
        self.taught = list(requests.values())
        self.words = [list(dict.fromkeys(terms(request))) for request in requests]
        self._numbers = defaultdict(list)  # By column, the requests that name it.
        for number, (uses, owners) in enumerate(self.taught):
            for column in {*owners, *chain.from_iterable(use.columns for use in uses)}:
                self._numbers[column].append(number)
        self.briefs = {column: ToolTerms.of(tools[column]).brief for column in self._numbers}
        self.vectors: dict[str, Vectors] = {}
        self.matrix = np.empty((0, 0), dtype=np.float32)
        if dense is not None:
            examples = [request for request, taught in requests.items() if taught.owners]
            found = request_vectors(dense.encoder, examples, known)
            learned = [request for request in requests if request not in found]
            found |= request_vectors(dense.encoder, learned, known, "private")
            self.matrix = np.array([found[request] for request in requests])
            self.vectors = dict(zip(requests, self.matrix, strict=True))
        self._views: Recent[frozenset[int], UsageView] = Recent(_VIEWS_KEPT * len(requests), len)

    def view(self, keep: Callable[[Tool], bool]) -> "UsageView | None":
        """What would have been learned if only the tools that `keep` accepts had ever been used."""
        allowed = frozenset(column for column in self._numbers if keep(self.tools[column]))
        if (view := self._views.get([allowed]).get(allowed)) is None:
            numbers = sorted({number for column in allowed for number in self._numbers[column]})
            labels = {n: self.taught[n].labels(allowed, self.weights.stray_share) for n in numbers}
            if not (labels := {number: found for number, found in labels.items() if found[0]}):
                return None
            self._views.keep({allowed: (view := UsageView(self, labels, allowed))})
        return view


class UsageView:
    """Reorders the tools that have examples or learned requests, by how near those are to a text.

    The other tools keep their places, so they stay findable.

    Args:
        labels: By a request's number in `index`, what `Taught.labels` gave.
        allowed: The columns that the caller may use, of those that have requests.

    Attributes:
        uses: Each with the place of its request in `alike`.
        derived: By their class, what later stages have worked out for this view.
    """

    def __init__(
        self, index: UsageIndex, labels: Mapping[int, tuple[list[int], list[int]]], allowed: frozenset[int]
    ) -> None:
        self.allowed = allowed
        self.uses = [
            (place, use._replace(before=[column for column in use.before if column in allowed]))
            for place, number in enumerate(labels)
            for use in index.taught[number].uses
            if allowed.issuperset(use.columns)
        ]
        self.derived: dict[type, Any] = {}
        weights, dense = self._weights, self._dense = index.weights, index.dense
        self._labels = [columns for columns, _ in labels.values()]
        self._rows, self._matrix = np.array(list(labels)), index.matrix
        words = [index.words[number] for number in labels]
        by_column = defaultdict(list)
        for number, columns in enumerate(self._labels):
            for column in columns:
                by_column[column].append(number)
        self._columns = np.array(sorted(by_column))
        groups = [by_column[column] for column in self._columns.tolist()]
        self._members = np.concatenate(groups)
        self._owners = np.repeat(self._columns, list(map(len, groups)))
        self._starts = np.cumsum([0, *map(len, groups[:-1])])
        # A request for three tools says a third as much about each.
        self._shares = 1 / np.array(list(map(len, self._labels)), dtype=np.float32)[self._members]
        # The more requests the tools have, the less their own text counts.
        self._base_weight = min(len(groups) / len(labels), 1) ** weights.own_text_decay
        self._partners = _partners(self._labels, weights.partner_share)
        documents = [
            index.briefs[column] + [word for number in group for word in words[number]]
            for column, group in zip(self._columns.tolist(), groups, strict=True)
        ]
        self._words = Postings(Counts.of(documents))
        claimed = [columns for _, columns in labels.values()]
        members = zip(self._members.tolist(), self._owners.tolist(), strict=True)
        self._examples = np.flatnonzero([column in claimed[number] for number, column in members])
        self._request_words = words
        self._copies = Copies(index.tools, dense, weights)
        if dense is None:
            self._tfidf = TfidfIndex(words)
            return
        self._own = dense.matrix[self._columns]
        sums = np.add.reduceat(index.matrix[self._rows[self._members]] * self._shares[:, None], self._starts)
        self._centres = normalise(weights.own_vector * self._own + sums)

    def __len__(self) -> int:
        return len(self._labels)

    def adjust(self, texts: Sequence[str], scores: Scores) -> Scores:
        """What to add to `scores`, which have a row per text and a column per tool."""
        weights = self._weights
        queries = self._dense.encoder.queries(list(map(query_text, texts))) if self._dense else None
        adjusted = scores.copy()
        for n, (text, row) in enumerate(zip(texts, adjusted, strict=True)):
            query = None if queries is None else queries[n : n + 1]
            similarity = self._similarity(text, query)[self._members]
            copied = self._copied(similarity, row)
            similarity[copied] = -1
            evidence = self._evidence(similarity, query)
            self._words.add_scores(dict.fromkeys(terms(text)), evidence, weights.learned_words)
            # The words and the centre of a tool that copies are tainted too, so it keeps its place.
            trading = ~np.isin(self._columns, self._owners[copied])
            traders = self._columns[trading]
            before = row[traders]
            ranked = traders[np.argsort(-(evidence[trading] + self._base_weight * before), kind="stable")]
            row[ranked] = np.sort(before)[::-1]
            row[traders] = np.maximum(row[traders], before - weights.most_lost / self._base_weight)
            # Trading places cannot help when all tools with requests rank low, so the nearest request also
            # counts as a description of its tools.
            closeness = float(similarity.max())
            nearest = self._members == self._members[similarity == closeness].min()
            columns = self._owners[nearest & (similarity == closeness)]
            if closeness >= weights.same_request:
                row[columns] = np.maximum(row[columns], max(closeness, row.max() + weights.same_request_lead))
            elif len(ranked) and ranked[0] in columns:
                row[columns] = np.maximum(row[columns], closeness)
            partners = self._partners.get(int(row.argmax()), [])
            row[partners] = np.maximum(row[partners], row.max() - weights.partner_gap)
        adjusted -= scores
        return adjusted

    def alike(self, request: str, failures: Failures) -> Scores:
        """A request's similarity to each learned one. All are zero if the embedder fails."""
        text, dense = learned_text(request), self._dense
        if not text or dense is None:
            return self._tfidf([text])[0] if text else np.zeros(len(self), np.float32)
        found = failures.attempt(
            "dense", lambda: self._similarity(text, dense.encoder.queries([query_text(text)]))
        )
        return np.zeros(len(self), np.float32) if found is None else found

    def _similarity(self, text: str, query: Vectors | None) -> Scores:
        """The text's similarity to each request."""
        if self._dense is None or query is None:
            return np.asarray(self._tfidf([text])[0])
        return np.asarray(self._dense.scaled(inner_products(query, self._matrix))[0, self._rows])

    def _copied(self, similarity: Scores, row: Scores) -> list[int]:
        """Of the examples nearest to a text, those that describe one of its best tools and not their own."""
        if not len(self._examples):
            return []
        near = self._examples[np.argsort(-similarity[self._examples], kind="stable")[:_EXAMPLES_CHECKED]]
        numbers = self._members[near]
        found = self._copies.among(
            self._owners[near].tolist(),
            [self._request_words[number] for number in numbers],
            self._matrix[self._rows[numbers]] if self._dense else None,
            [self._labels[number] for number in numbers],
            row,
        )
        return list(near[found])

    def _evidence(self, similarity: Scores, query: Vectors | None) -> Scores:
        """A text's similarity to each tool as its requests describe it."""
        if self._dense is None or query is None:
            nearest: Scores = np.maximum.reduceat(similarity, self._starts)
            return nearest * np.float32(self._weights.learned_tfidf)
        own, centre = (self._dense.scaled(inner_products(query, m))[0] for m in (self._own, self._centres))
        temperature = self._weights.neighbour_temperature
        votes = np.add.reduceat(np.exp(similarity / temperature) * self._shares, self._starts)
        votes += np.exp((own + self._weights.description_bonus) / temperature) + 1e-30
        return np.asarray((centre + temperature * np.log(votes)) / 2, dtype=np.float32)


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

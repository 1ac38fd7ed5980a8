"""An index for each request, over the candidates that the database finds, scored as part of the whole."""

import functools
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from .._support.forking import Lock
from ..errors import DatabaseError, ToolCallError
from ..models.base import Vectors
from ..ranking.fusion import Evidence
from ..ranking.index.index import Index, Scoring, Search, assemble
from ..ranking.protocols import Scorer, ScoreTexts
from ..ranking.scorers.bm25 import ALL_WORDS, FIELD_COUNT, BM25Index, BM25Scorer, word_pairs
from ..ranking.scorers.dense import FLOOR_SAMPLE, DenseIndex, DenseScorer, Progress, cosine_floor, query_text
from ..ranking.scorers.kernels import inner_products
from ..ranking.scorers.learned import Usage
from ..ranking.scorers.postings import Corpus, Counts
from ..ranking.text.words import terms
from ..tools.access import Among
from ..tools.snapshot import Snapshot
from . import candidates
from .candidates import Scope
from .database import Connection
from .entries import Entry, term_key
from .learned import LearnedRequests
from .tables import Totals
from .views import TOOLS_KEPT, Window

logger = logging.getLogger(__name__)

CANDIDATES = 40
_WIDER = 16
_RACES = 3


class Shortlists:
    """The `Indexes` of a catalog that is not held in memory."""

    def __init__(self, window: Window, scoring: Scoring, usage: Usage) -> None:
        self.usage = usage
        self._window = window
        self._scoring = scoring
        self._learned = LearnedRequests({}, {})
        self._floor = (Totals(0, [], np.zeros(0)), 0.0)
        self._warned = False
        self._custom_lock = Lock()

    def attempts(self, search: Search) -> Iterator[tuple[Index, Evidence | None]]:
        messages = self._scoring.texts(search.events)
        texts = list(chain(*messages))
        encoder, failures = self._scoring.encoder, self._scoring.failures
        queries = None
        if encoder and texts:
            queries = failures.attempt(
                "dense", lambda: np.concatenate([encoder.queries(list(map(query_text, m))) for m in messages])
            )
        if self._learned.pairs is not self.usage.pairs:
            self._learned = LearnedRequests(self.usage.pairs, self.usage.vectors)
        learned = self._learned
        given = {event.tool for event in search.events if event.kind == "call"} | learned.near(texts, queries)

        def attempt(
            ids: Iterable[str], reach: int | None, counted: bool = True
        ) -> tuple[Index, Evidence | None]:
            entries = self._window.load({*ids, *given}, or_cached=not counted)
            index = self._index(entries, texts, queries is not None, learned, counted)
            return replace(index, reach=reach), self._scoring.evidence(index, search.events)

        try:
            for tries, (scope, limit, last) in enumerate(self._widening(search, len(texts))):
                for _ in range(_RACES):  # If a candidate has just been removed, a successor may have come.
                    ids, complete = self._find(texts, queries, scope, limit, thorough=tries > 0)
                    index, evidence = attempt(ids, None if complete or last else limit // 2)
                    if ids <= index.snapshot.tools.keys():
                        break
                yield index, evidence
                if complete or (ids and evidence is None):
                    return
        except DatabaseError as error:
            if failures.strict:
                raise
            if not self._window.database.problem:  # An outage is reported once, by the replica.
                logger.warning("Selecting among the cached tools alone. %s", error)
            yield attempt(self._cached_best(search, texts, queries), None, counted=False)

    def prepare(self, progress: Progress) -> None:
        """There is nothing to build."""

    def browsable(self, snapshot: Snapshot) -> Snapshot:
        if len(snapshot.tools) > TOOLS_KEPT:
            raise ToolCallError("This catalog is too large to browse. Search it instead.")
        return snapshot

    def vectors(self, snapshot: Snapshot, ids: Sequence[str]) -> Vectors | None:
        entries = self._window.load(ids) if self._scoring.encoder else {}
        return _matrix(entries[key] for key in ids) if len(entries) == len(ids) else None

    def _widening(self, search: Search, texts: int) -> Iterator[tuple[Scope, int, bool]]:
        """Where to look, for how many candidates a text, and whether that is the last try."""
        scope, limit = Scope.of_namespaces(search.namespaces), max(CANDIDATES, 2 * search.depth)
        if isinstance(search.keep, Among):
            named = self._window.load(search.keep.ids)
            yield Scope.of_ids([key for key, entry in named.items() if search.keep(entry.tool)]), limit, True
            return
        yield scope, limit, False
        yield scope, max(2 * limit, _WIDER * limit // max(texts, 1)), False
        if search.namespaces is None and not self._warned:
            self._warned = True
            logger.warning(
                "Nearly all candidates were denied, so the whole catalog is read to find allowed tools, "
                "which is slow. Give ToolSelector namespaces=..., which the database applies itself."
            )
        yield (
            Scope.of_ids([key for key, tool in self._window.stream(scope) if search.keep(tool)]),
            limit,
            True,
        )

    def _find(
        self, texts: Sequence[str], queries: Vectors | None, scope: Scope, limit: int, thorough: bool
    ) -> tuple[set[str], bool]:
        """The candidates, and whether a higher limit would find no more."""
        words = [set(terms(text)) for text in texts]
        counts, tools = self._term_counts(set().union(*words)), self._window.totals.tools

        def read(connection: Connection) -> list[list[str]]:
            small = candidates.is_small(connection, scope, tools)
            holders = ({word: counts[word][ALL_WORDS] for word in own} for own in words)
            return [
                *(candidates.nearest(connection, q, scope, limit, small) for q in _rows(queries)),
                *(
                    candidates.matching(connection, own, tools, scope, limit, small, thorough)
                    for own in holders
                ),
            ]

        lists = self._window.database.read(read)
        read_all = thorough or queries is not None  # Else tools with only common terms may be left.
        return set(chain.from_iterable(lists)), read_all and all(len(found) < limit for found in lists)

    def _cached_best(self, search: Search, texts: Sequence[str], queries: Vectors | None) -> list[str]:
        """While the database is down, the tools that recent requests brought in are all there is."""
        cached = self._window.load(self._window.entries.keys())
        entries = {key: entry for key, entry in cached.items() if search.keep(entry.tool)}
        if queries is not None and entries:
            fit = inner_products(queries, _matrix(entries.values())).max(axis=0)
        else:
            words = {word for text in texts for word in terms(text)}
            fit = np.array([len(words.intersection(entry.terms.brief)) for entry in entries.values()])
        ids = list(entries)
        return [ids[row] for row in np.argsort(-fit, kind="stable")[: 2 * max(CANDIDATES, search.depth)]]

    def _index(
        self,
        found: Mapping[str, Entry],
        texts: Sequence[str],
        embedded: bool,
        learned: LearnedRequests,
        counted: bool,
    ) -> Index:
        ids = sorted(found)
        entries = [found[key] for key in ids]
        tools = [entry.tool for entry in entries]
        vectors = {key: entry.vectors for key, entry in found.items() if entry.vectors is not None}
        snapshot = Snapshot(dict(zip(ids, tools, strict=True)), vectors)

        def build(scorer: Scorer) -> ScoreTexts:
            if isinstance(scorer, DenseScorer):
                return DenseIndex(scorer.encoder, _matrix(entries), self._cosine_floor(scorer, counted))
            if isinstance(scorer, BM25Scorer):
                fields = zip(*(entry.terms.fields() for entry in entries), strict=True)
                return BM25Index(
                    list(map(Counts.of, fields)), self._corpus(entries, texts) if counted else ()
                )
            with self._custom_lock:
                return scorer.index(tools)

        scorers = [s for s in self._scoring.scorers if ids and (embedded or not isinstance(s, DenseScorer))]
        parts = {scorer.name: functools.partial(build, scorer) for scorer in scorers}
        return assemble(snapshot, ids, parts, self._scoring.failures, learned.of_tools(ids), learned.vectors)[
            0
        ]

    def _corpus(self, entries: Sequence[Entry], texts: Sequence[str]) -> list[Corpus]:
        """Rarity is read only for terms that can count: the request's, and all those of a covered field."""
        written = list(map(terms, texts))
        covered = (words for entry in entries for words in (entry.terms.name, entry.terms.summary))
        counts = self._term_counts(set(chain(*written, *map(word_pairs, written), *covered)))
        totals = self._window.totals

        def matching(field: int) -> Callable[[str], int]:
            return lambda term: counts[term][field] if term in counts else 0

        return [Corpus(totals.tools, totals.lengths[field], matching(field)) for field in range(FIELD_COUNT)]

    def _term_counts(self, words: Collection[str]) -> dict[str, tuple[int, ...]]:
        cache, keys = self._window.term_counts, {word: term_key(word) for word in words}
        version, known = cache.version, cache.get(keys.values())
        if missing := list(set(keys.values()) - known.keys()):
            new = self._window.database.read(lambda connection: candidates.term_counts(connection, missing))
            cache.keep(new, version)
            known |= new
        return {word: known[key] for word, key in keys.items()}

    def _cosine_floor(self, scorer: DenseScorer, readable: bool) -> float:
        """It is measured again when the catalog has doubled or halved, or a small one has changed."""
        (then, floor), now = self._floor, self._window.totals
        size, tools = then.tools, now.tools

        def sample() -> Vectors:
            ids = self._window.database.read(lambda c: candidates.sample_ids(c, tools, FLOOR_SAMPLE))
            return _matrix(self._window.load(ids).values())

        if readable and (not size / 2 < tools < size * 2 or (now is not then and tools < FLOOR_SAMPLE)):
            self._floor = (_, floor) = now, cosine_floor(scorer.encoder, sample)
        return floor


def _matrix(entries: Iterable[Entry]) -> Vectors:
    return np.array([entry.vectors[0] for entry in entries if entry.vectors is not None], dtype=np.float32)


def _rows(queries: Vectors | None) -> Iterable[Vectors]:
    return () if queries is None else queries

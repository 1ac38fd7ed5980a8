"""An index for each request, over the candidates that the database finds, scored as part of the whole."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from .._support.forking import Lock
from ..errors import DatabaseError
from ..models.base import Vectors
from ..models.encoder import Encoder
from ..ranking.index.build import build_index, index_tools
from ..ranking.index.index import Index
from ..ranking.protocols import Search
from ..ranking.request.plan import Plan
from ..ranking.scorers.dense import FLOOR_SAMPLE, cosine_floor, query_text
from ..ranking.scorers.kernels import inner_products
from ..ranking.scorers.learned import Pairs
from ..ranking.scorers.postings import Corpus
from ..ranking.scorers.tool_list import Shortlist, ToolList
from ..ranking.scoring import Scoring
from ..ranking.text.documents import ALL_WORDS, FIELD_COUNT, ToolTerms
from ..ranking.text.words import terms
from ..tools.access import Among
from ..tools.snapshot import Snapshot
from . import candidates
from ._compat import Connection
from .candidates import Scope
from .entries import Entry, term_key
from .learned import LearnedRequests
from .models import Model
from .tables import Totals, newest_revision
from .views import Window

logger = logging.getLogger(__name__)

CANDIDATES = 40  # For each text, by vector and again by keywords.
_WIDER = 16  # The second try reads this many times as many, shared among the texts.
_RACES = 3  # Reads of one shortlist, if its tools keep being removed meanwhile.


class Shortlists:
    """A selector's indexes for as long as the catalog has one model. After that, it raises `Moved`.

    Args:
        indexing: Held around `Scorer.index`, which is called by one thread at a time.
    """

    def __init__(self, window: Window, scoring: Scoring, model: Model, indexing: Lock) -> None:
        self.model = model
        self._window = window
        self._scoring = scoring
        self._learned = LearnedRequests({}, {})
        self._floor = (Totals(), 0.0)
        self._warned = False
        self._indexing = indexing

    def widening(self, search: Search, plan: Plan) -> Iterator[Index]:
        messages = plan.texts()
        texts = list(chain(*messages))
        encoder, failures = self._scoring.encoder, self._scoring.failures
        queries = None
        if encoder and texts:
            queries = failures.attempt(
                "dense", lambda: np.concatenate([encoder.queries(list(map(query_text, m))) for m in messages])
            )
        if self._learned.pairs is not self.model.learned[0]:
            self._learned = LearnedRequests(*self.model.learned)
        learned = self._learned

        def denied(ids: Collection[str]) -> set[str]:
            return {key for key, entry in self._window.load(ids).items() if not search.keep(entry.tool)}

        given = {event.tool for event in search.events if event.kind == "call"}
        given |= learned.near(texts, queries, denied)

        def index_of(ids: Iterable[str], *, online: bool) -> Index:
            entries = self._load({*ids, *given}, or_cached=not online)
            pairs = learned.of_tools(entries, denied)
            return self._index(entries, texts, queries is not None, pairs, learned.vectors, online)

        try:
            for tries, (scope, limit, last) in enumerate(self._scopes(search, len(texts))):
                for _ in range(_RACES):  # If a candidate has just been removed, a successor may have come.
                    ids, complete = self._find(texts, queries, scope, limit, thorough=tries > 0)
                    index = index_of(ids, online=True)
                    if ids <= index.snapshot.tools.keys():
                        break
                self._window.searched = True
                yield replace(index, trusted_depth=None if complete or last else limit // 2)
                if complete:
                    return
        except DatabaseError as error:
            if failures.strict or not self._window.searched:
                raise
            # With nothing to choose from, an empty selection would pass for "no tool fits".
            if not (cached := self._cached_best(search, texts, queries)):
                raise
            if not self._window.database.problem:  # An outage is reported once, by the replica.
                logger.warning("Selecting among the cached tools alone. %s", error)
            yield index_of(cached, online=False)

    def vectors(self, ids: Sequence[str]) -> Vectors | None:
        """They are only compared with each other, so any one model's will do."""
        entries = self._window.load(ids) if self._scoring.encoder else {}
        return _matrix(entries[key] for key in ids) if len(entries) == len(ids) else None

    def _load(self, ids: Collection[str], *, or_cached: bool = True) -> dict[str, Entry]:
        """As `Window.load`, for entries whose vectors will be scored."""
        entries = self._window.load(ids, or_cached=or_cached)
        for entry in entries.values() if self._scoring.encoder else ():
            self.model.check(entry.stamp)
        return entries

    def _scopes(self, search: Search, texts: int) -> Iterator[tuple[Scope, int, bool]]:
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
            if queries is not None:
                self.model.check(newest_revision(connection).stamp)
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
        """The best candidates among the cached tools, for when the database is down."""
        cached = self._load(self._window.entries.keys())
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
        pairs: Pairs,
        known: Mapping[str, Vectors],
        online: bool,
    ) -> Index:
        """An index of the candidates.

        Args:
            embedded: The texts have vectors. If not, the dense scorer is left out.
            online: The whole catalog's statistics can be read.
        """
        scoring, encoder = self._scoring, self._scoring.encoder
        if encoder and not embedded:
            scoring = scoring._replace(scorers=[s for s in scoring.scorers if s.name != "dense"])
        entries = dict(sorted(found.items()))
        vectors = {key: entry.vectors for key, entry in entries.items() if entry.vectors is not None}
        snapshot = Snapshot({key: entry.tool for key, entry in entries.items()}, vectors)
        own_terms = [entry.terms for entry in entries.values()]
        uses_bm25 = any(scorer.name == "bm25" for scorer in scoring.scorers)
        corpus = self._corpus(own_terms, texts) if entries and online and uses_bm25 else ()
        floor = self._cosine_floor(encoder, online) if entries and encoder and embedded else 0.0
        tools = ToolList(snapshot.tools.values(), vectors, shortlist=Shortlist(own_terms, corpus, floor))
        with self._indexing:
            scorers = index_tools(tools, scoring, {})
        ids = list(entries)
        index, _ = build_index(snapshot, ids, scorers, scoring, pairs, known)
        return index

    def _corpus(self, tools: Sequence[ToolTerms], texts: Sequence[str]) -> list[Corpus]:
        """The catalog's statistics, for the terms of the texts and of the tools' names and summaries."""
        covered = (words for tool in tools for words in (tool.name, tool.summary))
        counts = self._term_counts(set(chain(*map(terms, texts), *covered)))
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

    def _cosine_floor(self, encoder: Encoder, online: bool) -> float:
        """The cosine floor, measured again when the catalog doubles or halves, or a small one changes."""
        (then, floor), now = self._floor, self._window.totals
        size, tools = then.tools, now.tools

        def sample() -> Vectors:
            ids = self._window.database.read(lambda c: candidates.sample_ids(c, tools, FLOOR_SAMPLE))
            return _matrix(self._load(ids).values())

        if online and (not size / 2 < tools < size * 2 or (now is not then and tools < FLOOR_SAMPLE)):
            self._floor = (_, floor) = now, cosine_floor(encoder, sample)
        return floor


def _matrix(entries: Iterable[Entry]) -> Vectors:
    return np.array([entry.vectors[0] for entry in entries if entry.vectors is not None], dtype=np.float32)


def _rows(queries: Vectors | None) -> Iterable[Vectors]:
    return () if queries is None else queries

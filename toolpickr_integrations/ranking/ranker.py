"""Ranking a request (plan the texts, score, fuse, rerank, cut), and foreseeing the next tool."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Protocol

import numpy as np

from ..messages.conversation import Event, dialogue, turn_ends
from .foresight.chances import Chance, Foresight
from .foresight.moment import Moment
from .foresight.situation import situations
from .fusion import Fused, best_first, fuse
from .index.index import Index
from .index.source import IndexSource
from .protocols import Mask, Match, Reranker, Scores, Search
from .request.names import MAX_NAMED, listed_names
from .request.plan import plan_texts
from .rerank import rerank
from .scorers.dense import query_text
from .scorers.learned import learned_text
from .scoring import Scoring, score
from .weights import Weights


class CandidateFilter(Protocol):
    """An optional stage between fusion and the rerank, which sees the score of every tool."""

    def keep(self, search: Search, query: str, index: Index, scores: Scores) -> Mask:
        """For each column of `index`, whether its tool stays a candidate."""
        ...


@dataclass(frozen=True, kw_only=True)
class Ranker:
    """Finds the best tools for a conversation. See `ToolSelector` and `BindingPolicy` for the options."""

    indexes: IndexSource
    scoring: Scoring
    filters: Sequence[CandidateFilter]
    reranker: Reranker | None
    rerank_depth: int
    foresight: Foresight

    def rank(self, search: Search, min_score: float | None) -> list[Match]:
        """The best tools for the latest user message, best first."""
        plan = plan_texts(search.events, self.scoring.weights)
        if plan is None:
            return []
        deep = search._replace(depth=max(search.depth, self.rerank_depth)) if self.reranker else search
        matches: list[Match] = []
        for index in self.indexes.widening(deep, plan):
            if rows := score(plan, index, self.scoring, search):
                fused = fuse(rows, self.scoring.weights)
                matches = self._best_allowed(deep, index, fused)
            if len(matches) == deep.depth or (index.ids and not rows):
                break  # A wider index would add nothing.
        if self.reranker and matches:
            matches = rerank(self.reranker, fused.query, matches, self.scoring.failures)
        return _cut(matches, search, min_score)

    def foresee(self, search: Search) -> list[Chance]:
        """The tools that the next model call is likeliest to need. It reads events of any kind."""
        chances: list[Chance] = []
        for case in situations(search, self.indexes, self.scoring):
            eligible = _in_namespaces(search, case.index)
            for stage in self.filters:
                eligible &= stage.keep(search, case.request, case.index, case.scores)
            chances = self.foresight.chances(case, eligible)
            if len(chances) >= search.depth:
                break
        return chances

    def fetch_ahead(self, conversations: Iterable[Sequence[Event]]) -> None:
        """Embed in one call what `rank` and `foresee` will read of these, so as to spare a hosted model."""

        def texts() -> Iterator[str]:
            for events in conversations:
                if plan := plan_texts(dialogue(events), self.scoring.weights):
                    moment = Moment.of(events)
                    learned = learned_text(moment.request) if self.indexes.usage.pairs else ""
                    yield from chain(*plan._replace(context=(moment.role, moment.remark, learned)).texts())

        if encoder := self.scoring.encoder:
            self.scoring.failures.attempt("dense", lambda: encoder.fetch_ahead(map(query_text, texts())))

    def _best_allowed(self, search: Search, index: Index, fused: Fused) -> list[Match]:
        """The first `search.depth` tools that are candidates and that `search.keep` accepts."""
        done = _done_with(search, index, fused, self.scoring.weights)
        total = fused.total.copy()
        total[done] -= self.foresight.called_penalty
        eligible = _in_namespaces(search, index)
        if "dense" not in fused.rows[0].signals:  # Tools with no word in common would come in the ids' order.
            eligible &= np.any([row.total > 0 for row in fused.rows], axis=0)
        for stage in self.filters:
            eligible &= stage.keep(search, fused.query, index, total)
        matches = []
        for column in islice(best_first(total, eligible), index.trusted_depth):
            if tool := index.allowed(search, column):
                calls = {"calls": -self.foresight.called_penalty} if column in done else {}
                matches.append(Match(tool, float(total[column]), fused.signals(column) | calls))
                if len(matches) == search.depth:
                    break
        return matches


def _done_with(search: Search, index: Index, fused: Fused, weights: Weights) -> list[int]:
    """The tools that earlier turns called, if the latest message clearly asks for others.

    Else "Yes, then email me" would rank first the tool that has just served the turn before.
    """
    earlier = search.events[: turn_ends(search.events)[-1]]
    if not (called := index.columns({event.tool for event in earlier if event.kind == "call"})):
        return []
    latest = [row.total for row in fused.rows if not row.source]
    asked_for = {int(row.argmax()) for row in latest if row.max() > weights.clear_match}
    return [column for column in called if asked_for and column not in asked_for]


def _in_namespaces(search: Search, index: Index) -> Mask:
    if search.namespaces is None:
        return np.ones(len(index.ids), dtype=bool)
    return index.mask([c for name in search.namespaces for c in index.namespaces.get(name, ())])


def _cut(matches: Sequence[Match], search: Search, min_score: float | None) -> list[Match]:
    """Apply `min_score` and the depth. A message that is only names gets all of those tools first."""
    groups = listed_names(search.events[turn_ends(search.events)[-1] - 1].text, search.snapshot)
    named = list(filter(search.keep, dict.fromkeys(chain.from_iterable(groups))))
    depth = max(search.depth, min(len(named), MAX_NAMED)) if len(groups) > 1 else search.depth
    others = [m for m in matches if m.tool not in named and (min_score is None or m.score >= min_score)]
    lead = 1 + max([0, *(match.score for match in matches)])
    return [*(Match(tool, lead, {"exact": lead}) for tool in named), *others][:depth]

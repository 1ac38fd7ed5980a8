"""The pipeline: plan the texts, score, fuse, rerank, cut."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Protocol

import numpy as np

from ..messages.conversation import turn_ends
from .fusion import Fused, fuse
from .index.index import Index
from .index.source import IndexSource
from .protocols import Mask, Match, Reranker, Scores, Search
from .request.names import MAX_NAMED, listed_names
from .request.plan import Plan, plan_texts
from .rerank import rerank
from .scorers.kernels import best_rows
from .scoring import Scoring, score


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
    called_penalty: float
    namespace_bonus: float
    result_weight: float

    def rank(self, search: Search, min_score: float | None) -> list[Match]:
        """The best tools for the latest user message, best first."""
        plan = plan_texts(search.events, self.scoring.weights, self.result_weight)
        if plan is None:
            return []
        deep = search._replace(depth=max(search.depth, self.rerank_depth)) if self.reranker else search
        matches: list[Match] = []
        for index in self.indexes.widening(deep, plan):
            if rows := score(plan, index, self.scoring, search.keep):
                fused = fuse(rows, self.scoring.weights)
                matches = self._best_allowed(deep, plan, index, fused)
            if len(matches) == deep.depth or (index.ids and not rows):
                break  # A wider index would add nothing.
        if self.reranker and matches:
            matches = rerank(self.reranker, fused.query, matches, self.scoring.failures)
        return _cut(matches, search, min_score)

    def _best_allowed(self, search: Search, plan: Plan, index: Index, fused: Fused) -> list[Match]:
        """The first `search.depth` tools that are candidates and that `search.keep` accepts."""
        calls = self._call_adjustments(plan, index, fused)
        total = fused.total if calls is None else fused.total + calls
        eligible = _candidates(search, index, fused)
        for stage in self.filters:
            eligible &= stage.keep(search, fused.query, index, total)
        # An index in memory may hold more than the snapshot, so the tool itself comes from the snapshot.
        # A database's candidates were just read together, and reading each again could mix revisions.
        tools = search.snapshot.tools if search.snapshot.in_memory else index.snapshot.tools
        matches = []
        for column in islice(_best_first(total, eligible), index.trusted_depth):
            tool = tools.get(index.ids[column])
            if tool is not None and search.keep(tool):
                signals = fused.signals(column)
                if calls is not None:
                    signals["calls"] = float(calls[column])
                matches.append(Match(tool, float(total[column]), signals))
                if len(matches) == search.depth:
                    break
        return matches

    def _call_adjustments(self, plan: Plan, index: Index, fused: Fused) -> Scores | None:
        """Score changes from earlier calls: a penalty for called tools, and a bonus for their namespaces.

        Called tools are offered anyway, so the penalty frees their slots. It spares a tool that the latest
        message asks for again.
        """
        tools = index.snapshot.tools
        if not (called := plan.called & tools.keys()):
            return None
        change = np.zeros(len(index.ids), dtype=np.float32)
        for namespace in {tools[tool_id].namespace for tool_id in called} - {None}:
            change[index.namespaces[namespace]] = self.namespace_bonus
        latest = [row.total for row in fused.rows if not row.source]
        asked_for = {int(row.argmax()) for row in latest if row.max() > self.scoring.weights.clear_match}
        if asked_for:  # Else the message is a follow-up, likely for the same tools.
            change[list(set(map(index.column, called)) - asked_for)] -= self.called_penalty
        return change


def _candidates(search: Search, index: Index, fused: Fused) -> Mask:
    """The tools that are in the search's namespaces and, if there are no vectors, that scored at all."""
    if "dense" in fused.rows[0].signals:
        eligible = np.ones(len(index.ids), dtype=bool)
    else:  # The order among tools with no word in common would only be that of the ids.
        eligible = np.asarray(np.any([row.total > 0 for row in fused.rows], axis=0))
    if search.namespaces is not None:
        eligible &= index.mask([c for name in search.namespaces for c in index.namespaces.get(name, ())])
    return eligible


def _best_first(total: Scores, eligible: Mask) -> Iterator[int]:
    """Columns by falling score, then in their own order. Sorts only as far as the caller reads."""
    columns = np.flatnonzero(eligible)
    scores = total if len(columns) == len(total) else total[columns]
    done, wanted = 0, 32
    while done < len(scores):
        best = best_rows(scores, wanted)
        yield from columns[best[np.argsort(-scores[best], kind="stable")][done:]].tolist()
        done, wanted = len(best), wanted * 16


def _cut(matches: Sequence[Match], search: Search, min_score: float | None) -> list[Match]:
    """Apply `min_score` and the depth. A message that is only names gets all of those tools first."""
    groups = listed_names(search.events[turn_ends(search.events)[-1] - 1].text, search.snapshot)
    named = list(filter(search.keep, dict.fromkeys(chain.from_iterable(groups))))
    depth = max(search.depth, min(len(named), MAX_NAMED)) if len(groups) > 1 else search.depth
    others = [m for m in matches if m.tool not in named and (min_score is None or m.score >= min_score)]
    lead = 1 + max([0, *(match.score for match in matches)])
    return [*(Match(tool, lead, {"exact": lead}) for tool in named), *others][:depth]

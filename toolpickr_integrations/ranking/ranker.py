"""The pipeline: retrieve, weigh the history, navigate, filter, rerank, cut."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from .._support.text import shorten
from ..errors import ConfigurationError, ModelError
from ..messages.conversation import Event, turn_ends
from ..tools.snapshot import Snapshot
from .degrade import Failures
from .fusion import Evidence
from .index.index import Index, Indexes, Search
from .index.pending import StandIns
from .protocols import Match, Reranker, Rows, Scores
from .request.names import MAX_NAMED, listed_names
from .scorers.kernels import best_rows
from .tree.groups import ToolGroup, Trees
from .tree.navigation import Navigator

Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class Ranker:
    """See `ToolSelector` and `BindingPolicy` for the options."""

    indexes: Indexes
    trees: Trees
    failures: Failures
    navigator: Navigator | None
    reranker: Reranker | None
    rerank_depth: int
    called_penalty: float
    namespace_bonus: float
    stand_ins: StandIns = field(default_factory=StandIns)

    def rank(self, search: Search, snapshot: Snapshot, min_score: float | None) -> list[Match]:
        """The best tools of `snapshot` for the latest user message. A list of names gets all of its tools."""
        if not (ends := turn_ends(search.events)):
            return []
        deeper = search._replace(depth=max(search.depth, self.rerank_depth)) if self.reranker else search
        matches: list[Match] = []
        for index, evidence in self.indexes.attempts(deeper):
            matches = self._retrieve(deeper, snapshot, index, evidence) if evidence else []
            if len(matches) == deeper.depth:
                break
        if (reranker := self.reranker) and evidence and matches:
            rerank = functools.partial(_rerank, reranker, evidence.query, matches)
            matches = self.failures.attempt("rerank", rerank) or matches
        groups = listed_names(search.events[ends[-1] - 1].text, snapshot)
        named = list(filter(search.keep, dict.fromkeys(chain.from_iterable(groups))))
        depth = max(search.depth, min(len(named), MAX_NAMED)) if len(groups) > 1 else search.depth
        others = [m for m in matches if m.tool not in named and (min_score is None or m.score >= min_score)]
        lead = 1 + max([0, *(match.score for match in matches)])
        return [*(Match(tool, lead, {"exact": lead}) for tool in named), *others][:depth]

    def _retrieve(self, search: Search, snapshot: Snapshot, index: Index, evidence: Evidence) -> list[Match]:
        any_tool = "dense" in evidence.rows[0].signals
        matches = self._best(search, snapshot, index, evidence, any_tool, self.navigator)
        if waiting := self.stand_ins.attempt(search, index.snapshot, snapshot):
            matches += self._best(search, snapshot, *waiting, any_tool, None)
            matches = _in_order(matches)[: search.depth]
        return matches

    def _best(
        self,
        search: Search,
        snapshot: Snapshot,
        index: Index,
        evidence: Evidence,
        any_tool: bool,
        navigator: Navigator | None,
    ) -> list[Match]:
        calls = self._from_calls(search.events[: turn_ends(search.events)[-1]], index, evidence)
        total = evidence.total if calls is None else evidence.total + calls
        # Without vectors, the order among tools with no word in common would only be that of the ids.
        eligible = np.ones(len(total), dtype=bool) if any_tool else _scored(evidence)
        if navigator:
            root = self.trees.root(index.snapshot, search.keep)
            eligible &= _marked(_navigate(navigator, evidence.query, root, index, total, search.depth), index)
        if search.namespaces is not None:
            eligible &= _marked(
                [c for name in search.namespaces for c in index.namespaces.get(name, ())], index
            )
        # An index in memory may be a step behind, so the tool itself comes from the catalog as it is now.
        # A database's candidates were just read together, and reading each again could mix revisions.
        tools = snapshot.tools if snapshot.in_memory else index.snapshot.tools
        matches = []
        for column in islice(_best_first(total, eligible), index.reach):
            tool = tools.get(index.ids[column])
            if tool is not None and search.keep(tool):
                signals = evidence.signals(column)
                if calls is not None:
                    signals["calls"] = float(calls[column])
                matches.append(Match(tool, float(total[column]), signals))
                if len(matches) == search.depth:
                    break
        return matches

    def _from_calls(self, earlier: Sequence[Event], index: Index, evidence: Evidence) -> Scores | None:
        """Called tools are bound anyway, so they give way to their neighbours, unless asked for again."""
        tools = index.snapshot.tools
        called = {event.tool for event in earlier if event.kind == "call" and event.tool in tools}
        if not called:
            return None
        change = np.zeros(len(index.ids), dtype=np.float32)
        for namespace in {tools[tool_id].namespace for tool_id in called} - {None}:
            change[index.namespaces[namespace]] = self.namespace_bonus
        if asked_for := evidence.asked_for():  # Else the message is a follow-up, likely for the same tools.
            columns = set(map(index.column, called)) - asked_for
            change[list(columns)] -= self.called_penalty
        return change


def _rerank(reranker: Reranker, query: str, matches: list[Match]) -> list[Match]:
    try:
        scores = [float(score) for score in reranker.rerank(query, matches)]
        if len(scores) != len(matches) or not np.isfinite(scores).all():
            raise ValueError(f"it must return {len(matches)} finite scores, one for each match")
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"The reranker {type(reranker).__name__} failed: {error}") from error
    rescored = [
        Match(match.tool, score, {**match.signals, "rerank": score - match.score})
        for match, score in zip(matches, scores, strict=True)
    ]
    return _in_order(rescored)


def _in_order(matches: list[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: (-match.score, match.tool.id))


def _scored(evidence: Evidence) -> Mask:
    return np.asarray(np.any([row.total > 0 for row in evidence.rows], axis=0))


def _marked(columns: Rows | Sequence[int], index: Index) -> Mask:
    marked = np.zeros(len(index.ids), dtype=bool)
    marked[np.asarray(columns, dtype=np.intp)] = True
    return marked


def _navigate(navigator: Navigator, query: str, root: ToolGroup, index: Index, total: Scores, k: int) -> Rows:
    scores = dict(zip(index.ids, total.tolist(), strict=True))
    if len(root.ids) < len(scores):
        scores = {tool_id: scores[tool_id] for tool_id in root.ids}
    found = navigator.navigate(query, root, scores, k)
    reached = list(found) if isinstance(found, Iterable) and not isinstance(found, str) else None
    if reached is None or not all(isinstance(key, str) and key in index.snapshot.tools for key in reached):
        raise ConfigurationError(
            f"The navigator {type(navigator).__name__} must return ids of tools in the tree, "
            f"not {shorten(repr(reached or found), 80)}."
        )
    return np.array([index.column(key) for key in set(reached)], dtype=np.intp)


def _best_first(total: Scores, eligible: Mask) -> Iterator[int]:
    """Columns by falling score, then in their own order. Sorts only as far as the caller reads."""
    columns = np.flatnonzero(eligible)
    scores = total if len(columns) == len(total) else total[columns]
    done, wanted = 0, 32
    while done < len(scores):
        best = best_rows(scores, wanted)
        yield from columns[best[np.argsort(-scores[best], kind="stable")][done:]].tolist()
        done, wanted = len(best), wanted * 16

"""The pipeline: retrieve, weigh the history, navigate, filter, rerank, cut."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..conversation import Event, turn_ends
from ..errors import ConfigurationError, ModelError, shorten
from ..snapshot import Snapshot
from ..tool import Tool
from .clusters import Rows
from .failures import Failures
from .fusion import Evidence, gather
from .index import Index, LiveIndex
from .navigation import Navigator
from .scoring import Match, Reranker, Scores
from .tree import ToolGroup, Trees


@dataclass(frozen=True, kw_only=True)
class Ranker:
    """See `ToolSelector` and `BindingPolicy` for the options."""

    index: LiveIndex
    trees: Trees
    failures: Failures
    navigator: Navigator | None
    reranker: Reranker | None
    rerank_depth: int
    called_penalty: float
    namespace_bonus: float
    result_weight: float

    def rank(
        self,
        events: Sequence[Event],
        snapshot: Snapshot,
        k: int,
        keep: Callable[[Tool], bool],
        min_score: float | None,
    ) -> list[Match]:
        """The best `k` tools of `snapshot` that `keep` accepts, for the latest user message."""
        if not (ends := turn_ends(events)):
            return []
        index = self.index.current()
        evidence = gather(events, lambda texts: self.index.score(index, texts), self.result_weight)
        matches: list[Match] = []
        if evidence:
            calls = self._from_calls(events[: ends[-1]], index, evidence)
            depth = max(k, self.rerank_depth) if self.reranker else k
            total = evidence.total if calls is None else evidence.total + calls
            columns = _matching(evidence)
            if self.navigator:
                root = self.trees.root(index.snapshot, keep)
                reached = _navigate(self.navigator, evidence.query, root, index, total, depth)
                columns = np.intersect1d(columns, reached, assume_unique=True)
            matches = list(islice(_candidates(evidence, calls, total, columns, index, snapshot, keep), depth))
            if self.reranker and matches:
                reranker, query = self.reranker, evidence.query
                matches = (
                    self.failures.attempt("rerank", lambda: _rerank(reranker, query, matches)) or matches
                )
        named = [tool for tool in snapshot.named(events[ends[-1] - 1].text.strip()) if keep(tool)]
        others = [m for m in matches if m.tool not in named and (min_score is None or m.score >= min_score)]
        lead = 1 + max([0, *(match.score for match in matches)])
        return [*(Match(tool, lead, {"exact": lead}) for tool in named), *others][:k]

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
    return sorted(rescored, key=lambda match: (-match.score, match.tool.id))


def _matching(evidence: Evidence) -> Rows:
    if "dense" in evidence.rows[0].signals:
        return np.arange(len(evidence.total))
    # Among tools with no word in common, the order would only be that of the ids.
    return np.flatnonzero(np.any([row.total > 0 for row in evidence.rows], axis=0))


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


def _candidates(
    evidence: Evidence,
    calls: Scores | None,
    total: Scores,
    columns: Rows,
    index: Index,
    snapshot: Snapshot,
    keep: Callable[[Tool], bool],
) -> Iterator[Match]:
    for position in _best_first(total if len(columns) == len(total) else total[columns]):
        column = int(columns[position])
        # The index may be a step behind, so the tool itself comes from the catalog as it is now.
        tool = snapshot.tools.get(index.ids[column])
        if tool is not None and keep(tool):
            signals = evidence.signals(column)
            if calls is not None:
                signals["calls"] = float(calls[column])
            yield Match(tool, float(total[column]), signals)


def _best_first(scores: Scores) -> Iterator[int]:
    """Positions by falling score, then by position. Sorts only as far as the caller reads."""
    done, wanted = 0, 32
    while done < len(scores):
        cut = max(len(scores) - wanted, 0)
        best = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
        yield from best[np.argsort(-scores[best], kind="stable")][done:].tolist()
        done, wanted = len(best), wanted * 16

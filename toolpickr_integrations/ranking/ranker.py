"""The pipeline: retrieve, filter, rerank, cut."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from ..conversation import Event
from ..errors import ModelError
from ..snapshot import Snapshot
from ..tool import Tool
from .fusion import Evidence, gather
from .index import Index, LiveIndex, unless_model_fails
from .scoring import Match, Reranker, Scores


class Ranker:
    def __init__(self, index: LiveIndex, reranker: Reranker | None, rerank_depth: int, strict: bool) -> None:
        self.index = index
        self.reranker = reranker
        self.rerank_depth = rerank_depth
        self.strict = strict

    def rank(
        self,
        events: Sequence[Event],
        snapshot: Snapshot,
        k: int,
        keep: Callable[[Tool], bool],
        min_score: float | None,
    ) -> list[Match]:
        """The best `k` tools of `snapshot` that `keep` accepts, for the latest user message."""
        latest = next((event.text for event in reversed(events) if event.kind == "user"), "")
        index = self.index.current(self.strict)
        evidence = gather(events, lambda texts: index.score(texts, self.strict))
        matches: list[Match] = []
        if evidence:
            depth = max(k, self.rerank_depth) if self.reranker else k
            matches = list(islice(_candidates(evidence, index, snapshot, keep), depth))
            matches = (
                unless_model_fails(lambda: self._rerank(evidence.query, matches), self.strict) or matches
            )
        named = [tool for tool in snapshot.named(latest.strip()) if keep(tool)]
        others = [m for m in matches if m.tool not in named and (min_score is None or m.score >= min_score)]
        lead = 1 + max([0, *(match.score for match in matches)])
        return [*(Match(tool, lead, {"exact": lead}) for tool in named), *others][:k]

    def _rerank(self, query: str, matches: list[Match]) -> list[Match]:
        if not self.reranker or not matches:
            return matches
        try:
            scores = [float(score) for score in self.reranker.rerank(query, matches)]
            if len(scores) != len(matches) or not np.isfinite(scores).all():
                raise ValueError(f"it must return {len(matches)} finite scores, one for each match")
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"The reranker {type(self.reranker).__name__} failed: {error}") from error
        rescored = [
            Match(match.tool, score, {**match.signals, "rerank": score - match.score})
            for match, score in zip(matches, scores, strict=True)
        ]
        return sorted(rescored, key=lambda match: (-match.score, match.tool.id))


def _candidates(
    evidence: Evidence, index: Index, snapshot: Snapshot, keep: Callable[[Tool], bool]
) -> Iterator[Match]:
    total = evidence.total
    for column in _best_first(total):
        if total[column] <= 0 and "dense" not in evidence.signals:
            return  # No word in common: the order from here on would only be that of the ids.
        # The index may be a step behind, so the tool itself comes from the catalog as it is now.
        tool = snapshot.tools.get(index.ids[column])
        if tool is not None and keep(tool):
            signals = {name: float(scores[column]) for name, scores in evidence.signals.items()}
            yield Match(tool, float(total[column]), signals)


def _best_first(scores: Scores) -> Iterator[int]:
    """Columns by falling score, then by position. Sorts only as far as the caller reads."""
    done, wanted = 0, 32
    while done < len(scores):
        cut = max(len(scores) - wanted, 0)
        columns = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
        yield from columns[np.argsort(-scores[columns], kind="stable")][done:].tolist()
        done, wanted = len(columns), wanted * 16

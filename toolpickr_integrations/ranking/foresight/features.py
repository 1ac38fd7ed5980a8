"""The evidence on each tool, as named numbers. None depends much on the scale of an embedder's scores."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..fusion import best_first
from ..index.index import Index
from ..protocols import Scores
from ..request.followups import subject_words
from ..scoring import Scoring, text_scores, word_scores
from .moment import Moment
from .relations import Relations

_RANKED = 40  # Tools past this place for the request all count as twice as far down.
_LEADERS = 6  # For any text, the best tools that speak for their toolkits.
_ANCHORS = 5  # The best tools whose suppliers count.
_RECENT_CALLS = 6
_STEP = 60  # Characters of a request that ask for about one call.
_WEAK = 0.3  # Scores are divided by the best, or by this if the best is less.
_WORD = re.compile(r"\w+")

Features = dict[str, Scores]


class Evidence(NamedTuple):
    """`tools` has an array for each feature, and `rest` a number for each feature of "no new tool"."""

    tools: Features
    rest: dict[str, float]


class _Reading(NamedTuple):
    """One text's scores: as shares of the best, and the best allowed tools with their chances."""

    shares: Scores
    best: float
    leaders: list[int]
    chances: list[float]


def gather(
    request: np.ndarray,
    moment: Moment,
    called: Sequence[int],
    index: Index,
    scoring: Scoring,
    allowed: Callable[[int], object],
) -> Evidence:
    """The evidence. docs/foresight-reference.md says what each feature means.

    Args:
        request: For the latest request, the scores and how near each is to the best for some clause.
        allowed: Whether the caller may use a column's tool. No other tool speaks for its toolkit or likes.
    """
    relations = Relations.of(index, scoring)
    zeros = np.zeros(len(index.ids), np.float32)

    def read(scores: Scores, count: int = _LEADERS) -> _Reading:
        leaders = list(islice(filter(allowed, best_first(scores, scores > 0)), count))
        best = float(scores[leaders[0]]) if leaders else 0.0
        scale = max(best, _WEAK)
        odds = np.exp((scores[leaders] - scale) / (0.2 * scale))
        return _Reading(np.clip(scores / scale, 0, 1), best, leaders, (odds / max(odds.sum(), 1)).tolist())

    def said(text: str, scorer: Callable[[str, Index, Scoring], Scores]) -> _Reading:
        if not text.strip():
            return _Reading(zeros, 0.0, [], [])
        scores = relations.kept((scorer, text), lambda: scorer(text, index, scoring)).copy()
        scores[called] = 0  # Such texts are mostly about what has been done, which must not drown the rest.
        return read(scores)

    def toolkits(columns: Iterable[int], votes: Iterable[float]) -> Scores:
        total = zeros.copy()
        for column, vote in zip(columns, votes, strict=False):
            total[relations.toolkit(column)] += vote
        return np.sqrt(np.minimum(total, 1))

    def voted(reading: _Reading) -> Scores:
        return toolkits(reading.leaders, reading.chances)

    def most(rows: Iterable[np.ndarray], empty: np.ndarray = zeros) -> Scores:
        return np.asarray(np.max([empty, *rows], axis=0))

    asked = read(request[0], _RANKED)
    places = np.full(len(zeros), 2 * _RANKED, np.float32)
    places[asked.leaders] = np.arange(1, len(asked.leaders) + 1)
    role, remark = said(moment.role, text_scores), said(moment.remark, text_scores)
    rules, earlier = said(moment.rules, word_scores), said(moment.earlier, word_scores)
    result = said("".join(moment.results[:1]), word_scores)
    anchors = [(column, float(asked.shares[column]) ** 3) for column in asked.leaders[:_ANCHORS]]
    supplies = most(
        (relations.suppliers(column) * weight for column, weight in anchors), np.stack([zeros, zeros])
    )
    of_request, in_use, just_used = (
        voted(asked),
        toolkits(called, [1] * len(called)),
        toolkits(called[-1:], [1]),
    )
    of_system = np.maximum(voted(role), voted(rules))
    going, starting = float(moment.steps > 0), float(moment.steps == 0)
    fed = relations.keys_among(_words(moment.results)) / np.maximum(relations.keys, 1)
    tools = {
        "request": asked.shares * min(asked.best, 1),
        "place for the request": np.log(2 * _RANKED / places),
        "best for a clause": request[1],
        "earlier requests": earlier.shares**2,
        "system prompt": (role.shares**2 + rules.shares**2) / 2,
        "assistant's words": remark.shares**4 * min(remark.best, 1),
        "toolkit of the request": of_request * (not called),
        "toolkit of a later request": of_request * starting * bool(called),
        "toolkit of the request, not yet called": of_request * going * (1 - in_use),
        "toolkit of the system prompt": of_system,
        "toolkit of the assistant's words": voted(remark) * min(remark.best, 1) * (1 - in_use),
        "toolkit in use": in_use,
        "toolkit just called": just_used * going,
        "size of the toolkit": relations.toolkit_sizes * most([in_use, of_request, of_system]),
        "like those called": most(map(relations.likeness, called[-_RECENT_CALLS:])),
        "supplies an id": supplies[0],
        "supplies an id, at the start": supplies[0] * starting,
        "supplies a parameter": supplies[1],
        "searches": relations.searches,
        "reads": relations.reads,
        "reads, at the start": relations.reads * starting,
        "removes, unasked": relations.removes * (1 - asked.shares),
        "needs an id, at the start": np.minimum(relations.keys, 1) * (not called),
        "result": result.shares**2 * going,
        "ids in a result": fed,
    }
    unused = [column for column in asked.leaders[:_LEADERS] if column not in called]
    rest = {
        "constant": 1.0,
        "best score": min(asked.best, 1),
        "calls have begun": going,
        "steps, for the request's length": min(moment.steps / (1 + len(moment.request) / _STEP), 2),
        "length of the request": float(np.log1p(min(len(moment.request), 10 * _STEP) / _STEP)),
        "earlier turns": float(bool(moment.earlier)),
        "no words of substance": 0.5 ** subject_words(moment.request) * starting,
        "best unused": float(asked.shares[unused[0]]) if unused else 0.0,
    }
    return Evidence(tools, rest)


def _words(texts: Sequence[str]) -> set[str]:
    return set(_WORD.findall(" ".join(texts).lower()))

"""The second stage: a row of scores for each planned text, with a column for each tool."""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ConfigurationError
from ..models.encoder import Encoder
from ..tools.tool import Tool
from .degrade import Failures
from .index.index import Index
from .protocols import Scorer, Scores, Search
from .request.parts import Part
from .request.plan import Plan
from .scorers.learned import UsageView
from .weights import Weights


class Scoring(NamedTuple):
    """A selector's scorers and what they share. `encoder` is that of the dense scorer, if there is one."""

    scorers: Sequence[Scorer]
    encoder: Encoder | None
    weights: Weights
    failures: Failures


class Row(NamedTuple):
    """One text's scores, by scorer and in total.

    Attributes:
        source: None for the latest message. Else "history" or "question".
    """

    part: Part
    signals: dict[str, Scores]
    total: Scores
    source: str | None

    def scaled(self, factor: float) -> "Row":
        return self._replace(part=Part(self.part.text, self.part.weight * factor))


def score(plan: Plan, index: Index, scoring: Scoring, search: Search) -> list[Row]:
    """Score the latest message, and each earlier one only while the one after it is likely to be a reply."""
    scored = {} if search.scored is None else search.scored
    key = tuple((turn.message, turn.lead, turn.may_be_reply) for turn in plan.turns)
    known: tuple[weakref.ref[Index], list[Row]] | None = scored.get(key)  # A replaced index must be freed.
    if known is None or known[0]() is not index:
        failed = scoring.failures.count
        known = weakref.ref(index), _score(plan, index, scoring, search.keep)
        scored.clear()
        if failed == scoring.failures.count:  # Else it lacks a model's part.
            scored[key] = known
    return known[1]


def _score(plan: Plan, index: Index, scoring: Scoring, keep: Callable[[Tool], bool]) -> list[Row]:
    usage = index.usage.view(keep) if index.usage else None
    rows: list[Row] = []
    share = 1.0  # Of the weight, what later turns have left to this one and those before it.
    for age, turn in enumerate(plan.turns):
        own = _rows(turn.parts, "history" if age else None, index, usage, scoring)
        reply = turn.reply_chance(*_best_scores(own)) if turn.may_be_reply else 0
        rows += [row.scaled(share * (1 - reply)) for row in own]
        share *= reply
        if share < scoring.weights.negligible:
            break
        rows += [row.scaled(share) for row in _rows(turn.question, "question", index, usage, scoring)]
    return rows


def text_scores(text: str, index: Index, scoring: Scoring) -> Scores:
    """One text's score for each tool, by the tools' own texts."""
    signals = _signals([text], index, None, scoring).values()
    return np.asarray(sum((scores[0] for scores in signals), np.zeros(len(index.ids), np.float32)))


def word_scores(text: str, index: Index, scoring: Scoring) -> Scores:
    """The same by BM25 alone, so that no model reads the text."""
    return text_scores(
        text, index, scoring._replace(scorers=[s for s in scoring.scorers if s.name == "bm25"])
    )


def _rows(
    parts: Sequence[Part], source: str | None, index: Index, usage: UsageView | None, scoring: Scoring
) -> list[Row]:
    if not parts or not (signals := _signals([part.text for part in parts], index, usage, scoring)):
        return []
    total = functools.reduce(np.add, signals.values())
    return [
        Row(part, {name: scores[i] for name, scores in signals.items()}, total[i], source)
        for i, part in enumerate(parts)
    ]


def _signals(
    texts: Sequence[str], index: Index, usage: UsageView | None, scoring: Scoring
) -> dict[str, Scores]:
    """Each working scorer's weighted scores, with a row per text."""
    weights, failures = scoring.weights, scoring.failures
    signals: dict[str, Scores] = {}
    for scorer in scoring.scorers:
        if (name := scorer.name) not in index.scorers:
            continue
        if (scores := failures.attempt(name, functools.partial(index.scorers[name], texts))) is not None:
            weight = scorer.weight * weights.factors.get(name, 1)
            signals[name] = _checked(name, scores, (len(texts), len(index.ids))) * weight
    if "bm25" in signals and "dense" not in signals:
        signals["bm25"] *= weights.without_dense
    if usage and signals and len(signals) == len(index.scorers):
        adjust = functools.partial(usage.adjust, texts, functools.reduce(np.add, signals.values()))
        if (change := failures.attempt("usage", adjust)) is not None:
            signals["usage"] = change
    return signals


def _best_scores(rows: Sequence[Row]) -> tuple[float, float]:
    """The best score without what usage added, and with it."""
    plain = max((float((row.total - row.signals.get("usage", 0)).max()) for row in rows), default=0)
    return plain, max((float(row.total.max()) for row in rows), default=0)


def _checked(name: str, scores: object, shape: tuple[int, int]) -> Scores:
    array = np.asarray(scores, dtype=np.float32)
    if array.shape != shape or not np.isfinite(array).all():
        raise ConfigurationError(
            f"The scorer '{name}' gave an array of shape {array.shape}. It must give finite numbers, with a "
            f"row for each text and a column for each tool: {shape}."
        )
    return array

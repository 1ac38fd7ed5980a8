"""All that is known before one model call, gathered from the conversation, an index and learned runs."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ...messages.conversation import dialogue
from ...tools.tool import Tool
from ..fusion import fuse
from ..index.index import Index
from ..index.source import IndexSource
from ..protocols import Scores, Search
from ..request.plan import Plan, plan_texts
from ..scoring import Scoring, score
from .features import Evidence, gather
from .habits import Habits
from .moment import Moment
from .relations import Relations

# Similarities. Requests for other jobs stay under the first, and rewordings of one job reach the second.
_STRANGE_TO_FAMILIAR = (0.25, 0.55)


@dataclass(frozen=True)
class Situation:
    """Arrays and numbers stand for the columns of `index`.

    Attributes:
        scores: For the latest user message, which is `request`.
        allowed: Gives a column's tool, if the caller may use it.
        familiarity: From 0 if no learned request is like this one, to 1.
    """

    index: Index
    request: str
    scores: Scores
    evidence: Evidence
    called: list[int]
    allowed: Callable[[int], Tool | None]
    familiarity: float


def situations(search: Search, indexes: IndexSource, scoring: Scoring) -> Iterator[Situation]:
    """One for each index that the source gives, cheapest first. None if the user has said nothing."""
    if (plan := plan_texts(dialogue(search.events), scoring.weights)) is None:
        return
    moment = Moment.of(search.events)
    for index in indexes.widening(search, plan._replace(context=(moment.role, moment.remark))):
        if index.ids:
            yield _situation(search, plan, moment, index, scoring)


def _situation(search: Search, plan: Plan, moment: Moment, index: Index, scoring: Scoring) -> Situation:
    relations, allowed = (
        Relations.of(index, scoring),
        functools.cache(functools.partial(index.allowed, search)),
    )
    usage = index.usage.view(search.keep) if index.usage else None
    asked = (usage and usage.allowed, *((turn.message, turn.lead) for turn in plan.turns))
    request = relations.kept(asked, lambda: _request_rows(search, plan, index, scoring))
    called = list(filter(allowed, index.columns(moment.called)))
    evidence = gather(request, moment, called, index, scoring, allowed)
    familiarity = 0.0
    if usage and usage.uses:
        similarity = relations.kept(
            (usage.allowed, moment.request), lambda: usage.alike(moment.request, scoring.failures)
        )
        familiarity = float(np.interp(similarity.max(), _STRANGE_TO_FAMILIAR, (0, 1)))
        habits = Habits.of(usage).evidence(similarity, called, len(index.ids))
        evidence = Evidence(evidence.tools | habits.tools, evidence.rest | habits.rest)
    return Situation(index, plan.turns[0].message, request[0], evidence, called, allowed, familiarity)


def _request_rows(search: Search, plan: Plan, index: Index, scoring: Scoring) -> np.ndarray:
    """Each tool's score, and how near it comes to the best tool for any one part of the request."""
    if not (rows := score(plan, index, scoring, search)):
        return np.zeros((2, len(index.ids)), np.float32)
    weights = scoring.weights
    nearness = [
        min(row.part.weight, 1)
        * np.exp((row.total - max(row.total.max(), weights.clear_match)) / weights.temperature)
        for row in rows
    ]
    return np.array([fuse(rows, weights).total, np.max(nearness, axis=0)], np.float32)

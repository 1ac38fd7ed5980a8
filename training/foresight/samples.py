"""The product's own evidence before each recorded model call, with the tools that came next."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from toolpickr_integrations import ToolSelector
from toolpickr_integrations.messages.conversation import Event
from toolpickr_integrations.ranking.foresight.habits import LATER
from toolpickr_integrations.ranking.foresight.situation import Situation, situations
from toolpickr_integrations.ranking.protocols import Search
from toolpickr_integrations.selection.runs import read_runs

_DRAWN = 14  # Of the unlikely tools, in a likely toolkit and outside, this many stand for them all.


class Sample(NamedTuple):
    """A row of `tools` for each of some tools that have not been called.

    Attributes:
        counts: How many tools each row stands for.
        targets: What each row should get. All that is left of one goes to "no new tool".
        weight: Its share of its run.
    """

    tools: dict[str, np.ndarray]
    rest: dict[str, float]
    counts: np.ndarray
    targets: np.ndarray
    weight: float


def samples(selector: ToolSelector, runs: Sequence[Any], seed: int) -> Iterator[Sample]:
    snapshot, chance = selector.catalog.snapshot(), np.random.default_rng(seed)
    for run in read_runs(runs, snapshot):
        messages = run.messages
        replies = [at for at, events in enumerate(messages) if events[0].kind in ("assistant", "call")]
        for at in replies:
            events = list(chain.from_iterable(messages[:at]))
            search = Search(events, snapshot, 1, lambda _: True, None)
            if situation := next(situations(search, selector._ranker.indexes, selector._scoring), None):
                yield _sample(situation, _coming(events, messages[at:]), len(replies) ** -0.5, chance)


def _coming(events: Sequence[Event], later: Sequence[Sequence[Event]]) -> dict[str, float]:
    """The tools that this turn will call for the first time. Each counts less the later it comes."""
    called, coming = {event.tool for event in events if event.kind == "call"}, {}
    share = 1.0
    for message in later:
        if any(event.kind == "user" for event in message):
            break
        if calls := [event.tool for event in message if event.kind == "call"]:
            coming |= {name: share for name in calls if name not in called and name not in coming}
            share *= LATER
    total = max(sum(coming.values()), 1)
    return {name: share / total for name, share in coming.items()}


def _sample(
    situation: Situation, coming: dict[str, float], weight: float, chance: np.random.Generator
) -> Sample:
    features, ids = situation.evidence.tools, situation.index.ids
    targets = np.array([coming.get(tool_id, 0) for tool_id in ids], np.float32)
    toolkit = np.any([row > 0.3 for name, row in features.items() if name.startswith("toolkit")], axis=0)
    signs = [row > 1 for name, row in features.items() if name.startswith(("learned", "place"))]
    new, likely = ~situation.index.mask(situation.called), np.any([targets > 0, *signs], axis=0)
    rows, counts = np.flatnonzero(new & likely), np.ones(len(ids), np.float32)
    for group in (np.flatnonzero(new & ~likely & side) for side in (toolkit, ~toolkit)):
        drawn = chance.choice(group, min(_DRAWN, len(group)), replace=False)
        rows, counts[drawn] = np.concatenate([rows, drawn]), len(group) / max(len(drawn), 1)
    return Sample(
        {name: row[rows] for name, row in features.items()},
        situation.evidence.rest,
        counts[rows],
        targets[rows],
        weight,
    )

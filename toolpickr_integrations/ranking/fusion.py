"""One score per tool from several scorers, the parts of a message and the turns before it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..conversation import Event
from .query import parts
from .scoring import Scores

_MAX_TURNS = 4
_SELF_SUFFICIENT, _BARE = 0.45, 0.25


@dataclass(frozen=True)
class Evidence:
    """Per signal, a score for every tool, and the text that it is evidence for."""

    signals: dict[str, Scores]
    query: str

    @property
    def total(self) -> Scores:
        return functools.reduce(np.add, self.signals.values())


def gather(events: Sequence[Event], score: Callable[[Sequence[str]], dict[str, Scores]]) -> Evidence | None:
    """Score the latest user message, leaning on earlier ones as far as it says little by itself."""
    turns = [event.text for event in events if event.kind == "user"][-_MAX_TURNS:]
    signals: dict[str, Scores] = {}
    texts: list[str] = []
    weight = 1.0
    for age, turn in enumerate(reversed(turns)):
        if not (rows := parts(turn)) or not (scores := score(rows)):
            continue
        fused = np.sum(list(scores.values()), axis=0)
        best_row = fused.argmax(axis=0)[None]
        for name, values in scores.items():
            key = "history" if age else name
            signals[key] = signals.get(key, 0) + weight * np.take_along_axis(values, best_row, 0)[0]
        texts.insert(0, rows[0])
        weight *= float(np.clip((_SELF_SUFFICIENT - fused.max()) / (_SELF_SUFFICIENT - _BARE), 0, 1))
        if not weight:
            break
    return Evidence(signals, " ".join(texts)) if signals else None

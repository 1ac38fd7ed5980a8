"""One score per tool from several scorers, the parts of a message and the turns before it.

Each part is a row of scores. A softmax turns a row into the chance that each tool is the one it asks for,
and the rows' chances are added. So every intent's winner gets a slot, and a part that matches nothing
well, such as a greeting or pasted prose, counts for little.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._support.text import keep_ends
from ..messages.conversation import Event, turn_ends
from .protocols import Scores
from .request.followups import Lead, is_bare_reply, reply_chance, subject_words
from .request.parts import Part, parts

TEMPERATURE = 0.1
NO_TOOL_SCORE = 0.5
LEVELLING = 0.8
WINNER_BONUS = 0.15
WINNER_LEAST = 0.35
QUESTION_WEIGHT = 0.1
NEGLIGIBLE = 0.02
_MAX_TURNS = 5


class Row(NamedTuple):
    """One text's scores, by scorer. `source` names the signal if the text is not of the latest message."""

    part: Part
    signals: Mapping[str, Scores]
    total: Scores
    source: str | None


@dataclass(frozen=True)
class Evidence:
    rows: Sequence[Row]
    total: Scores
    offsets: Scores

    @property
    def query(self) -> str:
        """The text that weighed most."""
        heaviest = sorted(self.rows, key=lambda row: -row.part.weight)
        texts = {row.source: row.part.text for row in reversed(heaviest)}
        return (
            " ".join(texts[source] for source in ("history", None) if source in texts)
            or heaviest[0].part.text
        )

    def asked_for(self) -> set[int]:
        """The winners of those parts of the latest message that match something well."""
        clear = [row for row in self.rows if not row.source and row.total.max() > WINNER_LEAST]
        return {int(row.total.argmax()) for row in clear}

    def signals(self, column: int) -> dict[str, float]:
        """What the tool's best row gave it, and as `parts` what the weighing of the rows changed."""
        row = self.rows[int(np.argmax([row.total[column] for row in self.rows] + self.offsets))]
        own = {row.source: row.total} if row.source else row.signals
        signals = {name: float(scores[column]) for name, scores in own.items()}
        if len(self.rows) > 1:
            signals["parts"] = float(self.total[column] - row.total[column])
        return signals


def gather(
    events: Sequence[Event], score: Callable[[Sequence[str]], dict[str, Scores]], result_weight: float = 0
) -> Evidence | None:
    """Score the latest user message, and earlier ones as far as it is likely to be a reply."""

    def rows_of(found: Sequence[Part], source: str | None) -> list[Row]:
        if not found or not (scores := score([part.text for part in found])):
            return []
        total = functools.reduce(np.add, scores.values())
        return [
            Row(part, {name: values[i] for name, values in scores.items()}, total[i], source)
            for i, part in enumerate(found)
        ]

    ends = turn_ends(events)[-_MAX_TURNS:]
    rows: list[Row] = []
    left = 1.0
    for end, previous_end in reversed(list(zip(ends, [0, *ends], strict=False))):
        message = keep_ends(events[end - 1].text, 20_000)
        lead = Lead.of(events[previous_end : end - 1] if previous_end or len(ends) == 1 else ())
        follows = bool(previous_end or lead.question)
        if follows and is_bare_reply(message, lead):
            own, reply = [], 1.0
        else:
            own = rows_of(parts(message), None if end == ends[-1] else "history")
            reply = reply_chance(message, lead, *_best(own)) if follows else 0
        rows += _weighted(own, left * (1 - reply))
        left *= reply
        if left < NEGLIGIBLE:
            break
        if subject_words(lead.question):
            # Before any call, a question only checks the request. After one, it offers a next step.
            rows += rows_of([Part(lead.question, left * (1 if lead.served else QUESTION_WEIGHT))], "question")
    if result_weight and ends:
        results = [
            event.text for event in events[ends[-1] :] if event.kind == "result" and event.text.strip()
        ]
        rows += rows_of([Part(keep_ends(text, 1_000), result_weight) for text in results[-1:]], "result")
    return _combined(rows) if rows else None


def _best(rows: Sequence[Row]) -> tuple[float, float]:
    """The best score without what usage added, and with it."""
    plain = max((float((row.total - row.signals.get("usage", 0)).max()) for row in rows), default=0)
    return plain, max((float(row.total.max()) for row in rows), default=0)


def _weighted(rows: Sequence[Row], factor: float) -> list[Row]:
    return [row._replace(part=Part(row.part.text, row.part.weight * factor)) for row in rows]


def _combined(rows: Sequence[Row]) -> Evidence:
    if len(rows) == 1:
        return Evidence(rows, rows[0].total, np.zeros(1, dtype=np.float32))
    scores = np.array([row.total for row in rows])
    levels = np.logaddexp(_soft_max(scores, axis=1) / TEMPERATURE, NO_TOOL_SCORE / TEMPERATURE)
    offsets = TEMPERATURE * (np.log([row.part.weight for row in rows]) - LEVELLING * levels)
    shifted = scores + offsets[:, None].astype(np.float32)
    # Without this, near-duplicates of one clause's winner could crowd out another clause's.
    shifted[np.arange(len(rows)), scores.argmax(axis=1)] += WINNER_BONUS * (scores.max(axis=1) > WINNER_LEAST)
    total = _soft_max(shifted, axis=0)
    # The winner keeps its raw score, so that scores stay comparable between requests.
    winner = int(total.argmax())
    total += scores[shifted[:, winner].argmax(), winner] - total[winner]
    return Evidence(rows, total, offsets)


def _soft_max(scores: Scores, axis: int) -> Scores:
    top = scores.max(axis=axis, keepdims=True)
    spread = np.exp((scores - top) / np.float32(TEMPERATURE)).sum(axis=axis)
    return np.asarray(top.squeeze(axis) + np.float32(TEMPERATURE) * np.log(spread), dtype=np.float32)

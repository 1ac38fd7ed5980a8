"""The first stage: which texts of a conversation may be scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._support.forking import cached_property
from ..._support.text import keep_ends
from ...messages.conversation import Event, turn_ends
from ..weights import Weights
from .followups import Lead, is_bare_reply, reply_chance, subject_words
from .parts import Part, parts

_MAX_TURNS = 5  # The latest and four before it.
_MAX_MESSAGE = 20_000  # Characters of a message that are read, half from each end.


@dataclass(frozen=True)
class Turn:
    """One user message. It is split into parts at first use, since most earlier turns are never scored.

    Attributes:
        lead: What the assistant did just before it.
        may_be_reply: An earlier turn or a question comes before it.
    """

    message: str
    lead: Lead
    may_be_reply: bool
    weights: Weights

    @cached_property
    def is_bare_reply(self) -> bool:
        return self.may_be_reply and is_bare_reply(self.message, self.lead)

    @cached_property
    def parts(self) -> list[Part]:
        return [] if self.is_bare_reply else parts(self.message, self.weights)

    @property
    def question(self) -> list[Part]:
        """The assistant's question that this message answers, if it has a subject."""
        # Before any call, a question only checks the request. After one, it offers a next step.
        weight = 1 if self.lead.served else self.weights.checking_question
        return [Part(self.lead.question, weight)] if subject_words(self.lead.question) else []

    def reply_chance(self, best: float, best_learned: float) -> float:
        """The chance that it continues the turn before, given its best scores without and with usage."""
        if self.is_bare_reply:
            return 1.0
        if not self.may_be_reply:
            return 0.0
        return reply_chance(self.message, self.lead, best, best_learned, self.weights)


class Plan(NamedTuple):
    """The texts that may be scored.

    Attributes:
        turns: The latest first.
        context: Other texts, whose best tools foresight should know.
    """

    turns: Sequence[Turn]
    context: Sequence[str] = ()

    def texts(self) -> list[list[str]]:
        """Every text that scoring can reach, grouped by message. A database finds its candidates by these."""
        asked = [[part.text for part in group] for group in self._reachable() if group]
        return [*asked, *([text] for text in self.context if text)]

    def _reachable(self) -> Iterator[list[Part]]:
        share = 1.0
        for turn in self.turns:
            yield turn.parts
            share *= turn.reply_chance(0, 0)  # Scoring looks furthest back when nothing matches.
            if share < turn.weights.negligible:
                return
            yield turn.question


def plan_texts(events: Sequence[Event], weights: Weights) -> Plan | None:
    """The plan for the latest user message, or None if there is no such message."""
    if not (ends := turn_ends(events)[-_MAX_TURNS:]):
        return None
    turns = []
    for end, previous_end in zip(ends, [0, *ends], strict=False):
        lead = Lead.of(events[previous_end : end - 1] if previous_end or len(ends) == 1 else ())
        message = keep_ends(events[end - 1].text, _MAX_MESSAGE)
        turns.append(Turn(message, lead, bool(previous_end or lead.question), weights))
    return Plan(turns[::-1])

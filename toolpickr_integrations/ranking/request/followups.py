"""Telling a reply ("yes please", "Lima", "and for tomorrow?") from a request that stands alone."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._support.text import keep_ends
from ...messages.conversation import Event
from ..text.words import terms
from ..weights import Weights

_MAX_QUESTION = 300  # Characters from the end of the assistant's message.

_ASSENT = (
    "yes yeah yep yup ya aye sure correct exactly indeed absolutely definitely certainly confirm confirmed "
    "agreed affirmative approved sounds proceed si oui ja да"
)
_SMALL_TALK = frozenset(
    terms(
        f"""{_ASSENT} ok okay k y alright right course totally fine good great perfect excellent awesome
        wonderful lovely nice cool looks seems works go ahead continue carry agree let thanks thx cheers
        appreciate much lot now all means thing no nope not don again hmm oh well uh huh mhm um hi hello
        hey bye goodbye regards"""
    )
)
_CONTINUES = re.compile(
    rf"\W*(?:{'|'.join(_ASSENT.split())}|and|or|but|same|(?:what|how) about|instead|make (?:it|that))\b", re.I
)
_AGREES = re.compile(
    rf"\W*(?:{'|'.join(_ASSENT.split())}|ok(?:ay)?|lgtm|go (?:ahead|for it|on)|(?:please )?do (?:it|that|so)"
    r"|(?:looks|that works|that['’]?s) (?:good|fine|great|right|for me)|ship it|let['’]?s (?:do|go))\b",
    re.I,
)
_DECLINES = re.compile(r"\W*(?:no|nope|not|don['’]?t|do not|hi|hello|hey|bye|goodbye)\b", re.I)
_THANKS = re.compile(r"\b(?:thanks?|thx|cheers|bye|goodbye)\b", re.I)
_ASKS = re.compile(r"[?？؟]|\b(?:please (?:provide|give|specify|confirm|enter|share)|tell me)\b", re.I)
_CLOSES = re.compile(
    r"\b(?:(?:anything|something|what|how) else|any(?:thing)? (?:other|more)|further)\b", re.I
)


class Lead(NamedTuple):
    """What the assistant did between two user messages.

    Attributes:
        question: The end of its last words, if they ask something other than "anything else?".
        served: It called a tool.
    """

    question: str
    served: bool

    @classmethod
    def of(cls, between: Sequence[Event]) -> "Lead":
        text = between[-1].text[-_MAX_QUESTION:] if between and between[-1].kind == "assistant" else ""
        asks = any(_ASKS.search(s) and not _CLOSES.search(s) for s in re.split(r"(?<=[.?!])\s", text))
        return cls(
            keep_ends(text, _MAX_QUESTION) if asks else "", any(event.kind == "call" for event in between)
        )


def subject_words(message: str) -> int:
    """The number of different words in `message`, without stop words and small talk."""
    return len(set(terms(message)) - _SMALL_TALK)


def is_bare_reply(message: str, lead: Lead) -> bool:
    """Whether `message` has no subject of its own, and is not just thanks for what was done."""
    closes = lead.served and not lead.question and _THANKS.search(message) and not _CONTINUES.match(message)
    return not closes and not subject_words(message)


def agrees(message: str, lead: Lead) -> bool:
    """Whether `message` says yes to what the assistant has just said, with or without more to add."""
    return not _DECLINES.match(message) and (bool(_AGREES.match(message)) or is_bare_reply(message, lead))


def reply_chance(message: str, lead: Lead, best: float, best_learned: float, weights: Weights) -> float:
    """The chance that a message with a subject continues the turn before it, by a logistic model.

    Args:
        best: The best score that `message` gets alone, from the tools' own text.
        best_learned: The same with usage, which may hold follow-ups that were logged out of context.
    """
    if not (words := subject_words(message)):
        return 0.0
    continues, pending = bool(_CONTINUES.match(message)), bool(lead.question) and not lead.served
    logit = (
        weights.reply_intercept
        + weights.reply_if_pending * pending
        + weights.reply_if_continues * continues
        + weights.reply_per_log_word * math.log(words)
        + weights.reply_per_score * best
    )
    chance = (1 + math.tanh(logit / 2)) / 2  # The logistic function, in a form that cannot overflow.
    # The cap keeps a slot for a tool that the message itself matches well.
    most = 1 - min(max(best_learned - weights.clear_match, 0), weights.own_share)
    if lead.served and (best_learned > weights.clear_match or not (lead.question or continues)):
        most = weights.most_after_call
    # The floor keeps one for an unserved request, as the answer to "which subject?" can be about anything.
    return max(min(chance, most), weights.least_if_pending * pending)

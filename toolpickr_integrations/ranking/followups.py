"""Telling a reply ("yes please", "Lima", "and for tomorrow?") from a request that stands alone."""

import math
import re

from .words import terms

_ASSENT = (
    "yes yeah yep yup ya aye sure correct exactly indeed absolutely definitely certainly confirm confirmed "
    "agreed affirmative approved sounds proceed si oui ja да"
)
_SMALL_TALK = frozenset(
    terms(
        f"""{_ASSENT} ok okay k y alright right course totally fine good great perfect excellent awesome
        wonderful lovely nice cool looks seems works go ahead continue carry agree let thanks thx cheers
        appreciate much lot now all means thing no nope not don again hmm oh well uh huh mhm um hi hello hey"""
    )
)
_CONTINUES = re.compile(
    rf"\W*(?:{'|'.join(_ASSENT.split())}|and|or|but|same|(?:what|how) about|instead|make (?:it|that))\b", re.I
)


def subject_words(message: str) -> int:
    """How many different words of `message` are more than conversation."""
    return len(set(terms(message)) - _SMALL_TALK)


def reply_chance(message: str, asked: bool, best: float) -> float:
    """The chance that `message` only continues the turn before it: a small logistic model.

    Args:
        asked: The assistant had just asked something, and had called no tool yet.
        best: The best score that `message` gets alone.
    """
    continues = bool(_CONTINUES.match(message))
    logit = 10.5 + 1.5 * asked + 2.5 * continues - 6.5 * math.log(subject_words(message) or 1) - 12 * best
    # However short the message, a tool that it matches well keeps a claim to a slot.
    most = 1 - min(max(best - 0.35, 0), 0.3)
    return min((1 + math.tanh(logit / 2)) / 2, most)

"""Telling a reply ("yes please", "Lima", "and for tomorrow?") from a request that stands alone."""

import math
import re

from .words import terms

_SMALL_TALK = frozenset(
    terms(
        """yes yeah yep yup ya aye ok okay k sure alright right correct exactly indeed absolutely definitely
        certainly course totally fine good great perfect excellent awesome wonderful lovely nice cool sounds
        looks seems works go ahead proceed continue carry confirm confirmed agree agreed affirmative approved
        let lets thanks thank thx cheers appreciate much lot now all means thing that'd no nope not don again
        hmm oh well uh huh mhm um hi hello hey si oui ja да"""
    )
)
_CONTINUES = re.compile(r"\W*(?:and|or|but|also|same|(?:what|how) about|actually|instead|make (?:it|that))\b", re.I)

BIAS, ASKED, OPENER, WORDS, BEST = 5.0, 2.0, 2.5, 2.5, 7.0


def subject_words(message: str) -> int:
    """How many different words of `message` are more than conversation."""
    return len(set(terms(message)) - _SMALL_TALK)


def features(message: str, asked: bool, best: float) -> list[float]:
    first = terms(message[:20].partition(" ")[0])[:1]
    opener = bool(_CONTINUES.match(message) or _SMALL_TALK.intersection(first))
    return [1, asked, opener, -math.log(max(subject_words(message), 1)), -best]


def reply_odds(message: str, asked: bool, best: float) -> float:
    """The odds that `message` only continues the turn before it.

    Args:
        asked: The assistant had just asked something, and had called no tool yet.
        best: The best score that `message` gets alone.
    """
    weights = (BIAS, ASKED, OPENER, WORDS, BEST)
    return math.exp(min(sum(map(math.prod, zip(weights, features(message, asked, best), strict=True))), 20))

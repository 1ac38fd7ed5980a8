"""Cutting a message into the parts that are scored: each intent, and a request beside a long paste."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ..._support.text import keep_ends
from ..weights import Weights
from .followups import subject_words

MAX_REQUEST = 8_000  # Characters that are read, half from each end.
MAX_CLAUSES = 10  # Each may cost a pass of the embedder.
_LONG = 1_100  # Characters. A longer message is taken to hold a paste.
_LONG_SENTENCE = 400  # A longer sentence is taken to be pasted.
_SHORT = 160  # A paragraph up to this long, at either end, is taken to be the user's own words.
_END_SENTENCES = 4  # How many sentences may be taken from each end of a paste, and from its middle.

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[.?!][\"'”’)])\s+|(?<=[。？！])|\n+")
_VERBS = "|".join(
    """add analy[sz]e book buy calculate call cancel change check close compare compute convert copy count
    create delete describe determine display download e-?mail explain fetch find fix forward generate get
    give help identify list look make move open order pay play post predict provide put read recommend
    remind remove rename reply retrieve run save schedule search send set share show start stop store
    suggest summari[sz]e tell translate turn update upload write""".split()  # noqa: SIM905
)
_JOINT = re.compile(
    r"[;；]|,?\s(?:and then|and also|then|also|as well as|additionally|after that)\b|,\s+(?:and|plus)\s"
    rf"|(?:,|\s(?:and|&|\+))\s(?=(?:{_VERBS})\s)",
    re.I,
)
_STEP_JOINT = re.compile(rf"{_JOINT.pattern}|[,:]\s|\sand\s(?=\w+ (?:the|an?|your|it|them)\b)", re.I)
_ASKS = re.compile(
    r"[?？]|\b(?:please|kindly|(?:can|could|would|will) you|i(?:['’]d| would) (?:like|love|appreciate)"
    r"|(?:i|we) (?:need|want|wish|require)|i(?:['’]m| am) (?:looking|interested|planning|trying|curious))\b"
    rf"|(?:^\W*|: |^\w+, )(?:{_VERBS})\b",
    re.I,
)


class Part(NamedTuple):
    """Some text, and the odds that it is what the user wants tools for."""

    text: str
    weight: float


def parts(message: str, weights: Weights) -> list[Part]:
    """The message and its clauses or, for a long one, those of the passages that may hold the request."""
    message = keep_ends(message.strip(), MAX_REQUEST)
    if len(message) <= _LONG:
        found = _intents(message, 1, weights) if message else []
    else:
        found = [part for passage in _passages(message, weights) for part in _intents(*passage, weights)]
        # The paste itself says what kind of tool is needed when the request is only "fix this".
        found.append(Part(keep_ends(message, _LONG), weights.paste))
    best = dict(sorted(found, key=lambda part: part.weight))
    return [Part(text, weight) for text, weight in reversed(best.items())]


def steps(plan: str) -> list[str]:
    """The clauses and list items of a plan, from its end if there are too many."""
    pieces = (piece for sentence in _sentences(plan[-MAX_REQUEST:]) for piece in _STEP_JOINT.split(sentence))
    return [piece.strip() for piece in pieces if subject_words(piece) > 1][-MAX_CLAUSES:]


def _intents(text: str, weight: float, weights: Weights) -> list[Part]:
    """The text, and its clauses if it has several and is likely to hold the request."""
    pieces = [piece.strip(" ,") for sentence in _sentences(text) for piece in _JOINT.split(sentence)]
    clauses = [piece for piece in pieces if subject_words(piece) >= (1 if piece.count(" ") > 1 else 2)]
    if len(pieces) < 2 or weight < 1 or not weights.clause:
        clauses = []
    if len(clauses) > MAX_CLAUSES:
        ends = clauses[0], clauses[-1]
        clauses = sorted(clauses, key=lambda text: not (text in ends or _ASKS.search(text)))[:MAX_CLAUSES]
    return [
        Part(text, weights.whole_message * weight),
        *(Part(clause, weights.clause * weight) for clause in clauses),
    ]


def _passages(message: str, weights: Weights) -> Iterator[Part]:
    """The passages of a long message that may hold the request: its ends, and sentences that ask."""
    paragraphs = [p.strip() for p in re.split(r"\n\s*\n", message) if subject_words(p)] or [message]
    for inwards, step in ((paragraphs, 1), (paragraphs[::-1], -1)):
        whole = len(inwards[0]) <= _LONG and len(paragraphs) > 1 and _asks(inwards[0])
        text = inwards[0] if whole else _end_of(_sentences(inwards[0])[::step], step)
        yield Part(text, 1 if _asks(text) else weights.passage_without_request)
        # A short line on its own is seldom part of the paste. It may follow a greeting or precede a name.
        short = takewhile(lambda paragraph: len(paragraph) <= _SHORT, inwards[:2])
        yield from (Part(paragraph, 1) for paragraph in short)
    sentences = [s for paragraph in paragraphs for s in _sentences(paragraph) if len(s) <= _LONG_SENTENCE]
    yield from [Part(sentence, 1) for sentence in sentences[1:-1] if _ASKS.search(sentence)][:_END_SENTENCES]


def _end_of(sentences: Sequence[str], step: int) -> str:
    """The first sentences, up to the last that asks for something. `step` is -1 if they are reversed."""
    if len(sentences[0]) > _LONG_SENTENCE:
        return sentences[0][::step][: _LONG_SENTENCE // 4][::step]
    asking = [count for count, text in enumerate(sentences[:_END_SENTENCES], 1) if _ASKS.search(text)]
    return keep_ends(" ".join(sentences[: max(asking, default=1)][::step]), _LONG)


def _asks(text: str) -> bool:
    return any(map(_ASKS.search, _sentences(text)))


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]

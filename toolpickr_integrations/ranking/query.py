"""Cutting a message into the parts that are scored: each intent, and a request beside a long paste."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .words import keep_ends

MAX_REQUEST = 8_000
MAX_CLAUSES = 10
WHOLE_WEIGHT = 2.0
UNASKED_WEIGHT = 0.05
PASTE_WEIGHT = 0.1
_LONG = 1_100
_LONG_SENTENCE = 400
_END_SENTENCES = 4

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[.?!][\"'”’)])\s+|(?<=[。？！])|\n+")
_JOINT = re.compile(
    r"[;；]|,?\s(?:and then|and also|then|also|as well as|additionally|after that)\b|,\s+(?:and|plus)\s", re.I
)
_VERBS = (
    "add analy[sz]e book buy calculate call cancel change check close compare compute convert copy create "
    "delete describe determine display download e-?mail explain fetch file find fix forward generate get "
    "give help identify list look make move open order play post predict provide put read recommend remove "
    "rename reply retrieve run save schedule search send set share show start stop store suggest "
    "summari[sz]e tell translate turn update upload write"
)
_ASKS = re.compile(
    r"[?？]|\b(?:please|kindly|(?:can|could|would|will) you|i(?:['’]d| would) (?:like|love|appreciate)"
    r"|(?:i|we) (?:need|want|wish|require)|i(?:['’]m| am) (?:looking|interested|planning|trying|curious))\b"
    rf"|(?:^\W*|: |^\w+, )(?:{'|'.join(_VERBS.split())})\b",
    re.I,
)


class Part(NamedTuple):
    """Some text, and the odds that it is what the user wants tools for."""

    text: str
    weight: float


def parts(message: str) -> list[Part]:
    """The message and its clauses or, for a long one, those of the passages that may hold the request."""
    message = keep_ends(message.strip(), MAX_REQUEST)
    if len(message) <= _LONG:
        found = _intents(message, 1) if message else []
    else:
        passages = dict.fromkeys(_passages(message))
        found = [part for text in passages for part in _intents(text, 1 if _asks(text) else UNASKED_WEIGHT)]
        # The paste itself says what kind of tool is needed when the request is only "fix this".
        found.append(Part(keep_ends(message, _LONG), PASTE_WEIGHT))
    best = dict(sorted(found, key=lambda part: part.weight))
    return [Part(text, weight) for text, weight in reversed(best.items())]


def _intents(text: str, weight: float) -> list[Part]:
    pieces = [piece.strip(" ,") for sentence in _sentences(text) for piece in _JOINT.split(sentence)]
    clauses = [piece for piece in pieces if len(piece.split()) >= 3 or _unspaced(piece)]
    if len(pieces) < 2 or weight < 1:
        clauses = []
    if len(clauses) > MAX_CLAUSES:
        clauses = sorted(clauses, key=lambda clause: not _ASKS.search(clause))[:MAX_CLAUSES]
    return [Part(text, WHOLE_WEIGHT * weight), *(Part(clause, weight) for clause in clauses)]


def _passages(message: str) -> Iterator[str]:
    """People ask before or after what they paste, and now and then between two pastes."""
    paragraphs = [paragraph for paragraph in re.split(r"\n\s*\n", message) if paragraph.strip()]
    for paragraph, step in ((paragraphs[0], 1), (paragraphs[-1], -1)):
        if len(paragraph) <= _LONG and len(paragraphs) > 1 and _asks(paragraph):
            yield paragraph
        else:
            yield _end_of(_sentences(paragraph)[::step], step)
    sentences = [s for paragraph in paragraphs for s in _sentences(paragraph) if len(s) <= _LONG_SENTENCE]
    yield from [sentence for sentence in sentences[1:-1] if _ASKS.search(sentence)][:_END_SENTENCES]


def _end_of(sentences: Sequence[str], step: int) -> str:
    """From one end, as far in as sentences ask for something."""
    if len(sentences[0]) > _LONG_SENTENCE:
        return sentences[0][::step][: _LONG_SENTENCE // 4][::step]
    asking = [count for count, text in enumerate(sentences[:_END_SENTENCES], 1) if _ASKS.search(text)]
    return keep_ends(" ".join(sentences[: max(asking, default=1)][::step]), _LONG)


def _asks(text: str) -> bool:
    return any(map(_ASKS.search, _sentences(text)))


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def _unspaced(text: str) -> bool:
    return len(text) >= 4 and len(text.encode()) > 2.5 * len(text)

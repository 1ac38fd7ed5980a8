"""Splitting text into words and search terms. Tools and requests go through the same rules."""

import functools
import re
import unicodedata
from collections.abc import Callable
from itertools import chain
from typing import TypeVar

import regex
import Stemmer

from ..._support.forking import Lock

_CASE_CHANGE = regex.compile(
    r"(?<=\p{Ll}|\d)(?=\p{Lu}\p{Ll})|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})"
)
_JOINT = re.compile(r"_+|(?<=[^\W\d])[-./:]+(?=\w)")
_INNER_CAPITAL = re.compile(r"\w[^\W\d_a-z]")
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_UNSPACED_START = regex.compile(f"[{_UNSPACED}]")
_WORD = regex.compile(rf"[{_UNSPACED}]+|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}

STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being both but by can could d did do does doing for
    from had has have having he her here hers him his how i if in into is it its just ll m may me might
    mine must my myself of or our ours please re s shall she should so some such t than that the their
    theirs them then there these they this those to too us ve very was we were what when where which while
    who whom whose why will with would you your yours yourself""".split()  # noqa: SIM905
)

_stemmer = functools.cache(lambda language: Stemmer.Stemmer(language, 0))  # `_stem` has the cache.
_stemming = Lock()  # A stemmer holds state, so threads must take turns.


T = TypeVar("T")


class _ShortWords(dict[str, T]):
    """Caches a function's results for short words. A long one is usually a sentence without spaces."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        self._compute = compute

    def __missing__(self, word: str) -> T:
        result = self._compute(word)
        if len(word) <= (64 if word.isascii() else 16):
            if len(self) >= 1 << 16:
                self.clear()
            self[word] = result
        return result


def cached_by_word(compute: Callable[[str], T]) -> Callable[[str], T]:
    return _ShortWords(compute).__getitem__


def split_identifiers(text: str) -> str:
    """`getHTTPStatus` and `get_http_status` become separate words. Prose stays as it is."""
    return " ".join(map(_split_identifier, text.split()))


def first_words(text: str, count: int) -> list[str]:
    """The first words of `split_identifiers(text)`, without splitting the rest."""
    words: list[str] = []
    while text and (wanted := count - len(words)) > 0:  # A chunk such as "__" gives no word.
        chunks = text.split(None, wanted)
        text = chunks.pop() if len(chunks) > wanted else ""
        words += " ".join(map(_split_identifier, chunks)).split()
    return words[:count]


@cached_by_word
def _split_identifier(chunk: str) -> str:
    chunk = chunk if chunk.isalnum() else _JOINT.sub(" ", chunk)
    return _CASE_CHANGE.sub(" ", chunk) if _INNER_CAPITAL.search(chunk) else chunk


def terms(text: str) -> list[str]:
    """Stems without stop words. Scripts that are written without spaces give characters and pairs."""
    return list(chain.from_iterable(map(_chunk_terms, text.split())))


@cached_by_word
def _chunk_terms(chunk: str) -> tuple[str, ...]:
    chunk = unicodedata.normalize("NFKC", chunk)
    found: list[str] = []
    for word in (_ASCII_WORD if chunk.isascii() else _WORD).findall(chunk):
        if not word.isascii() and _UNSPACED_START.match(word):
            found += [word[i : i + 2] for i in range(len(word) - 1)]
            found += [c for c in word if len(word) == 1 or unicodedata.east_asian_width(c) == "W"]
        else:
            parts = _split_identifier(word).casefold().split()
            if len(parts) == 2 and word[0].isupper():  # Most people write GitHub and YouTube as one word.
                parts.append(word.casefold())
            found += [_stem(part) for part in parts if part not in STOP_WORDS]
    return tuple(found)


@cached_by_word
def _stem(word: str) -> str:
    language = _LANGUAGES.get(unicodedata.name(word[0], "").partition(" ")[0], "english")
    if language == "english":
        word = _unaccented(word)
    with _stemming:
        return _unaccented(_stemmer(language).stemWord(word))


def _unaccented(word: str) -> str:
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))

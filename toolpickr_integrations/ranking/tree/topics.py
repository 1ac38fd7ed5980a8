"""What tools are about, in their own words: for naming groups, and for clustering without an embedder."""

import functools
import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import regex

from ...models.base import Vectors, normalise
from ...tools.tool import Tool
from ..text.words import cached_by_word, split_identifiers, terms

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}\p{N}]+")
_SENTENCE_END = regex.compile(r"(?<=.{30}\.)\s|\n\s*\n|\n\s*(?:Args|Parameters):")
_OPENING = 160  # Characters of a description that are read.
_LONGEST_PHRASE = 14  # Characters of a keyword in a script without spaces.
_LONGEST_WORD = 24  # Characters of any other keyword.
_DESCRIPTION_WEIGHT = 0.3  # Of a word in the description, beside 1 for a word in the name.
_PLAIN_WEIGHT = 0.2  # A factor for the words in `_PLAIN`.
_BRAND_WEIGHT = 0.12  # A factor for a word that only one tool uses,
_MANY = 100  # among more tools than this.
_COVERED = 0.25  # A factor on what a tool counts, for each chosen keyword that it has.
_CANDIDATES = 100  # Words among which keywords are chosen.
_VOCABULARY = 768  # Dimensions of the vectors that are made from words.
# These say how a tool acts or how it is documented, and little about its subject.
_PLAIN = frozenset(
    terms("""add all based by create delete describe details each fetch find function get given information
    list more new not on one only other provide remove retrieve return set specific specified tool update use
    using via""")
)


class WordCounts(NamedTuple):
    """Of `tools` tools, how many use each term."""

    tools: int
    users: Mapping[str, int]


class Topics:
    """The words of a snapshot's tools, read when they are first needed. Tools are given by id."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._words = functools.cache(lambda tool_id: _weighted_words(tools[tool_id]))

    def counts(self, ids: Sequence[str]) -> WordCounts:
        return WordCounts(len(ids), Counter(term for tool_id in ids for term in self._words(tool_id)))

    def keywords(self, ids: Sequence[str], among: WordCounts, count: int, known: str) -> list[str]:
        """Words that set these tools apart from those counted in `among`, and together cover most of them.

        Args:
            known: Text that the reader has already seen, whose words would add nothing.
        """
        users: dict[str, dict[str, float]] = defaultdict(dict)
        for tool_id in ids:
            for term, (_, weight) in self._words(tool_id).items():
                users[term][tool_id] = weight
        for term in terms(split_identifiers(known)):
            users.pop(term, None)
        uncovered = dict.fromkeys(ids, 1.0)

        def rank(term: str) -> tuple[float, str]:
            reach = sum(weight * uncovered[tool_id] for tool_id, weight in users[term].items())
            # A word's share in this group, beyond what any word would have by chance.
            excess = len(users[term]) / among.users[term] - 0.9 * len(ids) / among.tools
            # Among many tools, a word that only one uses is most often a brand.
            brand = among.users[term] == 1 and among.tools > _MANY
            return -reach * math.sqrt(max(excess, 0.001)) * (_BRAND_WEIGHT if brand else 1), term

        candidates, chosen = heapq.nsmallest(_CANDIDATES, users, key=rank), list[str]()
        while candidates and len(chosen) < count:
            candidates.remove(term := min(candidates, key=rank))
            spellings = Counter(self._words(tool_id)[term][0] for tool_id in users[term])
            if (word := spellings.most_common(1)[0][0]) in chosen:
                continue
            chosen.append(word)
            for tool_id in users[term]:
                uncovered[tool_id] *= _COVERED
        return chosen

    def vectors(self, ids: Sequence[str]) -> Vectors:
        """TF-IDF of the commonest words, which count for more the more tools they can bring together."""
        users = self.counts(ids).users
        shared = (term for term, count in users.items() if 1 < count < len(ids))
        vocabulary = heapq.nsmallest(_VOCABULARY, shared, key=lambda term: (-users[term], term))
        cells = {
            term: (column, math.log(len(ids) / users[term]) * math.log(users[term]))
            for column, term in enumerate(vocabulary)
        }
        matrix = np.zeros((len(ids), max(len(cells), 1)), dtype=np.float32)
        for row, tool_id in zip(matrix, ids, strict=True):
            for term, (_, weight) in self._words(tool_id).items():
                if cell := cells.get(term):
                    row[cell[0]] = weight * cell[1]
        return normalise(matrix)


def _weighted_words(tool: Tool) -> dict[str, tuple[str, float]]:
    """By term, the word as it is written and its weight."""
    opening = _SENTENCE_END.split(tool.description.strip()[: _OPENING + 1], 1)[0]
    if len(opening) > _OPENING:
        opening = opening[:_OPENING].rsplit(" ", 1)[0]
    return {
        term: (word, weight * _PLAIN_WEIGHT if term in _PLAIN else weight)
        for text, weight in ((opening, _DESCRIPTION_WEIGHT), (split_identifiers(tool.name), 1.0))
        for chunk in text.split()
        for term, word in _chunk_words(chunk)
        if weight == 1 or term not in _PLAIN
    }


@cached_by_word
def _chunk_words(chunk: str) -> list[tuple[str, str]]:
    words = []
    for word in _WORD.findall(chunk.lower()):
        found = terms(word[:_LONGEST_WORD])
        if len(found) == 1:
            words.append((found[0], word[:_LONGEST_WORD]))
        else:  # In a script without spaces this is a clause. Its pairs are counted, but cannot be read alone.
            words += [(pair, word[:_LONGEST_PHRASE]) for pair in found if len(pair) > 1]
    return words

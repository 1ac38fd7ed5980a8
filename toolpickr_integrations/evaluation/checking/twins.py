"""Tools whose words do not tell them apart.

Likeness is no test: `set_reaction` and `unset_reaction` share all but one word, and that word is enough. So
tools are grouped by what is left once the differences that mean nothing are taken out. Each rule is a lookup
by key, and no pairs are compared.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..._support.text import shorten
from ...ranking.text.documents import name_text
from ...ranking.text.words import split_identifiers, terms
from ...tools.tool import Tool
from .findings import Finding, Severity

_FIX = "Remove the spare ones, or say in each description when to choose it over the others."
# Words that authors of tools use for one thing.
_SYNONYMS = {
    spelling: words[0]
    for words in map(
        str.split,
        (
            "get fetch retrieve obtain return",
            "search find lookup",
            "create make",
            "delete remove erase",
            "update edit modify",
            "run execute",
            "email mail",
        ),
    )
    for word in words
    for spelling in (word, *terms(word))
}
_DIRECTION = re.compile(r"\b(?:to|from|into)\b")  # Search drops these, but they tell upload from download.
_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s.,;:!?'\"()-]")
_RELEASE = re.compile(r"v\d+|old|legacy")
_LEAST_SHARED = 3  # Terms. In a shorter description, one word is most of the meaning.


class _Wording(NamedTuple):
    tool: Tool
    name: tuple[str, ...]
    exact: tuple[str, ...]  # The description's words and signs, with one of each set of synonyms.
    said: tuple[str, ...]  # Its search terms, and then its directions.

    @classmethod
    def of(cls, tool: Tool) -> "_Wording":
        name = split_identifiers(tool.name).casefold()
        # Not stems, as `get_user` is not `get_users`.
        words = [_SYNONYMS.get(word, word) for word in name.split() if not _RELEASE.fullmatch(word)] or [name]
        text = tool.description.casefold()
        exact = [_SYNONYMS.get(word, word) for word in _WORD_OR_SIGN.findall(text)]
        return cls(
            tool,
            tuple(words if _DIRECTION.search(name) else sorted(words)),
            tuple(exact),
            (*_meanings(tool.description), *_DIRECTION.findall(text)),
        )


def twins(tools: Iterable[Tool], undescribed: set[str]) -> Iterator[Finding]:
    """Each tool is in one finding at most, that of the surest rule.

    Args:
        undescribed: Ids of tools whose descriptions say nothing, and so are not compared.
    """
    wordings = [_Wording.of(tool) for tool in tools]
    described = [each for each in wordings if each.tool.id not in undescribed]
    rules: list[tuple[Severity, str, Sequence[_Wording], Callable[[_Wording], Iterable[Hashable]]]] = [
        ("error", "They have the same description", described, lambda w: [(w.tool.namespace, w.exact)]),
        ("warning", "Their descriptions say the same", described, lambda w: [w.said]),
        ("warning", "Their names mean the same", wordings, lambda w: [(w.tool.namespace, w.name)]),
        ("warning", "They share a name, and all but one word", described, _but_for_a_word),
    ]
    reported: set[str] = set()
    for severity, problem, candidates, keys in rules:
        groups: dict[Hashable, list[Tool]] = defaultdict(list)
        for wording in candidates:
            for key in keys(wording):
                groups[key].append(wording.tool)
        for group in groups.values():
            if len(ids := [tool.id for tool in group if tool.id not in reported]) > 1:
                reported.update(ids)
                quoted = f": {shorten(repr(' '.join(group[0].description.split())), 70)}"
                yield Finding(
                    "twins", severity, ids, problem + (quoted if candidates is described else "."), _FIX
                )


def _meanings(text: str) -> tuple[str, ...]:
    return tuple(_SYNONYMS.get(term, term) for term in terms(text))


def _but_for_a_word(wording: _Wording) -> set[Hashable]:
    """A key for the description, and one for each word left out of it. A word of the id is never left out."""
    said = set(wording.said)
    whole = sum(map(hash, said))
    spare = said.difference(_meanings(name_text(wording.tool))) if len(said) > _LEAST_SHARED else set()
    return {(wording.name, rest) for rest in (whole, *(whole - hash(term) for term in spare))}

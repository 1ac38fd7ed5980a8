"""A few words on what a catalog holds, for the search tool's description."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from .._support.text import shorten
from ..ranking.text.words import STOP_WORDS, split_identifiers
from ..tools.tool import Tool

MAX_CHARACTERS = 600  # About 150 tokens, which is less than the average tool.

_MAX_NAME = 40
_MAX_TOOLKITS = MAX_CHARACTERS // 4
_SUBJECTS = 24  # Words on what the tools are about, shared out among the toolkits.
_TOOLS_READ = 300
_ACTIONS = frozenset(
    """add all calculate check create delete fetch find get info list make new read remove retrieve run search
    set show tool update write""".split()  # noqa: SIM905
)


def toolkits(by_namespace: Mapping[str | None, Sequence[Tool]], keep: Callable[[Tool], bool]) -> list[str]:
    """The namespaces that have an allowed tool, and what the tools without one are about.

    Where there are few namespaces, each is followed by its own subjects.
    """
    allowed = (name for name, tools in by_namespace.items() if name and any(map(keep, tools)))
    names = list(islice(allowed, _MAX_TOOLKITS))
    share = _SUBJECTS // (len(names) + 1)
    labels = _subjects(filter(keep, by_namespace.get(None, ())), max(share, _SUBJECTS // 3))
    for name in names:
        subjects = _subjects(filter(keep, by_namespace[name]), share, name) if share >= 3 else []
        labels.append(
            shorten(" ".join(name.split()), _MAX_NAME) + (f" ({', '.join(subjects)})" * bool(subjects))
        )
    return labels


def within_bounds(labels: Iterable[str]) -> str:
    text = ""
    for label in dict.fromkeys(labels):
        if len(text) + len(label) > MAX_CHARACTERS:
            return f"{text}and more"
        text += f"{label}, "
    return text.removesuffix(", ")


@functools.lru_cache(maxsize=5_000)
def _words(text: str) -> frozenset[str]:
    words = split_identifiers(text).lower().split()
    return frozenset(word for word in words if word.isalpha() and 2 < len(word) <= _MAX_NAME)


def _subjects(tools: Iterable[Tool], count: int, namespace: str = "") -> list[str]:
    """The most common tags and words of the tools' names."""
    counts = Counter(
        word for tool in islice(tools, _TOOLS_READ) for word in _words(" ".join([tool.name, *tool.tags[:5]]))
    )
    telling = counts.keys() - _ACTIONS - STOP_WORDS - {namespace.lower()}
    return sorted(telling, key=lambda word: (-counts[word], word))[:count]

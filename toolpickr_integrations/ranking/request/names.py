"""The tools that a text names outright."""

import re
from collections.abc import Callable
from itertools import chain
from weakref import WeakKeyDictionary

from ..._support.lru import Recent
from ..._support.text import keep_ends
from ...tools.snapshot import Snapshot
from ...tools.tool import Tool

MAX_NAMED = 30  # A prompt that names more is listing the catalog, not asking for those tools.

_MAX_SCANNED = 100_000  # Characters, half from each end of a text.
_WORD = re.compile(r"\w+(?:[./:-]+\w+)*")
_IDENTIFIER = re.compile(r"_|[^\W\d]\d|\w[./:-]+\w|[a-z][A-Z]")
_CODE = re.compile(r"`(\w+)[`(]|\b(\w+)\(")
_LIST_SEPARATOR = re.compile(r"[\s,;|+&`'\"()\[\]]+")
_TEXTS_KEPT = 1_000
# By a text's hash, what it names. Each model call asks again about the system prompt and the last turns.
_mentions: WeakKeyDictionary[Snapshot, Recent[int, list[Tool]]] = WeakKeyDictionary()


def listed_names(query: str, snapshot: Snapshot) -> list[list[Tool]]:
    """If the query is nothing but names of tools, the tools that each stands for. Else nothing."""
    if tools := snapshot.named(query.strip()):
        return [tools]
    pieces = _LIST_SEPARATOR.split(query.strip().removeprefix("select:").rstrip("."), 4 * MAX_NAMED)
    words = [word for word in dict.fromkeys(pieces) if word not in ("", "and", "or")]
    groups = []
    for word in words:
        if tools := snapshot.named(word):
            groups.append(tools)
        elif not _IDENTIFIER.search(word):  # One mistyped name must not lose the others.
            return []
    return groups[:MAX_NAMED]


def mentioned_tools(text: str, snapshot: Snapshot, keep: Callable[[Tool], bool]) -> list[Tool]:
    """The tools that prose names by id, or by a name that is no ordinary word or is written as code.

    Ids that are ordinary words come last, since the text may not mean the tool.
    """
    if not snapshot.in_memory:
        return list(filter(keep, _mentioned(text, snapshot)))[:MAX_NAMED]
    known = _mentions.get(snapshot) or _mentions.setdefault(snapshot, Recent(_TEXTS_KEPT))
    if (tools := known.get([key := hash(text)]).get(key)) is None:
        known.keep({key: (tools := _mentioned(text, snapshot))})
    return list(filter(keep, tools))[:MAX_NAMED]


def _mentioned(text: str, snapshot: Snapshot) -> list[Tool]:
    text = keep_ends(text, _MAX_SCANNED)
    code = {ticked or called for ticked, called in _CODE.findall(text)}
    pieces = {found: re.split("[./:]+", found) for found in _WORD.findall(text)}
    known = snapshot.holding({*pieces, *chain.from_iterable(pieces.values())})
    # "read_file/write_file" and "functions.read_file" name tools too.
    words = [word for found, parts in pieces.items() for word in ([found] if known.named(found) else parts)]
    clear = [t for word in words if word in code or _IDENTIFIER.search(word) for t in known.named(word)]
    ordinary = [known.tools[word] for word in words if word in known.tools]
    return list(dict.fromkeys([*clear, *ordinary]))

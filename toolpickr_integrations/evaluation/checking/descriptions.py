"""Descriptions that give a search and a model nothing to go by."""

import re
from collections.abc import Iterable, Iterator

from ..._support.text import shorten
from ...ranking.text.words import split_identifiers, terms
from ...tools.tool import Tool
from .findings import Finding

_FIX = "Say what the tool does and when someone would want it, in their words."
# What templates and generators leave behind.
_PLACEHOLDERS = frozenset(
    terms(
        """tool function stuff thing something description desc docstring summary string goes provided
        available missing no not none null nil na n undefined unknown test placeholder todo tbd fixme wip xxx
        foo bar"""
    )
)
# What is true of any tool.
_VAGUE = _PLACEHOLDERS | frozenset(
    terms(
        """method helper utility wrapper endpoint api call invoke run execute perform handle process query use
        anything various misc general generic operation action data internal default example sample dummy"""
    )
)
_ITSELF = frozenset(terms("use call tool function"))
_UNFINISHED = re.compile(r"\W*(?:(?:TODO|FIXME|TBD)(?:\s*[:(-]|\W*$)|lorem ipsum)", re.IGNORECASE)
_VERSION = re.compile(r"v?\d+")


def weak_descriptions(tools: Iterable[Tool]) -> Iterator[Finding]:
    for tool in tools:
        text = tool.description.strip()
        said = {term for term in terms(text) if not _VERSION.fullmatch(term)}
        named = set(terms(split_identifiers(tool.name)))
        quoted = shorten(repr(text), 60)
        if not text:
            yield Finding("description", "error", [tool.id], "It has no description.", _FIX)
        elif said <= _PLACEHOLDERS - named or _UNFINISHED.match(text[:100]):
            yield Finding("description", "error", [tool.id], f"{quoted} is a placeholder.", _FIX)
        elif said <= _VAGUE - named:
            yield Finding("description", "warning", [tool.id], f"{quoted} could be said of any tool.", _FIX)
        elif said <= named | _ITSELF:
            yield Finding("description", "warning", [tool.id], f"{quoted} only repeats the name.", _FIX)

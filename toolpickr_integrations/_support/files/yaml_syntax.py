"""YAML as a way to write JSON data: keys are always text, and so are `no`, `on`, `007` and dates.

Values are built from PyYAML's events. Its own loader follows YAML 1.1, lets a repeated key win, and
has no limit on nesting or aliases.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from ..text import shorten
from .syntax import MAX_NESTING, ParseError, check_nesting, repeated_key, too_deep

MAX_ALIAS_CHARACTERS = 20_000_000  # Aliases of aliases can make a small file expand without bound.
# What a value counts towards that limit besides its text, so that empty ones count.
_CHARACTERS_PER_VALUE = 20

_WORDS = {
    spelling: value
    for word, value in {"null": None, "~": None, "": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
} | {".inf": float("inf"), "-.inf": float("-inf"), ".nan": float("nan")}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*+)")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*+)(\.[0-9]*+)?|\.[0-9]++)([eE][-+]?[0-9]++)?\Z")
_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}


def parse_yaml(text: str, lines: dict[int, int]) -> Iterator[tuple[Any, int]]:
    """Each document with its first line. `lines` is filled with the line of each mapping, by its `id`."""
    builder = _Builder(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), lines)
    try:
        for event in builder.events:
            if isinstance(event, yaml.NodeEvent) and (document := builder.value(event, 0)) is not None:
                check_nesting(document, _line(event))  # Aliases can nest deeper than the text does.
                yield document, _line(event)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # The scanner reads ahead, and has a limit of its own.
            raise too_deep(line) from None
        fix = "Indent with spaces, and put quotes around text that holds ': ' or starts with a symbol."
        raise ParseError(line, f"not valid YAML ({error.problem}). {fix}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise ParseError(line, f"not valid YAML ({error.reason}). Remove it; save as UTF-8.") from None


def dump_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    """Also quotes text such as `1e3`, which is a number here but not in YAML 1.1."""


_Dumper.add_implicit_resolver(_TAG + "float", _NUMBER, list("-+.0123456789"))


class _Builder:
    def __init__(self, events: Iterator[Any], lines: dict[int, int]) -> None:
        self.events = events
        self._lines = lines
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0  # Of everything so far, with the aliases written out.
        self._size_of_aliases = 0

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag not in _PLAIN_TAGS:
            raise ParseError(
                _line(event), f"the tag {shorten(event.tag, 60)} is not supported. Use plain data."
            )
        before = self._size
        self._size += _CHARACTERS_PER_VALUE
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event)
        elif depth >= MAX_NESTING:
            raise too_deep(_line(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
            self._lines[id(value)] = _line(event)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise ParseError(_line(event), "a key is not plain text. Put it in quotes.")
            if event.value in own:
                raise repeated_key(_line(event), event.value)
            self._size += len(event.value)
            value = self.value(next(self.events), depth)
            if event.value != "<<" or not event.implicit[0]:
                own[event.value] = value
                continue
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise ParseError(
                        _line(event), "'<<' merges mappings only. Put it in quotes if it is a key."
                    )
                merged.update(source)
        return {**merged, **own} if merged else own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise ParseError(
                _line(event),
                f"the alias *{shorten(event.anchor, 60)} has no finished anchor above it. "
                "Define it first and use $ref for recursion, or put it in quotes if it is text.",
            )
        value, size = self._anchors[event.anchor]
        self._size += size
        self._size_of_aliases += size
        if self._size_of_aliases > MAX_ALIAS_CHARACTERS:
            raise ParseError(
                _line(event),
                f"the aliases expand to more than {MAX_ALIAS_CHARACTERS:,} characters. Use fewer of them.",
            )
        return value


def _scalar(event: Any) -> Any:
    text = event.value
    if event.tag in ("!", _TAG + "str") or (event.tag is None and not event.implicit[0]):
        return text
    if not _NUMBER.match(text):
        return _WORDS.get(text, text)
    try:
        return int(text) if _INTEGER.fullmatch(text) else float(text)
    except ValueError:
        raise ParseError(_line(event), "a number has too many digits. Put it in quotes.") from None


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1

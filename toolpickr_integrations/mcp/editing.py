"""Changing one member of a JSON object in place, so that comments and layout stay as they are.

The text must be valid: `documents.parse_document` is the judge of that.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(r'//[^\r\n]*|/\*.*?\*/|("(?:[^"\\]++|\\.)*+"|[{}\[\],:]|[^\s{}\[\],:"/]+)', re.DOTALL)
_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)


@dataclass
class _Value:
    start: int
    end: int
    key_start: int = 0
    comma: int | None = None
    members: dict[str, "_Value"] = field(default_factory=dict)


def member_text(text: str, keys: tuple[str, ...]) -> str:
    """The value as it is written, with its comments, and without the indentation of its place."""
    value = _find(text, keys)
    margin = text[_line_start(text, value.key_start) : value.key_start]
    written = text[value.start : value.end].replace("\r\n", "\n")
    return written.replace("\n" + margin, "\n") if margin.isspace() else written


def set_member(text: str, keys: tuple[str, ...], written: str) -> str:
    """Replace the value, or add it at the end of its object."""
    parent = _find(text, keys[:-1])
    newline = "\r\n" if "\r\n" in text else "\n"
    step = indentation(text)
    margin = newline + step * len(keys)
    written = written.replace("\n", margin)
    if old := parent.members.get(keys[-1]):
        return text[: old.start] + written + text[old.end :]
    last = next(reversed(parent.members.values()), None)
    head, tail = text[: parent.end - 1].rstrip(), text[parent.end - 1 :]
    if last and last.comma is None:
        head = head[: last.end] + "," + head[last.end :]
    name = json.dumps(keys[-1], ensure_ascii=False)
    comma = "," if last and last.comma is not None else ""
    return f"{head}{margin}{name}: {written}{comma}{newline}{step * (len(keys) - 1)}{tail}"


def remove_member(text: str, keys: tuple[str, ...]) -> str:
    """Take the member out. Comments around it stay."""
    members = _find(text, keys[:-1]).members
    value = members[keys[-1]]
    start, end = value.key_start, value.end
    if value.comma is not None:
        text = text[: value.comma] + text[value.comma + 1 :]
    line = _line_start(text, start)
    if not text[line:start].strip() and (rest := re.compile(r"[ \t]*\r?\n").match(text, end)):
        start, end = line, rest.end()
    text = text[:start] + text[end:]
    if value.comma is None and len(members) > 1 and (comma := list(members.values())[-2].comma):
        text = text[:comma] + text[comma + 1 :]
    return text


def indentation(text: str) -> str:
    return found[1] if (found := _INDENT.search(text)) else "  "


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _find(text: str, keys: tuple[str, ...]) -> _Value:
    tokens = (token for token in _TOKEN.finditer(text, int(text.startswith("\ufeff"))) if token[1])
    value = _read(next(tokens), tokens)
    for key in keys:
        value = value.members[key]
    return value


def _read(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Value:
    value = _Value(*first.span())
    if first[0] not in ("{", "["):
        return value
    child = value
    while (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            child.comma = token.start()
        elif first[0] == "[":
            child = _read(token, tokens)
        else:
            next(tokens)  # The colon.
            child = value.members[json.loads(token[0])] = _read(next(tokens), tokens)
            child.key_start = token.start()
    value.end = token.end()
    return value

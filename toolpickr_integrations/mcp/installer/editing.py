"""Changing the members of a JSON object in place, so that comments and layout stay as they are.

The text must be valid: `json_files.parse_document` checks that. `keys` lead to the object.
"""

import json
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field

from ..config.json_files import STRING, without_comments

_TOKEN = re.compile(rf'{STRING}|[{{}}\[\],:]|[^\s{{}}\[\],:"]+')
_LINE_END = re.compile(r"[ \t]*\r?\n")
_INDENT = re.compile(r'^([ \t]+)"', re.MULTILINE)


@dataclass
class _Value:
    start: int
    end: int
    key_start: int = 0
    comma: int | None = None
    members: dict[str, "_Value"] = field(default_factory=dict)


def member_texts(text: str, keys: tuple[str, ...]) -> dict[str, str]:
    """Each value as it is written, with its comments, and without the indentation of its place."""
    texts = {}
    for name, value in _find(text, keys).members.items():
        margin = text[_line_start(text, value.key_start) : value.key_start]
        written = text[value.start : value.end].replace("\r\n", "\n")
        texts[name] = written.replace("\n" + margin, "\n") if margin.isspace() else written
    return texts


def set_members(text: str, keys: tuple[str, ...], members: Mapping[str, str]) -> str:
    """Replace these values, or add them at the end of the object."""
    parent = _find(text, keys)
    newline = "\r\n" if "\r\n" in text else "\n"
    step = indentation(text)
    margin = newline + step * (len(keys) + 1)
    new = {name: written.replace("\n", margin) for name, written in members.items()}
    if added := [name for name in new if name not in parent.members]:
        last = next(reversed(parent.members.values()), None)
        head, tail = text[: parent.end - 1].rstrip(), text[parent.end - 1 :]
        if last and last.comma is None:
            head = head[: last.end] + "," + head[last.end :]
        lines = ",".join(f"{margin}{json.dumps(name, ensure_ascii=False)}: {new[name]}" for name in added)
        comma = "," if last and last.comma is not None else ""
        text = f"{head}{lines}{comma}{newline}{step * len(keys)}{tail}"
    for name, old in reversed(parent.members.items()):  # From the end, so that the other places hold.
        if name in new:
            text = text[: old.start] + new[name] + text[old.end :]
    return text


def remove_members(text: str, keys: tuple[str, ...], names: Container[str]) -> str:
    """Take these members out. Comments around them stay."""
    is_last = False  # Whether the member has become the last, and so must lose its comma.
    for name, value in reversed(_find(text, keys).members.items()):
        start, end, removed = value.key_start, value.end, name in names
        if value.comma is not None and (removed or is_last):
            text = text[: value.comma] + text[value.comma + 1 :]
        is_last = removed and (is_last or value.comma is None)
        if removed:
            line = _line_start(text, start)
            if not text[line:start].strip() and (rest := _LINE_END.match(text, end)):
                start, end = line, rest.end()
            text = text[:start] + text[end:]
    return text


def indentation(text: str) -> str:
    return found[1] if (found := _INDENT.search(text)) else "  "


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _find(text: str, keys: tuple[str, ...]) -> _Value:
    tokens = _TOKEN.finditer(without_comments(text), int(text.startswith("\ufeff")))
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

"""What the JSON and YAML parsers have in common."""

from typing import Any

from ..text import shorten

MAX_NESTING = 120  # Room for a schema's 100 levels inside a catalog, well within Python's stack.


class ParseError(Exception):
    """The cause and the fix. The caller adds the file's name."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def too_deep(line: int) -> ParseError:
    return ParseError(line, f"the data is nested more than {MAX_NESTING} levels deep. Flatten it.")


def repeated_key(line: int, key: str) -> ParseError:
    return ParseError(line, f"the key {shorten(repr(key), 60)} appears twice in one object. Keep one.")


def check_nesting(value: object, line: int) -> None:
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    if level:
        raise too_deep(line)

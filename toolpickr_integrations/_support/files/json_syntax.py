"""JSON and JSON Lines. One parser reads both, as a series of values."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .syntax import MAX_NESTING, ParseError, check_nesting, repeated_key, too_deep

_NOT_BLANK = re.compile(r"\S")
_STRING_OR_BRACE = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[{}]')
# Legal inside JSON strings, but many programs take them for the end of a line.
_LINE_SEPARATOR = re.compile("[\x85\u2028\u2029]")


class _RepeatedKeyError(Exception):
    pass


def parse_json(text: str) -> Iterator[tuple[Any, int]]:
    """Each top-level value, with the line that it starts on."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, start, end = 1, 0, 0
    while found := _NOT_BLANK.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _invalid(error, line) from None
        except _RepeatedKeyError:
            raise _locate_repeated_key(text, start) from None
        except RecursionError:
            raise too_deep(line) from None
        except ValueError:
            raise ParseError(line, "a number has too many digits. Put it in quotes.") from None
        if text.count("{", start, end) + text.count("[", start, end) > MAX_NESTING:
            check_nesting(value, line)
        yield value, line


def dump_json(value: object, *, indent: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)
    return _LINE_SEPARATOR.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise _RepeatedKeyError
    return result


def _invalid(error: json.JSONDecodeError, first_line: int) -> ParseError:
    rest = error.doc[error.pos : error.pos + 2]
    if rest.startswith(("//", "/*", "#")):
        fix = "JSON has no comments: remove them, or use YAML."
    elif rest.startswith(("]", "}")) and error.doc[: error.pos].rstrip().endswith(","):
        fix = "Remove the comma before the closing bracket."
    elif rest.startswith(("'", "“", "”")):
        fix = 'Use straight double quotes (").'
    elif "\0" in rest:
        fix = "Save the file as UTF-8."
    else:
        fix = "Check the quotes, commas and brackets."
    within = f", in the value that starts on line {first_line}" if first_line != error.lineno else ""
    cause = f"{error.msg.removesuffix(' at')} at column {error.colno}{within}"
    return ParseError(error.lineno, f"not valid JSON ({cause}). {fix}")


def _locate_repeated_key(text: str, start: int) -> ParseError:
    """The error for the first repeated key, with its line, which the decoder does not tell its hook."""
    open_objects: list[set[str]] = []
    for token in _STRING_OR_BRACE.finditer(text, start):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in open_objects[-1]:
                return repeated_key(text.count("\n", 0, token.start()) + 1, key)
            open_objects[-1].add(key)
    raise AssertionError("The decoder saw a repeated key.")

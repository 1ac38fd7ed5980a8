"""Writing a value in one of OpenAPI's styles. It is escaped before it is joined, so it adds no structure."""

import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

Escape = Callable[[str], str]

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def percent(text: str) -> str:
    return quote(text, safe="")


def as_text(value: Any) -> str:
    """Text as it is and anything else as JSON, with 7 for the 7.0 that some models send for an integer."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else as_json(value)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def pairs(name: str, value: Any, style: str, explode: bool, escape: Escape) -> Iterator[tuple[str, str]]:
    """The names, unescaped, and the values that stand for it in a query, a form or a cookie."""
    if value is None:
        return
    if style == "deepObject" and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from pairs(f"{name}[{key}]", item, style, explode, escape)
    elif explode and style != "json" and isinstance(value, dict):
        for key, item in value.items():
            yield from pairs(key, item, "json" if isinstance(item, dict) else style, explode, escape)
    elif explode and style != "json" and isinstance(value, list):
        yield from ((name, escape(as_text(item))) for item in value if item is not None)
    else:
        yield name, joined(name, value, style, False, escape)


def joined(name: str, value: Any, style: str, explode: bool, escape: Escape) -> str:
    """The one text that stands for it in a path or a header."""
    if style == "json":
        return escape(as_json(value))
    if isinstance(value, dict):
        link = "=" if explode else ","
        parts = [f"{escape(key)}{link}{escape(as_text(item))}" for key, item in value.items()]
    else:
        parts = [escape(as_text(item)) for item in (value if isinstance(value, list) else [value])]
    if style == "label":
        return "." + ("." if explode else ",").join(parts)
    if style == "matrix":
        start = ";" if explode and isinstance(value, dict) else f";{escape(name)}="
        return start + (start if explode else ",").join(parts)
    return (escape(_SEPARATORS[style]) if style in _SEPARATORS else ",").join(parts)

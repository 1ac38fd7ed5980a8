"""A model's arguments as the parts of a request. No argument can reach beyond its own place."""

import re
import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from .._support.text import shorten
from ..tools.openapi.inputs import FORM, MULTIPART, PLACEHOLDER, Body, bare, is_json
from ..tools.openapi.operations import Operation
from .styles import Escape, as_json, as_text, joined, pairs, percent

HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_SLASH = re.compile(r"[/\\]")  # Windows servers take a backslash for one.
_IN_URLS = "/:@!$&'()*+,;=%"  # What the document's own text keeps.


@dataclass
class Parts:
    """`path` and `query` are escaped. `body` holds keywords for httpx's `build_request`."""

    method: str
    path: str
    query: list[str]
    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[str] = field(default_factory=list)
    body: dict[str, Any] = field(default_factory=dict)

    def values(self) -> set[str]:
        """Those of the query, headers and cookies, escaped and not."""
        escaped = {assignment.partition("=")[2] for assignment in (*self.query, *self.cookies)}
        return {*self.headers.values(), *escaped, *map(unquote, escaped)}


def request_parts(operation: Operation, arguments: Mapping[str, Any], slashes_in: Collection[str]) -> Parts:
    """Raises ValueError, with a message for the model, for an argument that cannot be sent safely."""
    inputs = operation.inputs
    # The schema says both too, but it may have been edited, or have a pattern that Python cannot apply.
    if unknown := arguments.keys() - inputs.keys():
        raise ValueError(f"there is no parameter {shorten(repr(min(unknown)), 60)}")
    if missing := [name for name, each in inputs.items() if each.required and name not in arguments]:
        raise ValueError(f"{missing[0]!r} is required")

    parts = Parts(operation.method, *_target(operation, arguments, slashes_in))
    declared = {each.key for each in inputs.values()} | operation.reserved
    for argument, value in arguments.items():
        each = inputs[argument]
        if each.place == "header" and value is not None:
            text = joined(each.name, value, each.style, each.explode, str)
            if not HEADER_VALUE.fullmatch(text):
                raise ValueError(f"{argument!r} goes in a header, so it must be one line of ASCII")
            parts.headers[each.name] = text.strip()
        elif each.place in ("query", "cookie"):
            written = list(pairs(each.name, value, each.style, each.explode, percent))
            for name, _ in written:  # An object's keys become parameters of their own.
                if name != each.name and (each.place, name.lower()) in declared:
                    raise ValueError(f"{argument!r} may not set the parameter {name!r}")
            (parts.query if each.place == "query" else parts.cookies).extend(_assignments(written))

    fields = {inputs[name].name: value for name, value in arguments.items() if inputs[name].place == "field"}
    whole = [value for name, value in arguments.items() if inputs[name].place == "body"]
    if (body := operation.body) and (body.required or whole or fields):
        parts.headers["Content-Type"], parts.body = _body(body, whole[0] if whole else fields)
    return parts


def _target(
    operation: Operation, arguments: Mapping[str, Any], slashes_in: Collection[str]
) -> tuple[str, list[str]]:
    """The path, and any query that the document wrote into it. What follows a `#` only sets paths apart."""
    values = {}
    for argument, each in operation.inputs.items():
        if each.place == "path":
            value = arguments[argument]
            text = joined(each.name, value, each.style, each.explode, percent)
            if value is None or not text:
                raise ValueError(f"{argument!r} is part of the URL's path, so it cannot be empty")
            # Escaping is not enough: Starlette and others unescape a path before they choose its route.
            if _SLASH.search(unquote(text)) and not (each.spans_segments or each.name in slashes_in):
                raise ValueError(f"{argument!r} is one segment of the URL's path, so it cannot hold a slash")
            values[each.name] = text.replace("%2F", "/") if each.spans_segments else text

    def filled(template: str) -> str:
        pieces = PLACEHOLDER.split(template)  # Text, then a placeholder's three groups, and so on.
        names = [*pieces[2::4], ""]
        return "".join(
            quote(text, _IN_URLS) + values.get(name, "")
            for text, name in zip(pieces[::4], names, strict=True)
        )

    template, _, query = operation.path.partition("#")[0].partition("?")
    path = "/" + filled(template.removeprefix("/"))
    if any(segment.partition(";")[0] in (".", "..") for segment in _SLASH.split(unquote(path))):
        raise ValueError("the URL's path cannot have '.' or '..' as a segment")
    return path, [filled(query)] if query else []


def _body(body: Body, value: Any) -> tuple[str, dict[str, Any]]:
    """The Content-Type, and the keywords that carry the body."""
    kind = bare(body.media_type)
    if kind not in (FORM, MULTIPART):
        return body.media_type, {"content": (as_json if is_json(kind) else as_text)(value).encode()}
    if not isinstance(value, dict):
        raise ValueError("'body' is sent as a form, so it must be an object")
    if kind == FORM:
        return body.media_type, {"content": "&".join(_assignments(_fields(body, value, percent))).encode()}
    # A file's content is the argument's own text. No argument names a file on this machine.
    files = [
        (name, (name if name in body.files else None, text.encode()))
        for name, text in _fields(body, value, str)
    ]
    boundary = secrets.token_hex(16)
    content = {"files": files} if files else {"content": f"--{boundary}--\r\n".encode()}
    return f"{MULTIPART}; boundary={boundary}", content


def _fields(body: Body, form: Mapping[str, Any], escape: Escape) -> Iterable[tuple[str, str]]:
    for name, value in form.items():
        usual = ("json" if isinstance(value, dict) else "form", True)
        yield from pairs(name, value, *body.styles.get(name, usual), escape)


def _assignments(written: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{percent(name)}={value}" for name, value in written]

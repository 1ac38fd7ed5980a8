"""What an operation takes: its parameters and its body, in one form for every version of OpenAPI."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..._support.text import shorten
from ...schema.formats.drafts import RULES, Node
from .document import BUNDLE, Document, expect, reference
from .schemas import Schemas

FORM, MULTIPART, JSON = "application/x-www-form-urlencoded", "multipart/form-data", "application/json"
# A placeholder in a path. Google writes {+name}, and Amazon {Key+}, for one that spans segments.
PLACEHOLDER = re.compile(r"\{(\+?)([^{}]+?)(\+?)\}")
_SPANS_SEGMENTS = ("x-multi-segment", "x-ms-skip-url-encoding", "allowReserved")  # GitHub, Azure, OpenAPI.
_DEFAULT_STYLES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form"}
_SWAGGER_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_SWAGGER_KEYWORDS = (RULES - {"required"}) | {"format", "default", "x-nullable"}
# The media types to send, best first. A model writes JSON best.
_PREFERRED = (
    JSON,
    r".*/merge-patch\+json",
    r".*[/+]json|(\*|application)/\*",
    FORM,
    MULTIPART,
    "text/.*",
    ".*",
)

_UNREAD = f"the parameters {{}} are left out, as only references within the document are read. {BUNDLE}"
_UNPLACED = "the parameters {} are left out. Give each a 'name', and an 'in' of path, query, header or cookie"


@dataclass(frozen=True)
class Input:
    """One argument of a tool, and where it goes in the request.

    Attributes:
        place: "path", "query", "header" or "cookie"; "field" for a part of the body; "body" for all of it.
        style: One of OpenAPI's, or "json" for a value that is written as JSON.
    """

    place: str
    name: str
    schema: Node = field(repr=False)
    required: bool
    style: str = "form"
    explode: bool = True
    spans_segments: bool = False

    @property
    def key(self) -> tuple[str, str]:
        """What tells it from others, also for a server that ignores case."""
        return self.place, self.name.lower()


@dataclass(frozen=True)
class Body:
    """How a body is written. `styles` holds the style and `explode` of a form's fields, by name."""

    media_type: str
    required: bool
    styles: Mapping[str, tuple[str, bool]] = field(default_factory=dict)
    files: frozenset[str] = frozenset()


def is_json(media_type: str) -> bool:
    return bare(media_type).endswith(("/json", "+json"))


def bare(media_type: str) -> str:
    """A media type without its charset and the like."""
    return media_type.partition(";")[0].strip().lower()


class InputReader:
    def __init__(self, document: Document, schemas: Schemas) -> None:
        self._document, self._schemas = document, schemas

    def read(self, path: str, operation: Node, item: Node, label: str) -> tuple[list[Input], Body | None]:
        declared = self._declared(operation, item, label)
        inputs = list(self._in_path(path, declared))
        in_path = {each.name for each in inputs}
        for (place, name), parameter in declared.items():
            if place in ("query", "header", "cookie"):
                inputs.append(self._parameter(place, name, parameter))
            elif place not in ("body", "formData") and (place != "path" or name not in in_path):
                self._document.lose(_UNPLACED, f"{shorten(repr(name), 60)} of {label}")
        body = operation.get("requestBody") or self._swagger_body(declared, operation)
        if not body:
            return inputs, None
        fields, written = self._body(expect(body, dict, "'requestBody'"))
        return inputs + fields, written

    def _declared(self, operation: Node, item: Node, label: str) -> dict[tuple[str, str], Node]:
        """By place and name. The operation's own take the place of its path's."""
        declared: dict[tuple[str, str], tuple[str, Node]] = {}
        for owner in (item, operation):
            for entry in expect(owner.get("parameters"), list, "'parameters'"):
                if (parameter := self._document.follow(expect(entry, dict, "a parameter"))) is None:
                    self._document.lose(_UNREAD, f"{reference(entry)} of {label}")
                    continue
                place, name = str(parameter.get("in")), str(parameter.get("name", ""))
                if name or place == "body":
                    declared[place, name.lower() if place == "header" else name] = name, parameter
                else:
                    self._document.lose(_UNPLACED, f"without a name of {label}")
        return {(place, name): parameter for (place, _), (name, parameter) in declared.items()}

    def _in_path(self, path: str, declared: Mapping[tuple[str, str], Node]) -> Iterator[Input]:
        """One for each placeholder, also if the document forgot to declare it."""
        marks = {name: before or after for before, name, after in PLACEHOLDER.findall(path)}
        for name, mark in marks.items():
            parameter = declared.get(("path", name)) or {"type": "string"}
            yield self._parameter("path", name, parameter | ({"allowReserved": True} if mark else {}))

    def _parameter(self, place: str, name: str, parameter: Node) -> Input:
        style = str(parameter.get("style", _DEFAULT_STYLES[place]))
        explode = parameter.get("explode", style == "form") is True
        schema = parameter.get("schema")
        if content := expect(parameter.get("content"), dict, "'content'"):
            media_type, schema, _ = _choose(content)
            style = "json" if is_json(media_type) else style
        elif schema is None:
            schema = _swagger_schema(parameter)
        if self._document.is_swagger and style == "form":
            style, explode = _swagger_style(parameter)
        elif self._document.is_swagger:
            style = _SWAGGER_STYLES.get(str(parameter.get("collectionFormat")), style)
        spans = place == "path" and any(parameter.get(key) is True for key in _SPANS_SEGMENTS)
        required = place == "path" or parameter.get("required") in (True, "true")
        return Input(place, name, self._described(schema, parameter), required, style, explode, spans)

    def _described(self, schema: Any, owner: Node) -> Node:
        notes = {key: owner[key] for key in ("description", "deprecated") if owner.get(key)}
        return self._schemas.convert(schema) | notes

    def _swagger_body(self, declared: Mapping[tuple[str, str], Node], operation: Node) -> Node | None:
        """Swagger's `body` or `formData` parameters, as the `requestBody` that OpenAPI 3 would have."""
        consumes = operation.get("consumes") or self._document.root.get("consumes") or [JSON]
        kinds = list(map(str, consumes if isinstance(consumes, list) else [consumes]))
        if whole := [parameter for (place, _), parameter in declared.items() if place == "body"]:
            return whole[-1] | {"content": {kind: {"schema": whole[-1].get("schema")} for kind in kinds}}
        form = {name: parameter for (place, name), parameter in declared.items() if place == "formData"}
        if not form:
            return None
        required = [name for name, parameter in form.items() if parameter.get("required") is True]
        properties = {name: _swagger_schema(parameter, "description") for name, parameter in form.items()}
        media = {
            "schema": {"properties": properties, "required": required},
            "encoding": {
                name: dict(zip(("style", "explode"), _swagger_style(parameter), strict=True))
                for name, parameter in form.items()
            },
        }
        has_file = any(parameter.get("type") == "file" for parameter in form.values())
        is_multipart = has_file or set(map(bare, kinds)) & {FORM, MULTIPART} == {MULTIPART}
        return {"required": bool(required), "content": {MULTIPART if is_multipart else FORM: media}}

    def _body(self, entry: Node) -> tuple[list[Input], Body]:
        # For a body in another file, converting the reference gives the warning and an open schema.
        body = self._document.follow(entry) or {"content": {JSON: {"schema": {"$ref": entry.get("$ref")}}}}
        media_type, schema, encoding = _choose(expect(body.get("content"), dict, "'content'") or {JSON: {}})
        required = body.get("required") in (True, "true")
        if not is_json(media_type) and bare(media_type) not in (FORM, MULTIPART):
            text = {"type": "string", "contentMediaType": media_type}
            if (self._document.follow(schema) or {}).get("type") != "string":
                schema = text
            return [Input("body", "body", self._described(schema, body), required)], Body(
                media_type, required
            )
        styles = {
            name: (str(how.get("style", "form")), how.get("explode", how.get("style", "form") == "form"))
            for name, how in encoding.items()
            if isinstance(how, dict) and how.keys() & {"style", "explode"}
        }
        if (fields := self._schemas.fields(schema)) is None:
            whole = Input("body", "body", self._described(schema, body), required)
            return [whole], Body(media_type, required, styles)
        properties, needed = fields
        inputs = []
        for name, child in properties.items():
            if name in needed and not required:
                note = f"{child.get('description') or ''} Required if any field of the body is given."
                child["description"] = note.strip()
            inputs.append(Input("field", name, child, required and name in needed))
        files = frozenset(name for name, child in properties.items() if _is_file(child))
        return inputs, Body(media_type, required, styles, files)


def _choose(content: Node) -> tuple[str, Any, Node]:
    """The media type to send, with its schema and its `encoding`."""
    kind = next(kind for wanted in _PREFERRED for kind in content if re.fullmatch(wanted, bare(kind), re.S))
    media = expect(content[kind], dict, f"the content of {shorten(repr(kind), 60)}")
    if "*" in kind:
        is_bytes = _is_file(media.get("schema")) or not bare(kind).startswith(("*", "application"))
        kind = "application/octet-stream" if is_bytes else JSON
    return kind, media.get("schema"), expect(media.get("encoding"), dict, "'encoding'")


def _is_file(schema: Any) -> bool:
    if isinstance(schema, list):
        return any(map(_is_file, schema))
    return isinstance(schema, dict) and (
        schema.get("format") == "binary"
        or "contentMediaType" in schema
        or _is_file([schema.get("items"), schema.get("anyOf")])
    )


def _swagger_schema(parameter: Node, *more: str) -> Node:
    """Swagger writes a schema's keywords on the parameter itself."""
    return {key: value for key, value in parameter.items() if key in _SWAGGER_KEYWORDS or key in more}


def _swagger_style(parameter: Node) -> tuple[str, bool]:
    written = str(parameter.get("collectionFormat"))
    return _SWAGGER_STYLES.get(written, "form"), written == "multi"

"""Reading the slips and dialects in real schemas that can mean only one thing, such as `"type": "int"`."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..json_data import copy_json
from .drafts import BOUNDS, COUNTS, DEFINITIONS, RULES, Node, walk

_TYPE_NAMES = {
    name: names[0]
    for names in (
        ("object", "dict", "map", "hashmap"),
        ("array", "list", "tuple", "arraylist"),
        ("string", "str", "text", "char"),
        ("number", "float", "double", "decimal"),
        ("integer", "int", "long", "int32", "int64"),
        ("boolean", "bool"),
        ("null", "none", "nonetype"),
        ("any",),
    )
    for name in names
}
_NULLABLE = ("nullable", "x-nullable")  # OpenAPI 3.0, and Swagger before it.
_FLAGS = {*_NULLABLE, "required", "uniqueItems", "additionalProperties", "deprecated", "readOnly"}
_SCALARS = BOUNDS | COUNTS | _FLAGS
_TEXTS = {"title", "description", "format"}
_NEVER_NULL = (RULES | DEFINITIONS | _FLAGS | _TEXTS | {"examples"}) - {"const"}
_NO_BOUND = (("maximum", math.inf), ("minimum", -math.inf))
_MAY_REFUSE_NULL = ("$ref", "allOf", "oneOf", "const", "not", "if", "then", "else")


def repaired(schema: Mapping[str, Any]) -> Node:
    """A copy in which each such slip is plain JSON Schema. What is left is for `dialects.check` to refuse."""
    root: Node = copy_json(schema)
    for _, node in walk(root):
        if node == {"type": None}:  # YAML's `type: null`. Beside other keywords, null means "not set".
            node["type"] = "null"
        for keyword, value in list(node.items()):
            if value is None and keyword in _NEVER_NULL:
                del node[keyword]
            elif keyword in _SCALARS:
                node[keyword] = unquote(value)
                if (keyword, node[keyword]) in _NO_BOUND:
                    del node[keyword]
            elif keyword in _TEXTS and not isinstance(value, str):
                node[keyword] = json.dumps(value, ensure_ascii=False)
            elif keyword == "examples" and not isinstance(value, list):
                node[keyword] = [value]
        _repair_type(node)
        _repair_children(node)
        _repair_required(node)
        if True in [node.pop(keyword, None) for keyword in _NULLABLE] and node is not root:
            admit_null(node)
    return root


def unquote(value: Any) -> Any:
    """The number or boolean that a text spells. Anything else is returned as it is."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(scalar := json.loads(value.lower()), (int, float)):
                return scalar
    return value


def admit_null(node: Node) -> None:
    """Let the schema take null too, as OpenAPI's `nullable` says."""
    if rules := {keyword: node.pop(keyword) for keyword in _MAY_REFUSE_NULL if keyword in node}:
        node["anyOf"] = [rules | ({"anyOf": node["anyOf"]} if "anyOf" in node else {})]
    if isinstance(node.get("type"), str) and node["type"] != "null":
        node["type"] = [node["type"]]
    for keyword, null in (("type", "null"), ("enum", None), ("anyOf", {"type": "null"})):
        if isinstance(node.get(keyword), list) and null not in node[keyword]:
            node[keyword] = [*node[keyword], null]


def _type_named(name: Any) -> str | None:
    return _TYPE_NAMES.get(str(name).strip().lower())


def _repair_type(node: Node) -> None:
    given = node.get("type")
    kinds = [_type_named(name) for name in (given if isinstance(given, list) else [given])]
    if given is None or None in kinds:
        return
    if "any" in kinds:
        del node["type"]
    else:
        node["type"] = list(dict.fromkeys(kinds)) if isinstance(given, list) else kinds[0]


def _repair_children(node: Node) -> None:
    """Read a type's name as a schema of that type, and PHP's `[]` as an empty object."""
    if node.get("properties") == []:
        node["properties"] = {}
    places = [(node, "items"), (node, "additionalProperties")]
    if isinstance(properties := node.get("properties"), dict):
        places += [(properties, name) for name in properties]
    for holder, key in places:
        if isinstance(child := holder.get(key), str) and _type_named(child):
            holder[key] = {"type": child}


def _repair_required(node: Node) -> None:
    """List each name once, with those of the properties that say `required: true`, as in draft 3."""
    properties = node["properties"] if isinstance(node.get("properties"), dict) else {}
    if isinstance(node.get("required"), bool):  # Its parent has read it.
        del node["required"]
    names = node.get("required", [])
    if isinstance(names, str) and names in properties:
        names = [names]
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        marked = (
            n for n, p in properties.items() if isinstance(p, dict) and unquote(p.get("required")) is True
        )
        if names := list(dict.fromkeys([*names, *marked])):
            node["required"] = names

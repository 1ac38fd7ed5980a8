"""What each provider asks of a schema outside strict mode. As little as possible is changed."""

import math
import re
from copy import deepcopy
from typing import Any

from ..._support.text import shorten
from ..validate import with_object_root
from .drafts import BOUNDS, COUNTS, RULES, Node, Refusal, gather_refs, resolve, upgrade, walk

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_SHAPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys(["required", "enum", "anyOf", "oneOf", "allOf", "prefixItems"], (list, "a list")),
    **dict.fromkeys(["properties", "patternProperties", "$defs"], (dict, "an object")),
    **dict.fromkeys(
        ["items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else"],
        ((dict, bool), "a schema"),
    ),
    "uniqueItems": (bool, "true or false"),
    **dict.fromkeys(["pattern", "$ref"], (str, "text")),
    **dict.fromkeys(BOUNDS | COUNTS, ((int, float), "a number")),
}
_NOT_AT_ROOT = ("anyOf", "oneOf", "allOf", "not", "enum", "const")
_ANTHROPIC_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def standard(root: Node) -> Node:
    """The schema in draft 2020-12, with an object at its root. It changes `root`."""
    upgrade(root)
    if root.get("type") != "object" and any(node.get("$ref") == "#" for _, node in walk(root)):
        gather_refs(root)  # Only the arguments are sure to be an object; what refers back need not be.
    if "$ref" in root and not (root.keys() & RULES) - {"$ref", "type"}:
        gather_refs(root)
        target = resolve(root.pop("$ref"), root, "#")
        root = {**deepcopy(target), **root}
    return with_object_root(root)


def check(root: Node, api_format: str = "") -> None:
    """Refuse what would make the provider reject the whole request, other tools and all."""
    for path, node in walk(root):
        for keyword, value in node.items():
            if wanted := _wanted(keyword, value):
                raise Refusal(keyword, path, f"is {shorten(repr(value), 40)}. Make it {wanted}")
        for kind in types(node):
            if kind not in _TYPES:
                raise Refusal("type", path, f"is {shorten(repr(kind), 40)}. Use one of {', '.join(_TYPES)}")
        if not all(isinstance(name, str) for name in node.get("required", ())):
            raise Refusal("required", path, "holds more than names. List the parameters' names")
        for keyword in ("properties", "anyOf", "oneOf", "allOf"):
            children = node.get(keyword, ())
            for child in children.values() if keyword == "properties" and children else children:
                if not isinstance(child, (dict, bool)):
                    fix = 'Write a schema, such as {"type": "string"}'
                    raise Refusal(keyword, path, f"holds {shorten(repr(child), 40)}. {fix}")
        if "$ref" in node and not re.fullmatch(r"#[\w.-]+", node["$ref"]):  # An anchor is left to the reader.
            resolve(node["$ref"], root, path)
    if api_format == "anthropic":
        for name in root["properties"]:
            if not _ANTHROPIC_KEY.fullmatch(name):
                fix = "Rename it with up to 64 ASCII letters, digits, '_', '.' or '-'"
                raise Refusal("properties", "#", f"has the name {shorten(repr(name), 80)}. {fix}")


def _wanted(keyword: str, value: Any) -> str:
    """What the keyword's value must be, or nothing if it is that."""
    if keyword in _SHAPES and not isinstance(value, _SHAPES[keyword][0]):
        return _SHAPES[keyword][1]
    if keyword in BOUNDS or keyword in COUNTS:
        if isinstance(value, bool) or not -math.inf < value < math.inf:
            return "a number"
        if keyword in COUNTS and (value < 0 or value % 1):
            return "a whole number, from 0"
        if keyword == "multipleOf" and value <= 0:
            return "more than 0"
    return "a list with an entry" if keyword in ("type", "anyOf", "oneOf", "allOf") and value == [] else ""


def types(node: Node) -> list[Any]:
    kind = node.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def adapt(root: Node, api_format: str) -> None:
    """Rewrite a checked schema for a provider."""
    if api_format == "gemini":
        root.pop("$schema", None)
        for _, node in walk(root):
            if "const" in node and "enum" not in node:
                node["enum"] = [node.pop("const")]
        return
    if root.keys() & _NOT_AT_ROOT:
        _lower_root_rules(root)
    if api_format == "anthropic":
        check(root, api_format)  # The root may have gained names.
    elif not any("unevaluatedItems" in node for _, node in walk(root)):
        for _, node in walk(root):
            if "array" in types(node):
                node.setdefault("items", {})  # Or OpenAI answers "array schema missing items".


def _lower_root_rules(root: Node) -> None:
    """Move unions at the root, which OpenAI and Anthropic refuse, under an `if` that always holds."""
    gather_refs(root)
    root.pop("$schema", None)  # Draft 4 has no `if`.
    rules = {key: root.pop(key) for key in (*_NOT_AT_ROOT, "if", "then", "else") if key in root}
    if not root.keys() & {"additionalProperties", "unevaluatedProperties"}:
        # Models look for parameters at the root, so list them there too, with no rule that is new.
        for keyword in ("allOf", "anyOf", "oneOf"):
            branches = [_properties(branch, root) for branch in rules.get(keyword, ())]
            choices: dict[str, list[Any]] = {}
            for branch in branches:
                for name, schema in branch.items():
                    choices.setdefault(name, []).append(schema)
            for name, found in choices.items():
                agreed = len(found) == len(branches) and all(schema == found[0] for schema in found)
                notes = found[0] if isinstance(found[0], dict) else {}
                loose = {"description": notes["description"]} if "description" in notes else {}
                listed = deepcopy(found[0]) if keyword == "allOf" or agreed else loose
                root["properties"].setdefault(name, listed)
    root.update({"if": {}, "then": rules})


def _properties(branch: Any, root: Node) -> Node:
    if not isinstance(branch, dict):
        return {}
    target = resolve(branch["$ref"], root, "#") if "$ref" in branch else {}
    return {**target.get("properties", {}), **branch.get("properties", {})}

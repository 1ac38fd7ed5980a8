"""Strict mode: the part of JSON Schema that OpenAI and Anthropic can hold a model to.

Two changes are of its nature: an object takes only the properties that it lists and, for OpenAI, null
stands for one that is left out. Whatever else would change what is accepted is refused.
"""

import json
import re
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Any

from .dialects import types
from .drafts import BOUNDS, DEFINITIONS, RULES, Node, Refusal, gather_refs, resolve, walk

# These are OpenAI's limits on a strict schema.
MAX_PROPERTIES = 5_000
MAX_LEVELS = 10
MAX_ENUM_VALUES = 1_000
MAX_CHARACTERS = 120_000  # Of all names and enum values.
LONG_ENUM, MAX_LONG_ENUM_CHARACTERS = 250, 15_000  # For one enum of more values than this.
MAX_STEPS = 50_000  # Ours: merging `allOf` into unions can multiply the subschemas.

_OR_RELAX = "or export this tool without strict"
_BY_TYPE = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "minItems", "maxItems"},
    "string": {"pattern", "minLength", "maxLength"},
    "number": BOUNDS,
    "integer": BOUNDS,
}
_TYPED = frozenset().union(*_BY_TYPE.values())
_OPENAI_RULES = _TYPED | {"type", "enum", "const"}
_ANTHROPIC_RULES = _OPENAI_RULES - BOUNDS - {"maxItems", "minLength", "maxLength"}
_STRING_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
# Any other escape, and a class of characters, is matched whole, so that nothing in it is taken for syntax.
_REGEX_SYNTAX = re.compile(r"(?P<both>\(\?<?[=!]|\\[1-9k])|(?P<anthropic>\\[bB])|\\.|\[(?:\\.|[^]\\[])*]")
_NO_EFFECT = {"uniqueItems": False, "minLength": 0, "minItems": 0, "minProperties": 0}
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_NOTHING: tuple[Any, ...] = (False, {"not": {}})  # zod writes the second for `undefined`.


def make_strict(root: Node, api_format: str) -> Node:
    """The strict form of a checked schema. It changes `root`."""
    gather_refs(root)
    writer = _Writer(root, anthropic=api_format == "anthropic")
    try:
        result = writer.write(root, "#")
        definitions: Node = {}
        for name in writer.referred:  # It grows as definitions refer to others.
            definitions[name] = writer.write(root["$defs"][name], f"#/$defs/{name}")
        if definitions:
            result["$defs"] = definitions
        if writer.anthropic:
            _refuse_recursion(definitions)
        else:
            _check_size(result)
    except RecursionError:
        raise _refusal("$ref", "#", "refers to itself without end", "Let it stand alone") from None
    return result


def _refusal(keyword: str, path: str, problem: str, fix: str) -> Refusal:
    return Refusal(keyword, path, f"{problem}. {fix}, {_OR_RELAX}")


class _Writer:
    def __init__(self, root: Node, *, anthropic: bool) -> None:
        self.root = root
        self.anthropic = anthropic
        self.referred: list[str] = []
        self._steps = 0

    def write(self, schema: Any, path: str) -> Node:
        if schema in _NOTHING:
            raise _refusal("not", path, "accepts no value", "Remove that schema")
        node = {} if schema is True else schema
        if node.keys() & RULES == {"$ref"}:
            if (name := node["$ref"].removeprefix("#/$defs/")) not in self.referred:
                self.referred.append(name)
            notes, ref = _notes(node), {"$ref": node["$ref"]}
            return {**notes, "anyOf": [ref]} if notes else ref  # Nothing may stand beside a reference.
        node = self._flatten(node, path)
        if "anyOf" in node or "oneOf" in node:
            return self._union(node, path)
        rules = {k: v for k, v in node.items() if k in RULES and (k, v) not in _NO_EFFECT.items()}
        if "const" in rules and "enum" not in rules:
            rules["enum"] = [rules.pop("const")]
        kinds = types(rules) or _literal_types(rules, path)
        for keyword in _TYPED.difference(*(_BY_TYPE.get(kind, ()) for kind in kinds)):
            rules.pop(keyword, None)  # It speaks of another type.
        for keyword, value in rules.items():
            if problem := self._unsupported(keyword, value):
                raise _refusal(keyword, path, problem, "Say it in the description instead")
        result = {**_notes(node), **rules, "type": kinds[0] if len(kinds) == 1 else kinds}
        if "array" in kinds:
            if rules.get("items", True) in (True, {}):
                raise _refusal("items", path, "is missing or empty", "Give the items a type")
            result["items"] = self.write(rules["items"], f"{path}/items")
        if "object" in kinds:
            result.update(self._object(rules, path))
        return result

    def _unsupported(self, keyword: str, value: Any) -> str:
        known = keyword in (_ANTHROPIC_RULES if self.anthropic else _OPENAI_RULES)
        if not known or (self.anthropic and keyword == "minItems" and value > 1):
            return "is not supported"
        if self.anthropic and keyword == "enum" and any(isinstance(each, (dict, list)) for each in value):
            return "holds an object or an array, which is not supported"
        for found in _REGEX_SYNTAX.finditer(value) if keyword == "pattern" else ():
            if found["both"] or (self.anthropic and found["anthropic"]):
                return f"uses '{found[0]}', which is not supported"
        return ""

    def _object(self, node: Node, path: str) -> Node:
        properties, required = node.get("properties", {}), node.get("required", [])
        others = node.get("additionalProperties", False if properties or path == "#" else None)
        if others is not False:
            keyword, problem = ("properties", "is missing or empty")
            if others is not None:
                keyword, problem = ("additionalProperties", "is open")
            raise _refusal(keyword, path, f"{problem}, so the object takes any keys", "List them all")
        if unlisted := [name for name in required if name not in properties]:
            raise _refusal("required", path, f"names {unlisted[0]!r}, which has no schema", "Give it one")
        written = {}
        for name, schema in properties.items():
            written[name] = self.write(schema, f"{path}/properties/{name}")
            if not self.anthropic and name not in required:
                written[name] = _or_null(written[name])
        required = required if self.anthropic else list(written)
        return {"properties": written, "required": required, "additionalProperties": False}

    def _union(self, node: Node, path: str) -> Node:
        keyword = "anyOf" if "anyOf" in node else "oneOf"
        if path == "#":
            raise _refusal(keyword, path, "is not supported at the root", "Move it into a parameter")
        shared = {k: v for k, v in node.items() if k in RULES and k != keyword}
        branches = [{"allOf": [shared, b]} if shared else b for b in node[keyword] if b not in _NOTHING]
        if not branches:
            raise _refusal(keyword, path, "accepts no value", "Remove that schema")
        if keyword == "oneOf":
            flat = [self._flatten(branch, path) for branch in branches]
            if not all(self._disjoint(a, b, path) for at, a in enumerate(flat) for b in flat[:at]):
                raise _refusal(keyword, path, "has branches that may overlap", "Use 'anyOf'")
        written = [self.write(branch, f"{path}/{keyword}/{at}") for at, branch in enumerate(branches)]
        return {**_notes(node), "anyOf": written}

    def _disjoint(self, a: Node, b: Node, path: str) -> bool:
        """Whether no value fits both, going by types, literals and a required tag."""
        if "type" in a and "type" in b and not _common_types(a, b):
            return True
        if _distinct_literals(a, b):
            return True
        if not types(a) == types(b) == ["object"]:
            return False
        ours, theirs = a.get("properties", {}), b.get("properties", {})
        return any(
            _distinct_literals(self._flatten(ours[name], path), self._flatten(theirs[name], path))
            for name in [*a.get("required", ()), *b.get("required", ())]
            if name in ours and name in theirs
        )

    def _flatten(self, schema: Any, path: str) -> Node:
        """The schema with its `$ref` and `allOf` merged in."""
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise _refusal("allOf", path, f"expands to over {MAX_STEPS:,} subschemas", "Simplify it")
        if isinstance(schema, bool):
            return {} if schema else {"not": {}}
        node = {k: v for k, v in schema.items() if k not in ("$ref", "allOf")}
        parts = [resolve(schema["$ref"], self.root, path)] if "$ref" in schema else []
        for part in [*parts, *schema.get("allOf", ())]:
            node = _merge(node, self._flatten(part, path), path)
        return node


def _merge(a: Node, b: Node, path: str) -> Node:
    """One schema that accepts what both do."""
    merged = {**b, **a}
    for one, other in ((a, b), (b, a)):
        if "additionalProperties" in one and other.get("properties", {}).keys() - one.get("properties", {}):
            raise _refusal("allOf", path, "adds properties to a closed object", "Write one schema")
    for keyword in sorted(a.keys() & b.keys() & RULES):
        if keyword == "properties":
            both = a[keyword].keys() & b[keyword].keys()
            joined = {name: {"allOf": [a[keyword][name], b[keyword][name]]} for name in both}
            merged[keyword] = {**a[keyword], **b[keyword], **joined}
        elif keyword == "required":
            merged[keyword] = list(dict.fromkeys(a[keyword] + b[keyword]))
        elif keyword == "type" and (common := _common_types(a, b)):
            merged[keyword] = common
        elif json.dumps(a[keyword]) != json.dumps(b[keyword]):  # To Python, true equals 1.
            raise _refusal(keyword, path, "is given twice, with different values", "Write one schema")
    return merged


def _common_types(a: Node, b: Node) -> list[str]:
    ours, theirs = ([*types(n), *["integer"] * ("number" in types(n))] for n in (a, b))
    common = [kind for kind in dict.fromkeys(ours) if kind in theirs]
    return [kind for kind in common if kind != "integer" or "number" not in common]


def _distinct_literals(a: Node, b: Node) -> bool:
    ours, theirs = ([n["const"]] if "const" in n else n.get("enum") for n in (a, b))
    return ours is not None and theirs is not None and not any(value in theirs for value in ours)


def _literal_types(node: Node, path: str) -> list[str]:
    kinds = list(dict.fromkeys(_JSON_TYPES.get(type(value), "") for value in node.get("enum", ())))
    if not kinds or "" in kinds:
        raise _refusal("type", path, "is missing", "Give the value a type")
    return kinds


def _notes(node: Node) -> Node:
    """The annotations. Those that strict mode does not know, such as `default`, join the description."""
    kept: Node = {}
    moved = []
    for key, value in node.items():
        if key in RULES or key in DEFINITIONS or key.startswith("$") or key == "discriminator":
            continue
        known = key in ("title", "description") and isinstance(value, str)
        if known or (key == "format" and value in _STRING_FORMATS and "string" in types(node)):
            kept[key] = value
        elif value is not None:
            moved.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    if moved:
        kept["description"] = f"{kept.get('description', '')} ({', '.join(moved)})".lstrip()
    return kept


def _or_null(node: Node) -> Node:
    null = {"type": "null"}
    if "anyOf" in node:
        return node if null in node["anyOf"] else {**node, "anyOf": [*node["anyOf"], null]}
    if "$ref" in node or "const" in node:
        return {"anyOf": [node, null]}
    if "null" not in types(node):
        node = {**node, "type": [*types(node), "null"]}
    return {**node, "enum": [*node["enum"], None]} if None not in node.get("enum", [None]) else node


def _refuse_recursion(definitions: Node) -> None:
    graph = {
        f"#/$defs/{name}": [node["$ref"] for _, node in walk(schema) if "$ref" in node]
        for name, schema in definitions.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        raise _refusal("$ref", error.args[1][0], "is recursive", "Unroll it to a fixed depth") from None


def _check_size(root: Node) -> None:
    nodes = [node for _, node in walk(root)]
    for keyword, limit in (("properties", MAX_PROPERTIES), ("enum", MAX_ENUM_VALUES)):
        if (count := sum(len(node.get(keyword, ())) for node in nodes)) > limit:
            raise _refusal(keyword, "#", f"has {count:,} entries in all", f"Keep to {limit:,}")
    for path, node in walk(root):
        values = node.get("enum", ())
        if len(values) > LONG_ENUM and (size := _characters(values)) > MAX_LONG_ENUM_CHARACTERS:
            fix = f"Keep to {LONG_ENUM} values or {MAX_LONG_ENUM_CHARACTERS:,} characters"
            raise _refusal("enum", path, f"has {len(values):,} values of {size:,} characters", fix)
    size = sum(_characters(node.get(key, ())) for node in nodes for key in ("properties", "$defs", "enum"))
    if size > MAX_CHARACTERS:
        problem = f"has {size:,} characters in names and enum values"
        raise _refusal("properties", "#", problem, f"Keep to {MAX_CHARACTERS:,}")
    if (levels := max(map(_levels, [root, *root.get("$defs", {}).values()]))) > MAX_LEVELS:
        raise _refusal("properties", "#", f"nests objects {levels} levels deep", f"Keep to {MAX_LEVELS}")


def _characters(values: Iterable[Any]) -> int:
    return sum(len(value) for value in values if isinstance(value, str))


def _levels(node: Node) -> int:
    children = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    children += [node["items"]] if "items" in node else []
    return ("properties" in node) + max(map(_levels, children), default=0)

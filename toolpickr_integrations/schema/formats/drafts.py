"""Walking a JSON Schema, and bringing one of any draft to 2020-12, which the providers read."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from ..._support.text import shorten
from ..refs import follow_ref

Node = dict[str, Any]

DEFINITIONS = frozenset({"$defs", "definitions"})
_MAPS = DEFINITIONS | {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_CHILDREN = frozenset(
    {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "propertyNames"}
    | {"additionalProperties", "unevaluatedProperties", "anyOf", "oneOf", "allOf", "not"}
    | {"if", "then", "else"}
)
BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
COUNTS = frozenset(
    end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")
)
# The keywords that decide what is accepted. Any other is a note for the reader.
RULES = (
    (_MAPS - DEFINITIONS)
    | _CHILDREN
    | BOUNDS
    | COUNTS
    | {"type", "enum", "const", "pattern", "required", "dependentRequired", "uniqueItems"}
    | {"$ref", "$dynamicRef", "$recursiveRef"}
)
_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
MAX_MOVED = 50_000  # Subschemas. References into one another can multiply a small schema.


class Refusal(Exception):
    """A schema cannot be written for a provider. The caller adds the tool's name."""

    def __init__(self, keyword: str, path: str, problem: str) -> None:
        super().__init__(f"'{keyword}' at {shorten(path, 120)!r} {problem}")


def walk(node: Any, path: str = "#") -> Iterator[tuple[str, Node]]:
    """Every subschema and its place, parents first. Names of parameters and defaults are not schemas."""
    if not isinstance(node, dict):
        return
    yield path, node
    for keyword, value in list(node.items()):
        if keyword in _MAPS and isinstance(value, dict):
            for name, child in list(value.items()):
                yield from walk(child, f"{path}/{keyword}/{name}")
        elif keyword in _CHILDREN and isinstance(value, list):
            for position, child in enumerate(value):
                yield from walk(child, f"{path}/{keyword}/{position}")
        elif keyword in _CHILDREN:
            yield from walk(value, f"{path}/{keyword}")


def resolve(ref: object, root: Node, path: str) -> Node:
    """What a `$ref` points to."""
    if ref == "#":
        return root
    pointer = {"$ref": ref}
    target: Node = follow_ref(pointer, root)
    if target is pointer:
        problem = f"points to {shorten(repr(ref), 80)}, which is no path to a schema within this one"
        raise Refusal("$ref", path, f"{problem}. Put it under '$defs' and refer to '#/$defs/NAME'")
    return target


def gather_refs(root: Node) -> None:
    """Point each `$ref` at a copy under `$defs`, so that the rest can be moved or changed freely."""
    if not any("$ref" in node for _, node in walk(root)):
        return
    source = deepcopy(root)
    names: dict[str, str] = {}
    gathered: Node = {}
    for key in DEFINITIONS:
        root.pop(key, None)
    pending = [("#", root)]
    moved = 0
    for start, schema in pending:
        for path, node in walk(schema, start):
            if (moved := moved + 1) > MAX_MOVED:
                raise Refusal("$ref", path, f"leads to over {MAX_MOVED:,} subschemas. Use fewer")
            if node is not root and isinstance(node.get("$id"), str) and not node["$id"].startswith("#"):
                raise Refusal("$id", path, "changes what references mean. Remove it")
            if "$ref" not in node:
                continue
            ref = str(node["$ref"])
            if ref not in names:
                target = resolve(ref, source, path)
                name = "".join(c if c.isascii() and c.isalnum() else "_" for c in ref.rpartition("/")[2])
                name = "root" if ref == "#" else name
                while name in gathered:
                    name += f"_{len(gathered)}"
                names[ref] = name
                skipped = DEFINITIONS | {"$schema", "$id"} if ref == "#" else DEFINITIONS
                gathered[name] = deepcopy({k: v for k, v in target.items() if k not in skipped})
                pending.append((ref, gathered[name]))
            node["$ref"] = f"#/$defs/{names[ref]}"
    if gathered:
        root["$defs"] = gathered


def upgrade(root: Node) -> None:
    """Rewrite what drafts 4 to 7 spell differently. The keywords tell the draft, not `$schema`."""
    if not any(_is_old(node) or "dependencies" in node for _, node in walk(root)):
        return
    gather_refs(root)
    root.pop("$schema", None)
    old = any(_is_old(node) for _, node in walk(root))
    for _, node in walk(root):
        if old and "$ref" in node:  # These drafts ignore whatever stands beside a reference.
            for keyword in (node.keys() & RULES) - {"$ref"}:
                del node[keyword]
        for exclusive, bound in _EXCLUSIVE.items():
            if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
                node[exclusive] = node.pop(bound)
        rest = node.pop("additionalItems", None)
        if isinstance(node.get("items"), list):
            if first := node.pop("items"):
                node["prefixItems"] = first
            if rest is not None:
                node["items"] = rest
        if isinstance(node.get("dependencies"), dict):
            for name, needs in node.pop("dependencies").items():
                keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
                node.setdefault(keyword, {})[name] = needs


def _is_old(node: Node) -> bool:
    return isinstance(node.get("items"), list) or any(isinstance(node.get(k), bool) for k in _EXCLUSIVE)

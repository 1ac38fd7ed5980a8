"""A document's schemas as JSON Schema that stands alone, and stays small however the references branch.

Where a schema cannot be kept as it is, it is loosened, never tightened: the server checks every call anyway.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...schema.formats.drafts import DEFINITIONS, Node, walk
from ...schema.json_data import copy_json
from .document import BUNDLE, Document, reference

# Of the named schemas in one tool: some 12,000 tokens. In Microsoft Graph, one body leads to megabytes.
MAX_NAMED_CHARACTERS = 50_000
# Of the named schemas that one value is checked against, and of their nesting. Unions of unions multiply.
_MAX_CHECKS, _MAX_NESTED_UNIONS = 1_000, 20

_LISTS = ("allOf", "anyOf", "oneOf")
_CONDITIONS = ("not", "if", "then", "else")
_NOT_FOR_MODELS = DEFINITIONS | {"xml", "externalDocs", "discriminator", "$id", "$schema", "$anchor"}
_PREFIX = "#/$defs/"

UNRESOLVED = f"any value is accepted for {{}}, as only references within the document are read. {BUNDLE}"
_TOO_LARGE = "the schemas of {} are too large to give a model whole, so their deepest parts accept any value"


@dataclass(frozen=True)
class _Named:
    schema: Node
    uses: list[str]
    characters: int
    checks: int


class Schemas:
    """Converts each named schema once, for all of the tools that use it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._names: dict[str, str] = {}  # By reference.
        self._targets: dict[str, Node] = {}
        self._named: dict[str, _Named] = {}
        self._open: set[str] = set()

    def convert(self, schema: Any) -> Node:
        """A copy without OpenAPI's own keywords, whose references lead to `$defs`."""
        root: Node = copy_json(schema) if isinstance(schema, dict) else {}
        for _, node in walk(root):
            self._document.step()
            for key in [key for key in node if key in _NOT_FOR_MODELS or key.startswith("x-")]:
                if (value := node.pop(key)) is True and key == "x-nullable":
                    node["nullable"] = value
            if node.get("type") == "file":  # Swagger's.
                node.update(type="string", format="binary")
            # Branches often overlap, as a server tells them apart by a discriminator.
            if "oneOf" in node and "anyOf" not in node:
                node["anyOf"] = node.pop("oneOf")
            if isinstance(node.get("properties"), dict):
                self._drop_read_only(node)
            if "$ref" in node:
                self._redirect(node)
        return root

    def with_definitions(self, root: Node, label: str) -> Node:
        """`root` with the named schemas that it uses, nearest first. Those past the limit are left open."""
        definitions: Node = {}
        room = MAX_NAMED_CHARACTERS
        pending = _uses(root)
        for name in pending:
            if name in definitions:
                continue
            if (named := self._get(name)).characters <= room:
                room -= named.characters
                definitions[name] = named.schema
                pending += named.uses
            else:
                self._document.lose(_TOO_LARGE, label)
                definitions[name] = {
                    key: named.schema[key] for key in ("type", "nullable") if key in named.schema
                }
        return {**root, "$defs": definitions} if definitions else root

    def fields(self, schema: Any) -> tuple[Node, list[str]] | None:
        """An object's properties and which are required, through `allOf`. None if it is more than those."""
        found: dict[str, list[Any]] = {}
        required: list[str] = []
        pending, seen = [schema], set()
        for entry in pending:
            if isinstance(entry, dict) and "$ref" in entry:
                if (ref := str(entry["$ref"])) in seen:
                    continue
                seen.add(ref)
            part = self._document.follow(entry)
            if part is None or not _is_plain_object(part):
                return None
            for name, child in (part.get("properties") or {}).items():
                found.setdefault(name, []).append(child)
            required += map(str, part["required"]) if isinstance(part.get("required"), list) else ()
            pending += part.get("allOf") or ()
        if not found:
            return None
        found |= {name: [{}] for name in required if name not in found}
        properties = {
            name: self.convert(parts[0] if len(parts) == 1 else {"allOf": parts})
            for name, parts in found.items()
            if not any(map(self._is_read_only, parts))
        }
        required += [name for name, child in properties.items() if child.get("required") is True]
        return properties, required

    def _is_read_only(self, schema: Any) -> bool:
        return isinstance(schema, dict) and (self._document.follow(schema) or schema).get("readOnly") is True

    def _drop_read_only(self, node: Node) -> None:
        """Such a property belongs to replies alone, even if it is listed as required."""
        for name in [name for name, child in node["properties"].items() if self._is_read_only(child)]:
            del node["properties"][name]
            if isinstance(node.get("required"), list):
                node["required"] = [other for other in node["required"] if other != name]

    def _redirect(self, node: Node) -> None:
        ref = str(node.pop("$ref"))
        if ref not in self._names:
            if (target := self._document.target(ref)) is None:
                self._document.lose(UNRESOLVED, reference({"$ref": ref}))
                return
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", ref.rpartition("/")[2])
            while name in self._targets:
                name += f"_{len(self._targets)}"
            self._names[ref], self._targets[name] = name, target
        node["$ref"] = _PREFIX + self._names[ref]

    def _get(self, name: str) -> _Named:
        if name not in self._named:
            self._open.add(name)
            schema, checks = self.convert(self._targets[name]), 1
            for node in list(_references_in_place(schema)):
                checks += self._checks(node, _MAX_CHECKS - checks)
            self._open.remove(name)
            self._named[name] = _Named(schema, _uses(schema), len(json.dumps(schema)), checks)
        return self._named[name]

    def _checks(self, node: Node, room: int) -> int:
        """How many schemas a reference stands for. One that a validator could not finish is cut."""
        name = node["$ref"].removeprefix(_PREFIX)
        if name not in self._open:
            if len(self._open) < _MAX_NESTED_UNIONS and (checks := self._get(name).checks) <= room:
                return checks
            self._document.lose(_TOO_LARGE, repr(name[:80]))
        # A cycle is usual: a Pet is a Cat or a Dog, and a Cat is a Pet and more. It keeps the Pet's own part.
        del node["$ref"]
        own = {k: v for k, v in self._targets[name].items() if k not in ("$ref", *_LISTS, *_CONDITIONS)}
        node.update((self.convert(own) if name in self._open and room > 0 else {}) | node)
        return 1


def _is_plain_object(part: Node) -> bool:
    return (
        part.get("type", "object") in ("object", ["object"], ["object", "null"], ["null", "object"])
        and part.get("additionalProperties", False) is False
        and not part.keys() & {"anyOf", "oneOf", "patternProperties", *_CONDITIONS}
        and isinstance(part.get("properties") or {}, dict)
        and isinstance(part.get("allOf") or [], list)
    )


def _uses(schema: Node) -> list[str]:
    refs = (node["$ref"].removeprefix(_PREFIX) for _, node in walk(schema) if "$ref" in node)
    return list(dict.fromkeys(refs))


def _references_in_place(node: Any) -> Iterator[Node]:
    """The references that apply to the same value as `node`, and not to a part of it."""
    if isinstance(node, dict):
        if "$ref" in node:
            yield node
        for key in (*_LISTS, *_CONDITIONS):
            for child in node[key] if isinstance(node.get(key), list) else [node.get(key)]:
                yield from _references_in_place(child)

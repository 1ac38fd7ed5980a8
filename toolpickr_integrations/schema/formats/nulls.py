"""Dropping the nulls that a model in strict mode sends for the parameters that it does not give."""

from collections.abc import Mapping
from typing import Any

from .drafts import Node, resolve, upgrade
from .repairs import repaired


def drop_null_optionals(schema: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments without the nulls, at any depth, of optional properties that do not take null.

    `schema` is the tool's own, not its strict form. Neither argument is changed. Where they cannot be
    compared, the arguments come back as they are, for validation to report.
    """
    result = dict(arguments)
    try:
        return _Cleaner(repaired(schema)).clean_arguments(result) if _holds_null(result) else result
    except Exception:  # A broken schema can fail in any way inside jsonschema.
        return result


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict):
        return any(item is None or _holds_null(item) for item in value.values())
    return isinstance(value, list) and any(map(_holds_null, value))


class _Cleaner:
    """Drops nulls along a schema. A value that needs no change comes back as the same object."""

    def __init__(self, root: Node) -> None:
        # Slow to load, and most calls hold no null.
        from jsonschema import Draft202012Validator
        from referencing import Registry

        upgrade(root)
        root.pop("$schema", None)
        self._root = root
        self._validator = Draft202012Validator(root, registry=Registry())  # It fetches nothing.
        # Branches of a recursive union meet the same values again. Holding each keeps its id taken.
        self._done: dict[tuple[int, int], tuple[Any, Any]] = {}

    def clean_arguments(self, arguments: Node) -> Node:
        return dict(self._clean(self._root, arguments))

    def _clean(self, node: Any, value: Any) -> Any:
        if not isinstance(node, dict) or not _holds_null(value):
            return value
        if (key := (id(node), id(value))) in self._done:
            return self._done[key][1]
        result = self._object(node, value) if isinstance(value, dict) else self._array(node, value)
        parts = [resolve(node["$ref"], self._root, "#")] if "$ref" in node else []
        for part in [*parts, *node.get("allOf", ())]:
            result = self._clean(part, result)
        for keyword in ("anyOf", "oneOf"):
            result = self._union(node.get(keyword, []), result)
        self._done[key] = (value, result)
        return result

    def _object(self, node: Node, value: Node) -> Node:
        properties = node.get("properties") or {}
        optional = properties.keys() - (node.get("required") or ())
        others = None if "patternProperties" in node else node.get("additionalProperties")
        result = {
            name: self._clean(properties.get(name, others), item)
            for name, item in value.items()
            if item is not None or name not in optional or not self._faults(properties[name], None)
        }
        same = len(result) == len(value) and all(result[name] is value[name] for name in value)
        return value if same else result

    def _array(self, node: Node, value: list[Any]) -> list[Any]:
        first = node.get("prefixItems", [])
        result = [
            self._clean(first[at] if at < len(first) else node.get("items"), item)
            for at, item in enumerate(value)
        ]
        return value if all(new is old for new, old in zip(result, value, strict=True)) else result

    def _union(self, branches: list[Any], value: Any) -> Any:
        cleaned = [(branch, new) for branch in branches if (new := self._clean(branch, value)) is not value]
        if not cleaned or any(not self._faults(branch, value) for branch in branches):
            return value
        # The nearest branch and not only a valid one, since type hints may yet coerce "7" to 7.
        return min(cleaned, key=lambda pair: self._faults(*pair))[1]

    def _faults(self, node: Any, value: Any) -> int:
        return sum(1 for _ in self._validator.evolve(schema=node).iter_errors(value))

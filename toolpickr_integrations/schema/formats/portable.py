"""A schema for a framework that passes it on to a provider which we cannot see."""

from contextlib import suppress
from typing import Any

from ...errors import InvalidToolError
from ..validate import with_object_root
from .dialects import types
from .drafts import Node, walk
from .layouts import definition
from .repairs import repaired


def portable(parameters: dict[str, Any]) -> dict[str, Any]:
    """The schema with its slips repaired, and otherwise as it is unless providers are known to refuse it.

    They refuse a union at the root, an array without `items`, and some forms of older drafts. OpenAI's
    export mends all of these.
    """
    parameters = repaired(parameters)
    if known_refusal(parameters):
        with suppress(InvalidToolError):
            return dict(definition("openai-responses", "tool", "", parameters, {})["parameters"])
    return with_object_root(parameters)


def known_refusal(root: Node) -> str | None:
    """The first thing in a repaired schema that providers are known to refuse."""
    for keyword in ("anyOf", "oneOf", "allOf", "not", "enum"):
        if keyword in root:
            return f"it has '{keyword}' at its root"
    for path, node in walk(root):
        if any(isinstance(node.get(key), bool) for key in ("exclusiveMinimum", "exclusiveMaximum")):
            return f"the exclusive bound at {path} is not a number"
        if "array" in types(node) and "items" not in node:
            return f"the array at {path} has no 'items'"
        if isinstance(node.get("items"), list):
            return f"'items' at {path} is a list"
    return None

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
    has_union = parameters.keys() & {"anyOf", "oneOf", "allOf", "not", "enum"}
    if has_union or any(_is_refused(node) for _, node in walk(parameters)):
        with suppress(InvalidToolError):
            return dict(definition("openai-responses", "tool", "", parameters, {})["parameters"])
    return with_object_root(parameters)


def _is_refused(node: Node) -> bool:
    has_draft_4_bound = any(
        isinstance(node.get(key), bool) for key in ("exclusiveMinimum", "exclusiveMaximum")
    )
    lacks_items = "array" in types(node) and "items" not in node
    return has_draft_4_bound or lacks_items or isinstance(node.get("items"), list)

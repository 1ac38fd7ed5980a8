"""A schema for a framework that passes it on to a provider which we cannot see."""

from contextlib import suppress
from typing import Any

from ...errors import InvalidToolError
from ..validate import with_object_root
from .dialects import types
from .drafts import walk
from .layouts import definition
from .repairs import repaired


def portable(parameters: dict[str, Any]) -> dict[str, Any]:
    """The schema with its slips repaired, and otherwise as it is unless providers are known to refuse it.

    They refuse a union at the root, and an array without `items`. OpenAI's export mends both.
    """
    parameters = repaired(parameters)
    has_union = parameters.keys() & {"anyOf", "oneOf", "allOf", "not", "enum"}
    if has_union or any("array" in types(node) and "items" not in node for _, node in walk(parameters)):
        with suppress(InvalidToolError):
            return dict(definition("openai-responses", "tool", "", parameters, {})["parameters"])
    return with_object_root(parameters)

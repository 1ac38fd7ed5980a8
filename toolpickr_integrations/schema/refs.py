"""Following a `$ref` within one schema."""

from collections.abc import Mapping
from typing import Any


def follow_ref(node: Any, root: Mapping[str, Any]) -> Any:
    """What a local `$ref` points to, with its sibling keywords. Any other node is returned as it is."""
    ref = node.get("$ref") if isinstance(node, dict) else None
    if not isinstance(ref, str) or not ref.startswith("#/"):
        return node
    from referencing import Registry, Resource  # Slow to load, and most schemas have no reference.
    from referencing.exceptions import Unresolvable

    try:
        target = Registry().resolver_with_root(Resource.opaque(root)).lookup(ref).contents
    except (Unresolvable, TypeError, ValueError):  # The last two come from a step into a scalar or a list.
        return node
    siblings = {key: value for key, value in node.items() if key != "$ref"}
    return {**target, **siblings} if isinstance(target, dict) else node

"""Following a `$ref` within one schema."""

import re
from collections.abc import Mapping
from typing import Any

_POSITION = re.compile(r"0|[1-9][0-9]{0,8}")


def follow_ref(node: Any, root: Mapping[str, Any]) -> Any:
    """What a local `$ref` points to, with its sibling keywords. Any other node is returned as it is."""
    ref = node.get("$ref") if isinstance(node, dict) else None
    if not isinstance(ref, str) or not ref.startswith("#/"):
        return node
    target: Any = root
    for step in ref[2:].split("/"):
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list) and _POSITION.fullmatch(key) and int(key) < len(target):
            target = target[int(key)]
        elif isinstance(target, Mapping) and key in target:
            target = target[key]
        else:
            return node
    siblings = {key: value for key, value in node.items() if key != "$ref"}
    return {**target, **siblings} if isinstance(target, dict) else node

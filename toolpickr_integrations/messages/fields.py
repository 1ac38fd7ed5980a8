"""Reading a field of a message, whether it is a dict or an SDK's object."""

from collections.abc import Mapping, Sequence
from typing import Any


def read_field(item: object, *keys: str) -> Any:
    """The first of these fields that is set."""
    for key in keys:
        value = item.get(key) if isinstance(item, Mapping) else getattr(item, key, None)
        if value is not None:
            return value
    return None


def read_blocks(message: object) -> Sequence[Any]:
    """The blocks or parts of a message. Content that is plain text has none."""
    content = read_field(message, "parts", "content")
    return content if isinstance(content, (list, tuple)) else ()

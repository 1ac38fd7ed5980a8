"""Reading a field of a message, whether it is a dict or an SDK's object."""

from collections.abc import Mapping, Sequence
from typing import Any


def read_field(item: object, *keys: str) -> Any:
    """The first of these fields that is set."""
    get = item.get if isinstance(item, (dict, Mapping)) else None  # A dict is quicker to recognise.
    for key in keys:
        value = get(key) if get else getattr(item, key, None)
        if value is not None:
            return value
    return None


def read_blocks(message: object) -> Sequence[Any]:
    """The blocks or parts of a message. Content that is plain text has none."""
    content = read_field(message, "parts", "content")
    return content if isinstance(content, (list, tuple)) else ()

"""Reading a field of a message, whether it is a dict or an SDK's object."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel


def read_field(item: object, *keys: str) -> Any:
    """The first of these fields that is set."""
    kind: type = item.__class__
    get = _getter(kind)
    for key in keys:
        if (value := get(item, key)) is not None:
            return value
    return None


@functools.lru_cache(maxsize=256)
def _getter(kind: type) -> Callable[[Any, str], Any]:
    if issubclass(kind, Mapping):
        return lambda item, key: item.get(key)
    if getattr(kind, "__getattr__", None) is not vars(BaseModel)["__getattr__"]:
        return lambda item, key: getattr(item, key, None)
    # Most fields that are asked for are missing, which pydantic takes microseconds to say.
    declared = frozenset(dir(kind))

    def of_model(item: BaseModel, key: str) -> Any:
        exists = key in item.__dict__ or key in declared or key in (item.__pydantic_extra__ or ())
        return getattr(item, key, None) if exists else None

    return of_model


def read_blocks(message: object) -> Sequence[Any]:
    """The blocks or parts of a message. Content that is plain text has none."""
    content = read_field(message, "parts", "content")
    return content if isinstance(content, (list, tuple)) else ()

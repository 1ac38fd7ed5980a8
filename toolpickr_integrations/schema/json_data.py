"""Copying plain JSON data, within limits of size and depth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._support.text import shorten

# These limits are far above real schemas. They keep a faulty one from exhausting the stack or memory.
MAX_DEPTH = 100
MAX_VALUES = 200_000
MAX_CHARACTERS = 10_000_000


def copy_json(data: object) -> Any:
    """A deep copy of plain JSON data. Raises ValueError for anything else, or past the limits."""
    return _copy(data, 0, _Room())


@dataclass(slots=True)
class _Room:
    """What is left of the limits. A value counts each time it is referred to, as it would be sent."""

    values: int = MAX_VALUES - 1
    characters: int = MAX_CHARACTERS


def _copy(value: Any, depth: int, room: _Room) -> Any:
    # Every schema of a catalog comes through here, so text, which most values are, takes no call of its own.
    is_map = type(value) is dict
    if not is_map and (value is None or isinstance(value, (str, int, float))):
        return value
    if depth >= MAX_DEPTH:
        raise ValueError(f"is nested more than {MAX_DEPTH} levels deep; flatten it, or use $ref")
    is_list = not is_map and isinstance(value, (list, tuple))
    if not (is_map or is_list or isinstance(value, Mapping)):
        raise ValueError(f"holds {shorten(repr(value), 60)}, which is not JSON; use plain data")
    room.values -= len(value)
    if room.values < 0:
        raise ValueError(f"holds more than {MAX_VALUES:,} values; make it smaller")
    copy: Any = list(value) if is_list else dict(value)
    characters = 0
    for key, item in enumerate(copy) if is_list else copy.items():
        if isinstance(key, str):
            characters += len(key)
        elif not is_list:
            raise ValueError(f"has the key {key!r}, which is not text; put it in quotes")
        if type(item) is str:
            characters += len(item)
        else:
            copy[key] = _copy(item, depth + 1, room)
    room.characters -= characters
    if room.characters < 0:
        raise ValueError(f"holds more than {MAX_CHARACTERS:,} characters; make it smaller")
    return copy

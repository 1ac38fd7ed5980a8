"""What a deep copy does with the things that cannot be duplicated."""

import copy
from typing import Any, Self
from weakref import WeakSet


class Shared:
    """A model or a connection, which a deep copy of its holder goes on using."""

    def __deepcopy__(self, memo: object) -> Self:
        return self


class Family(Shared, WeakSet[Any]):
    """An object and its deep copies, each of which adds itself. A pickle starts a family of its own."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Family, ()


def copy_or_share(value: object, memo: dict[int, Any]) -> None:
    """Put a deep copy of `value` in `memo` or, if it cannot be copied, the value itself."""
    size = len(memo)
    try:
        copy.deepcopy(value, memo)
    except Exception:
        while len(memo) > size:  # These copies are half made.
            memo.popitem()
        memo[id(value)] = value

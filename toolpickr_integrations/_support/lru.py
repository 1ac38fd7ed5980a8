"""A cache of the most recently used values, for any thread and across fork."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Generic, TypeVar

from cachetools import LRUCache

from .forking import watch_forks

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(Generic[K, V]):
    """An LRU cache. Each `forget` raises `version`, so that `keep` can refuse values read before it."""

    def __init__(self, size: int, weigh: Callable[[V], int] | None = None) -> None:
        self.version = 0
        self._arguments = size, weigh
        self._empty: Callable[[], LRUCache[K, V]] = partial(LRUCache, size, weigh)
        self._values: LRUCache[K, V] = self._empty()
        self._lock = threading.Lock()
        watch_forks(self)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy starts empty."""
        return Recent, self._arguments

    def after_fork(self) -> None:
        if self._lock.locked():  # A thread that the child lacks was halfway through a change.
            self._values, self._lock = self._empty(), threading.Lock()

    def get(self, keys: Iterable[K]) -> dict[K, V]:
        with self._lock:
            return {key: self._values[key] for key in keys if key in self._values}

    def keys(self) -> list[K]:
        with self._lock:
            return list(self._values)

    def keep(self, values: Mapping[K, V], version: int | None = None) -> None:
        with self._lock:
            if version in (None, self.version):
                self._values.update(values)

    def forget(self, keys: Iterable[K] | None = None) -> None:
        """Drop these, or all."""
        with self._lock:
            self.version += 1
            if keys is None:
                self._values = self._empty()
            for key in keys or ():
                self._values.pop(key, None)

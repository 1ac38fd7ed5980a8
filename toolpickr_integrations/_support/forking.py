"""Surviving `os.fork`, as in a server that loads its application once and then starts workers."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")


class _Renewable(Protocol):
    def after_fork(self) -> None: ...


_watched: weakref.WeakSet[_Renewable] = weakref.WeakSet()


def watch_forks(holder: _Renewable) -> None:
    """Have `holder.after_fork()` called in each child process, for as long as `holder` lives."""
    _watched.add(holder)


class Lock:
    """A lock that a child process gets unlocked, since the thread that held it does not exist there."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        watch_forks(self)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy is unlocked too."""
        return Lock, ()

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def acquire(self, blocking: bool = True) -> bool:
        return self._lock.acquire(blocking)

    def locked(self) -> bool:
        return self._lock.locked()

    def release(self) -> None:
        self._lock.release()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()


class cached_property(Generic[T]):
    """A `functools.cached_property` with no lock. Python 3.11's has one that a fork can leave locked."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: object = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


def _renew_all() -> None:
    for holder in list(_watched):
        holder.after_fork()


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_renew_all)

"""Leaving the interpreter while a daemon thread is in a model's native code.

Python ends such a thread by unwinding its stack, and C++ code answers that by aborting the process.
"""

import atexit
import threading
import time

from .forking import watch_forks

_LONGEST_WAIT = 30.0  # Seconds. What takes longer is waiting for the network, where it is safe to end.


class _Native:
    """A block that exit waits for. A thread that comes to one later ends there."""

    def __init__(self) -> None:
        self.after_fork()
        watch_forks(self)
        atexit.register(self._wait)

    def after_fork(self) -> None:
        self._inside: list[int] = []  # Unlike a counter, a list needs no lock.
        self._exiting: int | None = None

    def __enter__(self) -> None:
        self._inside.append(thread := threading.get_ident())
        if self._exiting not in (None, thread):
            self._inside.remove(thread)
            raise SystemExit

    def __exit__(self, *error: object) -> None:
        if (thread := threading.get_ident()) in self._inside:  # Not so if the block forked.
            self._inside.remove(thread)

    def _wait(self) -> None:
        self._exiting = threading.get_ident()
        deadline = time.monotonic() + _LONGEST_WAIT
        while self._inside and time.monotonic() < deadline:
            time.sleep(0.01)


native = _Native()

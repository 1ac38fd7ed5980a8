"""What happens when an embedder or a reranker fails during a run."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from ..errors import ModelError

logger = logging.getLogger(__name__)
T = TypeVar("T")

_SLOW_FAILURE = 0.5  # Seconds. A step that took longer to fail is skipped for a while.
_REST_FACTOR = 10  # That while is this many times as long as the failure took,
_LONGEST_REST = 30.0  # and at most this many seconds.


class Failures:
    """Skips a step whose model fails, with a warning, or raises if `strict`."""

    def __init__(self, strict: bool) -> None:
        self.strict = strict
        self.count = 0  # Of steps that were skipped.
        self._resting: dict[str, float] = {}
        self._lost: dict[str, tuple[float, float]] = {}  # When failures in a row ended, and what they took.

    def __reduce__(self) -> tuple[object, ...]:
        return Failures, (self.strict,)  # Another machine's clock has another zero.

    def attempt(self, name: str, step: Callable[[], T]) -> T | None:
        """The result of `step`, or None if it fails or the step called `name` failed slowly just now."""
        started = time.monotonic()
        if started < self._resting.get(name, 0):
            self.count += 1
            return None
        try:
            return step()
        except ModelError as error:
            if self.strict:
                raise
            self.count += 1
            logger.warning("Selecting without the %s stage; lexical search still works. %s", name, error)
            # A failure that is slow, such as a timeout, must not be paid for on every model call.
            # Nor must many quick ones in a row, as when a list is rebuilt from each turn of a long thread.
            now, (ended, lost) = time.monotonic(), self._lost.get(name, (started, 0.0))
            lost = now - started + lost * (started - ended < _SLOW_FAILURE)
            self._lost[name] = now, lost
            if lost > _SLOW_FAILURE:
                self._resting[name] = now + min(_REST_FACTOR * lost, _LONGEST_REST)
            return None

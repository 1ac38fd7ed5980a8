"""The one use of psycopg's internals: `Connection.wait`. tests/postgres/test_compat.py names it."""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")

SILENCE_SECONDS = 10.0  # How long a server may say nothing before a query is given up.


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """Gives up on a frozen server, whose kernel still answers TCP. Neither libpq nor psycopg would.

    Attributes:
        waits_for_ever: Do not give up, as a writer may be waiting for another's lock.
        abandoned: Give up now. Any thread may set it.
    """

    waits_for_ever = False
    abandoned = False

    def wait(self, gen: PQGen[T], *args: Any, **options: Any) -> T:
        return super().wait(self._watched(gen), *args, **options)

    def _watched(self, steps: PQGen[T]) -> PQGen[T]:
        try:
            wanted, heard = next(steps), time.monotonic()
            while True:
                if ready := (yield wanted):  # psycopg also comes here ten times a second, with nothing ready.
                    heard = time.monotonic()
                elif self.abandoned:
                    raise psycopg.OperationalError("it was closed")
                elif not self.waits_for_ever and time.monotonic() - heard > SILENCE_SECONDS:
                    raise psycopg.OperationalError(f"no answer came in {SILENCE_SECONDS:g} seconds")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

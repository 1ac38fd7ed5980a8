"""Keeping one process in step with the database."""

import logging
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import ToolPickrError
from ..forking import Lock, watch_forks
from .database import Connection, Database
from .tables import Tables, Totals

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2

RefreshTools = Callable[[Connection, Totals, Collection[str] | None], None]


class Replica:
    """A thread asks for new revisions. Unlike LISTEN, that works on a standby and through a pooler."""

    def __init__(
        self,
        database: Database,
        tables: Tables,
        refresh_tools: RefreshTools,
        refresh_usage: Callable[[Connection], None],
    ) -> None:
        self.database = database
        self.tables = tables
        self._refresh_tools = refresh_tools
        self._refresh_usage = refresh_usage
        self._seen: tuple[Any, ...] | None = None
        self._failing = False
        self._lock = Lock()
        self._starting = Lock()
        self._following = False
        self._closed = False
        self.catch_up()
        self._start()
        watch_forks(self)

    def catch_up(self) -> None:
        with self._lock:
            self.database.read(self._advance, insist=True)

    def holding(self) -> Lock:
        """Hold other replicas' changes back."""
        return self._lock

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold other replicas' changes back, and show them with this one's when the block ends."""
        with self._lock:
            yield
            self._try_advance()

    def follow(self) -> None:
        """Called before each read. A forked process starts its thread here, so an idle one needs none."""
        if not self._following and self._starting.acquire(blocking=False):
            try:
                if not self._following:
                    self._poll()
                    self._start()
            finally:
                self._starting.release()

    def close(self) -> None:
        self._closed = self._following = True
        with self._lock:
            self.database.close()

    def after_fork(self) -> None:
        self._following = self._closed

    def _start(self) -> None:
        self._following = True
        threading.Thread(target=_run, args=[weakref.ref(self)], name="toolpickr-replica", daemon=True).start()

    def _poll(self) -> bool:
        with self._lock:
            if not self._closed:
                self._try_advance()
        return not self._closed

    def _try_advance(self) -> None:
        try:
            self.database.read(self._advance, insist=True)
        except ToolPickrError as error:
            if not self._failing:
                logger.warning("Changes to the shared catalog are not arriving, until this ends. %s", error)
            self._failing = True
        else:
            if self._failing:
                logger.warning("The shared catalog is up to date again.")
            self._failing = False

    def _advance(self, connection: Connection) -> None:
        since = "SELECT revision, token, ids, learned FROM toolpickr_changes WHERE revision >= %s ORDER BY 1"
        changes = connection.execute(since, self._seen[:1]).fetchall() if self._seen else []
        # If the revision last seen is gone or has another token, the list was cut or the database restored.
        continues = bool(changes) and changes[0][:2] == self._seen
        if continues and len(changes) == 1:
            return
        totals = self.tables.totals(connection)
        ids = {key for change in changes[1:] for key in change[2]} if continues else None
        if ids is None or ids:
            self._refresh_tools(connection, totals, ids)
        if ids is None or any(change[3] for change in changes[1:]):
            self._refresh_usage(connection)
        newest = "SELECT revision, token FROM toolpickr_changes ORDER BY 1 DESC LIMIT 1"
        self._seen = connection.execute(newest).fetchone()


def _run(reference: "weakref.ref[Replica]") -> None:
    """Holds the replica only while it polls, so that one which nobody uses can go."""
    while True:
        time.sleep(POLL_SECONDS)
        if (replica := reference()) is None or not replica._poll():
            return
        del replica

"""Keeping one process in step with the database."""

import logging
import threading
import time
import weakref
from collections.abc import Callable, Collection

from .._support.forking import Lock, watch_forks
from ..errors import ToolPickrError
from .database import Connection, Database
from .tables import Revision, Tables, Totals, newest_revision

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
RETRY_SECONDS = 0.5
_FIRST_POLL_SECONDS = 1.0

RefreshTools = Callable[[Connection, Revision, Totals, Collection[str] | None], None]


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
        self._seen: Revision | None = None
        self._failing = False
        self._lock = Lock()
        self._starting = Lock()
        self._closed = False
        self.catch_up()
        self._start(threading.Event(), POLL_SECONDS)
        watch_forks(self)

    def catch_up(self) -> None:
        with self._lock:
            self._catch_up()

    def holding(self) -> Lock:
        """Hold other replicas' changes back."""
        return self._lock

    def try_catch_up(self) -> None:
        """The caller is `holding`. A failure is logged, once for as long as it lasts."""
        try:
            self._catch_up()
        except Exception as error:  # Whatever it is, the thread must go on.
            expected = isinstance(error, ToolPickrError)
            # A window must not read tables that may now be of another format or embedder.
            self.database.problem = str(error) if expected else repr(error)
            if not (self._failing or self._closed):
                message = "Changes to the shared catalog are not arriving, until this ends. %s"
                logger.warning(message, error, exc_info=not expected)
            self._failing = True
        else:
            if self._failing:
                logger.warning("The shared catalog is up to date again.")
            self._failing = False

    def follow(self) -> None:
        """Called before each read. A forked process starts its thread here, so an idle one needs none."""
        if not self._following and self._starting.acquire(blocking=False):
            try:
                if not self._following:
                    self._start(polled := threading.Event(), 0)
                    polled.wait(_FIRST_POLL_SECONDS)
            finally:
                self._starting.release()

    def close(self) -> None:
        self._closed = self._following = True
        self.database.close()

    def after_fork(self) -> None:
        self._following = self._closed

    def _start(self, polled: threading.Event, pause: float) -> None:
        self._following = True
        arguments = weakref.ref(self), polled, pause
        threading.Thread(target=_run, args=arguments, name="toolpickr-replica", daemon=True).start()

    def _catch_up(self) -> None:
        self.database.read(self._advance, insist=True)
        self.database.problem = None

    def _advance(self, connection: Connection) -> None:
        if (newest := newest_revision(connection)) == self._seen:
            return
        totals, changes = self.tables.totals(connection), self._changes(connection)
        ids = None if changes is None else {key for changed, _ in changes for key in changed}
        self._refresh_tools(connection, newest, totals, ids)
        if changes is None or any(learned for _, learned in changes):
            self._refresh_usage(connection)
        self._seen = newest

    def _changes(self, connection: Connection) -> list[tuple[list[str], bool]] | None:
        """None if the revision last seen is gone or has another token: the list was cut, or restored."""
        seen = "SELECT 1 FROM toolpickr_changes WHERE revision = %s AND token = %s"
        if not self._seen or not connection.execute(seen, self._seen[:2]).fetchone():
            return None
        since = "SELECT ids, learned FROM toolpickr_changes WHERE revision > %s"
        return connection.execute(since, self._seen[:1]).fetchall()


def _run(reference: "weakref.ref[Replica]", polled: threading.Event, pause: float) -> None:
    """Holds the replica only while it polls, so that one which nobody uses can go."""
    while True:
        time.sleep(pause)
        if (replica := reference()) is None or replica._closed:
            return
        with replica.holding():
            replica.try_catch_up()
        polled.set()
        pause = RETRY_SECONDS if replica._failing else POLL_SECONDS
        del replica

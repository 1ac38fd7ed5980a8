"""Keeping one process in step with the database."""

import logging
import threading
import time
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress

from .._support.copying import Shared
from .._support.forking import Lock, watch_forks
from ..errors import ToolPickrError
from ._compat import Connection
from .database import Database
from .models import Embedders, Model, Moved
from .tables import Revision, Tables, Totals, newest_revision

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2  # Between polls.
RETRY_SECONDS = 0.5  # The same, after a failure.
_FIRST_POLL_SECONDS = 1.0  # How long the first read after a fork waits for a poll.

RefreshTools = Callable[[Connection, Revision, Totals, Model, Collection[str] | None], None]


class Replica(Shared):
    """Polls for new revisions in a thread. Unlike LISTEN, that works on a standby and through a pooler.

    Attributes:
        model: That of the last revision seen.
    """

    def __init__(
        self,
        database: Database,
        embedders: Embedders,
        refresh_tools: RefreshTools,
        refresh_usage: Callable[[Connection, Model], None],
    ) -> None:
        self.database = database
        self.tables = Tables(database)
        self.tables.create_if_missing(embedders.for_new_tables)
        self.model = Model()
        self._embedders = embedders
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

    def with_model(self, write: Callable[[Model], None]) -> None:
        """Catch up and run `write`, and again if the catalog moves to another embedder meanwhile."""
        while True:
            self.catch_up()
            with suppress(Moved):
                return write(self.model)

    def holding(self) -> Lock:
        """The lock that keeps other replicas' changes from being applied here."""
        return self._lock

    def try_catch_up(self) -> None:
        """Catch up, and log a failure once instead of raising it. The caller is `holding` the lock."""
        try:
            self._catch_up()
        except Exception as error:  # Whatever it is, the thread must go on.
            expected = isinstance(error, ToolPickrError)
            # A window must not read tables that may now be of another format.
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
        """Start the polling thread if this process has none, as after a fork. Called before each read."""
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
        self.database.read(self._advance, fail_fast=False)
        self.database.problem = None

    def _advance(self, connection: Connection) -> None:
        if (newest := newest_revision(connection)) == self._seen:
            return
        totals, changes, model = self.tables.totals(connection), self._changes(connection), self.model
        if newest.stamp != model.stamp:
            model, changes = self._embedders.following(model, totals.maker, newest.stamp), None
        if changes is None or any(learned for _, learned in changes):
            self._refresh_usage(connection, model)  # First, as the tools make a new model known.
        ids = None if changes is None else {key for changed, _ in changes for key in changed}
        self._refresh_tools(connection, newest, totals, model, ids)
        self._seen, self.model = newest, model

    def _changes(self, connection: Connection) -> list[tuple[list[str], bool]] | None:
        """The changes since the last revision seen. None if that one was pruned, or a backup was restored."""
        seen = "SELECT 1 FROM toolpickr_changes WHERE revision = %s AND token = %s"
        if not self._seen or not connection.execute(seen, self._seen[:2]).fetchone():
            return None
        since = "SELECT ids, learned FROM toolpickr_changes WHERE revision > %s"
        return connection.execute(since, self._seen[:1]).fetchall()


def _run(reference: "weakref.ref[Replica]", polled: threading.Event, pause: float) -> None:
    """Poll until the replica is closed or collected. The weak reference lets an unused one be collected."""
    while True:
        time.sleep(pause)
        if (replica := reference()) is None or replica._closed:
            return
        with replica.holding():
            replica.try_catch_up()
        polled.set()
        pause = RETRY_SECONDS if replica._failing else POLL_SECONDS
        del replica

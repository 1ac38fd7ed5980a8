"""Connections and transactions. Every failure leaves here as a `DatabaseError` that holds no password."""

import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from pgvector.psycopg import register_vector
from psycopg import sql
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict

from .._support.forking import watch_forks
from .._support.text import shorten
from ..errors import ConfigurationError, DatabaseError

T = TypeVar("T")

MAX_REQUESTS = 8
SILENCE_SECONDS = 10.0
_OLDEST_PGVECTOR = (0, 8)
# Without these, a server that vanishes from the network is waited for for many minutes.
_PATIENCE = {
    "connect_timeout": 5,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
}
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A writer that freezes must not hold the catalog's lock for ever.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5min'"
_FIND_PGVECTOR = """SELECT nspname, extversion, has_schema_privilege(n.oid, 'USAGE')
    FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'vector'"""


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """Gives up on a frozen server, whose kernel still answers TCP. Neither libpq nor psycopg would."""

    patient = False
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
                elif not self.patient and time.monotonic() - heard > SILENCE_SECONDS:
                    raise psycopg.OperationalError(f"no answer came in {SILENCE_SECONDS:g} seconds")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]


class Database:
    """One schema of one database. Settings last for a transaction only, as a connection pooler requires.

    Connections are made by the thread that needs one. psycopg's pool makes them in the background, so a
    request would wait out a timeout when the server is down, and never learn the cause.

    Attributes:
        problem: Why requests fail at once, without trying. The replica clears it when it has caught up.
    """

    def __init__(self, url: str, schema: str) -> None:
        if not isinstance(schema, str) or not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", schema):
            raise ConfigurationError(
                f"schema must be up to 63 lower-case letters, digits and underscores, such as 'toolpickr', "
                f"not {shorten(repr(schema), 80)}."
            )
        self.schema = schema
        self.problem: str | None = None
        self._settings: dict[str, Any] = {
            **_PATIENCE,
            "fallback_application_name": "toolpickr",
            **_parsed(url),
        }
        self._settings |= {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}
        self._closed = False
        self._slots = threading.Semaphore(MAX_REQUESTS)
        self._idle: list[Connection] = []
        self._connections: list[weakref.ref[Connection]] = []
        with self._explained(), Connection.connect(**self._settings) as connection:
            path = sql.SQL(", ").join(map(sql.Identifier, (schema, _pgvector_schema(connection))))
            self._setup = f"SET LOCAL search_path = {path.as_string(connection)}; SET LOCAL jit = off"
        weakref.finalize(self, _close_all, self._idle)
        watch_forks(self)

    def read(self, work: Callable[[Connection], T], *, insist: bool = False) -> T:
        """Run `work` on one consistent view of the tables. Without `insist`, an agent is waiting for it."""
        return self._run(_READ, work) if insist else self._request(_READ, work)

    def write(self, work: Callable[[Connection], T], *, insist: bool = True) -> T:
        """Run `work` as one transaction, which with `insist` waits as long as other writers take.

        It may be run twice, if its first connection died.
        """
        return self._run(_WRITE, work, patient=True) if insist else self._request(_WRITE, work)

    def close(self) -> None:
        self._closed = True
        for connection in self._live():
            connection.abandoned = True
        _close_all(self._idle)

    def after_fork(self) -> None:
        # Closing the parent's connections would end its sessions, and keeping them would keep its
        # transaction, with the catalog's lock, alive after it has died. So their sockets are swapped out.
        with open(os.devnull, "wb") as nowhere:
            for connection in self._live():
                with suppress(psycopg.Error):
                    os.dup2(nowhere.fileno(), connection.fileno(), inheritable=False)
        _close_all(self._idle)
        self._connections, self._slots = [], threading.Semaphore(MAX_REQUESTS)

    def _live(self) -> list[Connection]:
        return [connection for known in self._connections.copy() if (connection := known())]

    def _request(self, begin: str, work: Callable[[Connection], T]) -> T:
        if not self.problem:
            with self._slots:
                if not self.problem:  # One may have come up during the wait.
                    return self._run(begin, work)
        raise DatabaseError(self.problem)

    def _run(
        self, begin: str, work: Callable[[Connection], T], *, patient: bool = False, again: bool = True
    ) -> T:
        with self._explained(), self._connection() as connection:
            try:
                connection.execute(f"{begin}; {self._setup}")
                connection.patient = patient
                result = work(connection)
            except psycopg.Error:
                _close_all(self._idle)  # After a restart or a restore, they would fail in the same way.
                if not (again and connection.broken):
                    raise
            else:
                with self._explained(_UNCERTAIN if begin is _WRITE else ""):
                    connection.commit()
                return result
        return self._run(begin, work, patient=patient, again=False)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """It is used again only if it comes back with its transaction finished."""
        if self._closed:
            raise DatabaseError("This PostgresCatalog is closed. Open a new one.")
        try:
            connection, new = self._idle.pop(), False
        except IndexError:
            connection, new = Connection.connect(**self._settings), True
            self._connections.append(weakref.ref(connection, self._connections.remove))
        try:
            if new:
                connection.execute(f"{_READ}; {self._setup}")
                register_vector(connection)
                connection.commit()
            yield connection
            if connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                connection.patient = False
                self._idle.append(connection)
            else:
                connection.close()
        except BaseException:
            connection.close()
            raise
        if self._closed:
            _close_all(self._idle)

    @contextmanager
    def _explained(self, advice: str = "") -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = " ".join((error.diag.message_primary or str(error)).split())
            if password := self._settings.get("password"):
                cause = cause.replace(password, "...")
            advice = advice or _ADVICE.get(error.sqlstate, "Check the server and its log.")
            message = f"The catalog in schema '{self.schema}' failed: {shorten(cause, 400)}. {advice}"
            if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
                self.problem = message
            raise DatabaseError(message) from None


TABLES_GONE = (
    "If its tables were dropped, open a new PostgresCatalog to make them again. If not, grant this role "
    "USAGE on the schema."
)
_UNCERTAIN = "The change may or may not have been made, as a whole. Repeating it with replace=True is safe."
_ADVICE: dict[str | None, str] = {
    None: "Check that the server is running, and the address and credentials.",
    "25006": "This connection is read-only. Make changes through the primary server.",
    "42501": "Grant this role the right, or connect as another.",
    "42P01": TABLES_GONE,
}


def _close_all(idle: list[Connection]) -> None:
    with suppress(IndexError):  # Another thread may take the last one.
        while True:
            idle.pop().close()


def _parsed(url: object) -> dict[str, Any]:
    """No message quotes the address, which may hold a password."""
    problem = (
        'The database address must be text such as "postgresql://user:password@host/database" or '
        '"host=... dbname=...". In a URL, percent-encode characters such as @ and / in the password.'
    )
    if not isinstance(url, str) or not url.strip():
        raise ConfigurationError(problem)
    try:
        settings = conninfo_to_dict(re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", url.strip()))
    except (psycopg.Error, UnicodeError):
        raise ConfigurationError(problem) from None
    # With a bare @ or / in it, parts of the password are read as the host, port or database.
    stray = "@" in str(settings.get("host", ""))[1:] or re.match(r"\s*[\w+]+://[^/?@]*/[^?]*@", url)
    if stray or not re.fullmatch(r"[\d,]*", str(settings.get("port", ""))):
        raise ConfigurationError(problem)
    return settings


def _pgvector_schema(connection: Connection) -> str:
    if (found := connection.execute(_FIND_PGVECTOR).fetchone()) is None:
        try:
            with connection.transaction():
                lock_setup(connection)
                connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except psycopg.Error as error:
            raise DatabaseError(
                f"The database lacks pgvector ({error.diag.message_primary}). Install it on the server, and "
                "have an administrator run CREATE EXTENSION vector in this database."
            ) from None
        return _pgvector_schema(connection)
    schema, version, usable = found
    if not usable:
        raise DatabaseError(f"This role cannot use pgvector. Grant it USAGE on the schema {schema}.")
    if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST_PGVECTOR:
        raise DatabaseError(f"pgvector is {version}, and 0.8 is needed. Run ALTER EXTENSION vector UPDATE.")
    return str(schema)


def lock_setup(connection: Connection) -> None:
    """Replicas start together, and even CREATE ... IF NOT EXISTS fails when two run it at once."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtext('toolpickr setup'))")

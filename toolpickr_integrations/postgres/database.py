"""Connections and transactions. Every failure leaves here as a `DatabaseError` that holds no password."""

import os
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from pgvector.psycopg import register_vector
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from .._support.copying import Shared
from .._support.forking import watch_forks
from .._support.text import shorten
from ..errors import ConfigurationError, DatabaseError
from ..models.redaction import redact
from ._compat import Connection

T = TypeVar("T")

MAX_REQUESTS = 8  # Transactions that run at once for waiting agents.
_OLDEST_PGVECTOR = (0, 8)
# Without these, a server that vanishes from the network is waited for for many minutes.
_NETWORK_TIMEOUTS = {
    "connect_timeout": 5,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
}
# Settings of Prisma, Supabase and asyncpg for their own pools and tables. Nothing here depends on them.
_FOREIGN = re.compile(
    r"pgbouncer|schema|supa|connection_limit|pool_timeout|socket_timeout|(prepared_)?statement_cache_size"
)
_SSL = {"ssl=true": "sslmode=require", "ssl=require": "sslmode=require"}
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# A writer that freezes must not hold the catalog's lock for ever.
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5min'"
_FIND_PGVECTOR = """SELECT nspname, extversion, has_schema_privilege(n.oid, 'USAGE')
    FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'vector'"""


class NotPermitted(DatabaseError):
    """The role lacks a right, the server is a standby, or this replica lacks the catalog's embedder."""


class Database(Shared):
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
            **_NETWORK_TIMEOUTS,
            "fallback_application_name": "toolpickr",
            **_parsed(url),
        }
        self._settings |= {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}
        self._closed = False
        self._slots = threading.Semaphore(MAX_REQUESTS)
        self._idle: list[Connection] = []
        self._connections: list[weakref.ref[Connection]] = []
        with self._translating_errors(), Connection.connect(**self._settings) as connection:
            path = sql.SQL(", ").join(map(sql.Identifier, (schema, _pgvector_schema(connection))))
            self._setup = f"SET LOCAL search_path = {path.as_string(connection)}; SET LOCAL jit = off"
        weakref.finalize(self, _close_all, self._idle)
        watch_forks(self)

    def read(self, work: Callable[[Connection], T], *, fail_fast: bool = True) -> T:
        """Run `work` on one consistent view of the tables.

        Args:
            fail_fast: Raise at once during a known outage, since an agent is waiting.
        """
        return self._run_fail_fast(_READ, work) if fail_fast else self._run(_READ, work)

    def write(self, work: Callable[[Connection], T], *, fail_fast: bool = False) -> T:
        """Run `work` as one transaction. It may be run twice, if its first connection died.

        Args:
            fail_fast: As for `read`. Otherwise it waits for as long as other writers take.
        """
        if fail_fast:
            return self._run_fail_fast(_WRITE, work)
        return self._run(_WRITE, work, waits_for_ever=True)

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

    def _run_fail_fast(self, begin: str, work: Callable[[Connection], T]) -> T:
        if not self.problem:
            with self._slots:
                if not self.problem:  # One may have come up during the wait.
                    return self._run(begin, work)
        raise DatabaseError(self.problem)

    def _run(
        self, begin: str, work: Callable[[Connection], T], *, waits_for_ever: bool = False, again: bool = True
    ) -> T:
        with self._translating_errors(), self._connection() as connection:
            try:
                connection.execute(f"{begin}; {self._setup}")
                connection.waits_for_ever = waits_for_ever
                result = work(connection)
            except psycopg.Error:
                _close_all(self._idle)  # After a restart or a restore, they would fail in the same way.
                if not (again and connection.broken):
                    raise
            else:
                with self._translating_errors(_UNCERTAIN if begin is _WRITE else ""):
                    connection.commit()
                return result
        return self._run(begin, work, waits_for_ever=waits_for_ever, again=False)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """An idle connection or a new one. It is kept for reuse only if its transaction was finished."""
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
                connection.waits_for_ever = False
                self._idle.append(connection)
            else:
                connection.close()
        except BaseException:
            connection.close()
            raise
        if self._closed:
            _close_all(self._idle)

    @contextmanager
    def _translating_errors(self, advice: str = "") -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = redact(error.diag.message_primary or str(error), [self._settings.get("password", "")])
            cause = " ".join(cause.split())
            advice = advice or _ADVICE.get(error.sqlstate, "Check the server and its log.")
            message = f"The catalog in schema '{self.schema}' failed: {shorten(cause, 400)}. {advice}"
            if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
                self.problem = message
            raise (NotPermitted if error.sqlstate in ("25006", "42501") else DatabaseError)(message) from None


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
    """The address as libpq's settings. No error quotes the address, since it may hold a password."""
    problem = (
        'The database address must be text such as "postgresql://user:password@host/database" or '
        '"host=... dbname=...". In a URL, percent-encode characters such as @ and / in the password.'
    )
    if not isinstance(url, str) or not url.strip():
        raise ConfigurationError(problem)
    try:
        settings = conninfo_to_dict(_for_libpq(url.strip()))
    except (psycopg.Error, UnicodeError):
        raise ConfigurationError(problem) from None
    # With a bare @ or / in it, parts of the password are read as the host, port or database.
    stray = "@" in str(settings.get("host", ""))[1:] or re.match(r"\s*[\w+]+://[^/?@]*/[^?]*@", url)
    if stray or not re.fullmatch(r"[\d,]*", str(settings.get("port", ""))):
        raise ConfigurationError(problem)
    return settings


def _for_libpq(url: str) -> str:
    """The address without what only other drivers read. Any other unknown parameter is refused by name."""
    url = re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", url)
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()} | {"requiressl"}
    # An @ after the ? may mean that the ? is part of a password, of which nothing may be quoted.
    if found := re.fullmatch(r"(postgres(?:ql)?://[^?]*)\?(.*)", url):
        kept = [
            pair for pair in found[2].split("&") if pair and not _FOREIGN.fullmatch(pair.partition("=")[0])
        ]
        if "@" in found[2] and not re.match(r"\w+://[^/]*/", found[1]):
            return url
        kept = [_SSL.get(pair, pair) for pair in kept]
        names = [pair.partition("=")[0] for pair in kept]
        url = f"{found[1]}?{'&'.join(kept)}"
    else:
        names = [] if "://" in url else re.findall(r"(\w+)\s*=\s*(?:'(?:[^'\\]|\\.)*'|\S*)", url)
    for before, name in zip(["", *names], names, strict=False):
        # What follows a password may be the rest of it.
        if name not in known and re.fullmatch(r"[\w.-]{1,40}", name) and "password" not in before:
            raise ConfigurationError(
                f"The database address has the parameter '{name}', which libpq does not know. Remove it, or "
                "use libpq's name for it, such as sslmode or connect_timeout."
            )
    return url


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
    """Take the lock for creating things, since even CREATE ... IF NOT EXISTS fails if two run it at once."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtext('toolpickr setup'))")

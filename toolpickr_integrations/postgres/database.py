"""Connections and transactions. Every failure leaves here as a `DatabaseError` that holds no password."""

import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg
from pgvector.psycopg import register_vector
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from ..errors import ConfigurationError, DatabaseError, shorten
from ..forking import Lock, watch_forks

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

MAX_CONNECTIONS = 8
WAIT_SECONDS = 5.0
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
_FIND_PGVECTOR = """SELECT nspname, extversion FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
    WHERE extname = 'vector'"""

_inherited: list[object] = []  # A parent's pools. Closing one in a child would end the parent's sessions.


class Database:
    """One schema of one database. Settings last for a transaction only, as a connection pooler requires.

    Attributes:
        down: The last attempt found no server. Reads then fail at once, until one with `insist` works.
    """

    def __init__(self, url: str, schema: str) -> None:
        if not isinstance(schema, str) or not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", schema):
            raise ConfigurationError(
                f"schema must be up to 63 lower-case letters, digits and underscores, such as 'toolpickr', "
                f"not {shorten(repr(schema), 80)}."
            )
        self.schema = schema
        self.down = False
        self._settings: dict[str, Any] = {
            **_PATIENCE,
            "fallback_application_name": "toolpickr",
            **_parsed(url),
        }
        self._settings |= {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}
        self._pool: ConnectionPool[Connection] | None = None
        self._closed = False
        self._lock = Lock()
        # The first connection is made directly, since a pool reports a wrong password as a timeout.
        with self._explained(), psycopg.connect(**self._settings) as connection:
            path = sql.SQL(", ").join(map(sql.Identifier, (schema, _pgvector_schema(connection))))
            self._setup = f"SET LOCAL search_path = {path.as_string(connection)}; SET LOCAL jit = off"
        watch_forks(self)

    def read(self, work: Callable[[Connection], T], *, insist: bool = False) -> T:
        """Run `work` on one consistent view of the tables."""
        if not insist:
            self.check_up()
        return self._run(_READ, work)

    def check_up(self) -> None:
        if self.down:
            raise DatabaseError(
                "The catalog's database cannot be reached. It is tried again in the background."
            )

    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` as one transaction. It may be run twice, if its first connection was dead."""
        return self._run(_WRITE, work)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._pool:
                self._close_pool()

    def after_fork(self) -> None:
        if self._pool:
            self._close_pool.detach()
            _inherited.append(self._pool)
            self._pool = None

    def _run(self, begin: str, work: Callable[[Connection], T], *, again: bool = True) -> T:
        pool = self._open_pool()
        with self._explained(), pool.connection() as connection:
            try:
                connection.execute(f"{begin}; {self._setup}")
                result = work(connection)
            except psycopg.Error:
                if not (again and connection.broken):
                    raise
            else:
                with self._explained(_UNCERTAIN if begin is _WRITE else ""):
                    connection.commit()
                self.down = False
                return result
        pool.check()  # When one connection has died, as in a restart, the idle ones usually have too.
        return self._run(begin, work, again=False)

    def _open_pool(self) -> ConnectionPool[Connection]:
        with self._lock:
            if self._closed:
                raise DatabaseError("This PostgresCatalog is closed. Open a new one.")
            if self._pool is None:
                self._pool = pool = _new_pool(self._settings, self._setup)
                self._close_pool = weakref.finalize(self, pool.close)
            return self._pool

    @contextmanager
    def _explained(self, advice: str = "") -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = " ".join((error.diag.message_primary or str(error)).split())
            if password := self._settings.get("password"):
                cause = cause.replace(password, "...")
            if isinstance(error, psycopg.OperationalError) and not error.sqlstate:
                self.down = True
            cause = "no connection could be had" if isinstance(error, PoolTimeout) else shorten(cause, 400)
            advice = advice or _ADVICE.get(error.sqlstate, "Check the server and its log.")
            raise DatabaseError(f"The catalog in schema '{self.schema}' failed: {cause}. {advice}") from None


_UNCERTAIN = "The change may or may not have been made, as a whole. Repeating it with replace=True is safe."
_ADVICE: dict[str | None, str] = {
    None: "Check that the server is running, and the address and credentials.",
    "25006": "This connection is read-only. Make changes through the primary server.",
    "42501": "Grant this role the right, or connect as another.",
    "42P01": "Its tables are gone. Open a new PostgresCatalog to make them again.",
}


def _new_pool(settings: dict[str, Any], setup: str) -> ConnectionPool[Connection]:
    def configure(connection: Connection) -> None:
        with connection.transaction():
            connection.execute(setup)
            register_vector(connection)

    return ConnectionPool(
        kwargs=settings,
        configure=configure,
        min_size=1,
        max_size=MAX_CONNECTIONS,
        max_idle=60,
        timeout=WAIT_SECONDS,
        reconnect_timeout=1,  # Its pauses double each time. Giving up lets the next request try at once.
        name="toolpickr",
        open=True,
    )


def _parsed(url: object) -> dict[str, Any]:
    """No message quotes the address, which may hold a password."""
    problem = (
        'The database address must be text such as "postgresql://user:password@host/database" or '
        '"host=... dbname=...". In a URL, percent-encode characters such as @ and / in the password.'
    )
    if not isinstance(url, str):
        raise ConfigurationError(problem)
    try:
        settings = conninfo_to_dict(re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", url.strip()))
    except psycopg.Error:
        raise ConfigurationError(problem) from None
    port = str(settings.get("port", ""))
    if "@" in str(settings.get("host", ""))[1:] or not re.fullmatch(r"[\d,]*", port):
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
    schema, version = found
    if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST_PGVECTOR:
        raise DatabaseError(f"pgvector is {version}, and 0.8 is needed. Run ALTER EXTENSION vector UPDATE.")
    return str(schema)


def lock_setup(connection: Connection) -> None:
    """Replicas start together, and even CREATE ... IF NOT EXISTS fails when two run it at once."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtext('toolpickr setup'))")

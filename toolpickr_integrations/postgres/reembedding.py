"""Moving a catalog to another embedder while it is in use.

It is all one transaction, so nobody sees the new vectors before the end, and a failure leaves nothing behind.
They go to a second table, which gets its indexes and then takes the place of the first.
"""

import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from types import EllipsisType

import psycopg
from psycopg import sql

from .._support.tables import progress_bar
from ..errors import ConfigurationError, DatabaseError
from ..models.base import Vectors
from ..models.encoder import Encoder, cache_folder
from ..models.loading import DEFAULT_EMBEDDER, load_embedder
from ..ranking.scorers.dense import request_vectors
from ._compat import Connection
from .database import Database
from .entries import PAGE, label, read_entries
from .models import Candidate
from .publishing import copy_rows, embedded_tools
from .shared_usage import packed
from .tables import HNSW_DIMENSIONS, HNSW_INDEX, Tables, announce

logger = logging.getLogger(__name__)

_FEW = 100  # Tools. After a pass that embedded no more, writers are made to wait for the last one.
_PASSES = 10  # They are made to wait after this many in any case, or busy writers could never be caught.
# Readers queue behind a lock that is waited for. Three such waits are still less than `deadlock_timeout`.
_LOCK_WAIT = "200ms"
_RETRY_SECONDS = 1.0  # Between tries to get those locks.

# `version` is the xmin of the tool's row, which is written anew by every change.
_NEXT = """CREATE TABLE toolpickr_next (
    id text COLLATE "C", part integer, namespace text NOT NULL, vector vector({}) NOT NULL, version text,
    CONSTRAINT toolpickr_next_pkey PRIMARY KEY (id, part));
CREATE INDEX toolpickr_next_namespace_idx ON toolpickr_next (namespace)"""
_DROP_STALE = """DELETE FROM toolpickr_next n
    WHERE NOT EXISTS (SELECT FROM toolpickr_tools t WHERE t.id = n.id AND t.xmin::text = n.version)"""
_LACKING = """SELECT id, xmin::text FROM toolpickr_tools t
    WHERE NOT EXISTS (SELECT FROM toolpickr_next n WHERE n.id = t.id)"""
_OWNER = "SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'toolpickr_vectors'::regclass"
_GRANTS = """SELECT format('GRANT %s ON toolpickr_next TO %s', privilege_type,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
    FROM pg_class, aclexplode(relacl) WHERE oid = 'toolpickr_vectors'::regclass"""
_REFER = """ALTER TABLE toolpickr_next ADD CONSTRAINT toolpickr_vectors_id_fkey
    FOREIGN KEY (id) REFERENCES toolpickr_tools ON DELETE CASCADE"""
_SWAP = f"""SET LOCAL lock_timeout = '{_LOCK_WAIT}';
LOCK toolpickr_state, toolpickr_tools, toolpickr_vectors;
DROP TABLE toolpickr_vectors;
ALTER TABLE toolpickr_next DROP version;
ALTER TABLE toolpickr_next RENAME TO toolpickr_vectors;
ALTER INDEX toolpickr_next_pkey RENAME TO toolpickr_vectors_pkey;
ALTER INDEX toolpickr_next_namespace_idx RENAME TO toolpickr_vectors_namespace_idx;
ALTER INDEX IF EXISTS toolpickr_next_hnsw RENAME TO toolpickr_hnsw"""


def reembed(
    url: str,
    *,
    schema: str = "toolpickr",
    embedder: object = DEFAULT_EMBEDDER,
    cache_dir: str | os.PathLike[str] | EllipsisType | None = ...,
    progress: bool = False,
) -> bool:
    """Move a shared catalog to `embedder`, while its replicas go on reading and writing.

    The old embedder is not needed. If this fails or is killed, the catalog stays as it was.

    Args:
        url: As for `PostgresCatalog`, as are `schema`, `embedder` and `cache_dir`.
        progress: Show a bar.

    Returns:
        False if the catalog had this embedder already.
    """
    if embedder is None:
        raise ConfigurationError(
            "A catalog cannot be moved to no embedder. For lexical search, give the selector embedder=None."
        )
    database = Database(url, schema)
    try:
        tables = Tables(database)
        if not database.read(tables.exist):
            raise DatabaseError(
                f"There is no catalog in schema '{schema}'. Check the address and the schema."
            )
        model = load_embedder(DEFAULT_EMBEDDER if embedder is ... else embedder)
        target = Candidate(Encoder(model, cache_folder(cache_dir)))
        with progress_bar("Embedding the tools", progress) as report:
            return database.write(lambda connection: _Move(connection, target, report).run(tables))
    finally:
        database.close()


class _Move:
    def __init__(
        self, connection: Connection, target: Candidate, report: Callable[[int, int], None] | None
    ) -> None:
        self._connection = connection
        self._target = target
        self._report = report
        self._learned: dict[str, Vectors] = {}  # There are at most `MAX_REQUESTS`.

    def run(self, tables: Tables) -> bool:
        connection = self._connection
        # Else the server would finish an index for a client that has been killed. Not all servers can.
        with suppress(psycopg.ProgrammingError, psycopg.DataError), connection.transaction():
            connection.execute("SET LOCAL client_connection_check_interval = '1s'")
        # A role's limits are meant for requests, and a page of tools may take a hosted model long.
        connection.execute(
            "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; "
            "SET LOCAL idle_in_transaction_session_timeout = '1h'"
        )
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('toolpickr move ' || current_schema()))")
        totals = tables.totals(connection)
        if self._target.is_(totals.maker):
            return False
        width = len(self._target.maker.probe or ())
        connection.execute(_NEXT.format(width))
        # A role that may not replace the table fails here, and not after all the work.
        [(owner,)] = connection.execute(_OWNER).fetchall()
        connection.execute(sql.SQL("ALTER TABLE toolpickr_next OWNER TO {}").format(sql.Identifier(owner)))
        self._catch_up(totals.tools)
        if width <= HNSW_DIMENSIONS:
            connection.execute(HNSW_INDEX.format("toolpickr_next_hnsw", "toolpickr_next", width))
        connection.execute("ANALYZE toolpickr_next")
        warned = False
        while True:
            for _ in range(_PASSES):
                if self._catch_up() <= _FEW:
                    break
            # If readers do not make way in time, the savepoint gives all locks back.
            with suppress(psycopg.errors.LockNotAvailable), connection.transaction():
                self._switch(width)
                return True
            if not warned:
                warned = True
                logger.warning("The move waits for a long transaction on the catalog, such as a backup.")
            time.sleep(_RETRY_SECONDS)

    def _catch_up(self, expected: int = 0) -> int:
        """Embed what is new or has changed, and return how many tools that was."""
        connection, encoder, done = self._connection, self._target.encoder, 0
        connection.execute(_DROP_STALE)
        with connection.cursor("lacking") as lacking:
            lacking.execute(_LACKING)
            while versions := dict(lacking.fetchmany(PAGE)):
                tools = {key: entry.tool for key, entry in read_entries(connection, versions).items()}
                rows = [
                    (key, part, label(tools[key].namespace), vector, versions[key])
                    for key, vectors in embedded_tools(encoder, tools).items()
                    for part, vector in enumerate(vectors)
                ]
                copy_rows(connection, "toolpickr_next", ["text", "int4", "text", "vector", "text"], rows)
                done += len(versions)
                if self._report and expected:
                    self._report(min(done, expected), expected)
        self._learned = request_vectors(encoder, self._requests().values(), self._learned, "nowhere")
        return done

    def _requests(self) -> dict[int, str]:
        rows = self._connection.execute("SELECT position, request FROM toolpickr_learned")
        return {position: json.loads(request) for position, request in rows}

    def _switch(self, width: int) -> None:
        """Writers wait for all of this, and readers only for the last statement."""
        connection = self._connection
        connection.execute("SET LOCAL idle_in_transaction_session_timeout = '5min'")  # As for any writer.
        connection.execute("LOCK toolpickr_state IN EXCLUSIVE MODE")
        # This makes autovacuum give way, which it would not do within `_LOCK_WAIT`.
        connection.execute("LOCK toolpickr_tools, toolpickr_vectors IN SHARE UPDATE EXCLUSIVE MODE")
        self._catch_up()
        connection.cursor().executemany(
            "UPDATE toolpickr_learned SET vector = %s WHERE position = %s",
            [(packed(self._learned[request]), position) for position, request in self._requests().items()],
        )
        connection.execute(
            """UPDATE toolpickr_state SET embedder = %s, opaque = %s, probe = %s, vector_sum = coalesce(
                (SELECT sum(vector)::real[]::float8[] FROM toolpickr_next WHERE part = 0), %s)""",
            [*self._target.maker, [0.0] * width],
        )
        announce(connection, learned=True)
        for (grant,) in connection.execute(_GRANTS).fetchall():
            connection.execute(grant)
        connection.execute(_REFER)
        connection.execute(_SWAP)

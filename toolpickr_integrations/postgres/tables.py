"""The stored format, and the check that a process and the tables agree on it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from psycopg import sql

from ..errors import DatabaseError
from ._compat import Connection
from .database import TABLES_GONE, Database, lock_setup

# It covers the tables and what is derived for them: a tool's embedded text, its terms and their keys.
FORMAT_VERSION = 2
# Version 1 differs only in `toolpickr_learned.tools`. It is read as it is, until something is learned.
_READABLE = (1, FORMAT_VERSION)
KEY_SPACE = 1_000_000_000  # Terms are hashed to numbers below this, the most that a sparsevec has.
HNSW_DIMENSIONS = 4_000  # The most that pgvector indexes. Longer vectors are searched exactly.
CHANGES_KEPT = 10_000  # A replica that is more revisions behind reads everything again.
STORED_FIELDS = 5  # The counts in a row of toolpickr_terms. See `entries.stored_fields`.

# Users' text is stored as JSON in ASCII, since `text` holds no NUL or half of an emoji, and `jsonb` would
# reorder a schema's properties.
_TABLES = """
CREATE TABLE toolpickr_state (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    format integer NOT NULL,
    embedder text, opaque boolean NOT NULL, probe real[],
    tools bigint NOT NULL, lengths bigint[] NOT NULL, vector_sum float8[] NOT NULL);
CREATE TABLE toolpickr_changes (
    revision bigint PRIMARY KEY, token uuid NOT NULL DEFAULT gen_random_uuid(),
    ids text[] NOT NULL, learned boolean NOT NULL);
CREATE TABLE toolpickr_tools (
    id text COLLATE "C" PRIMARY KEY, position bigint NOT NULL UNIQUE,
    labels text[] NOT NULL, definition text NOT NULL, terms text NOT NULL);
CREATE INDEX ON toolpickr_tools USING gin (labels) WITH (fastupdate = off);
CREATE TABLE toolpickr_vectors (
    id text COLLATE "C" REFERENCES toolpickr_tools ON DELETE CASCADE, part integer,
    namespace text NOT NULL, vector vector({dimensions}) NOT NULL, PRIMARY KEY (id, part));
CREATE INDEX ON toolpickr_vectors (namespace);
CREATE TABLE toolpickr_keywords (
    id text COLLATE "C" PRIMARY KEY REFERENCES toolpickr_tools ON DELETE CASCADE,
    namespace text NOT NULL, keys integer[] NOT NULL, weights sparsevec NOT NULL);
CREATE INDEX ON toolpickr_keywords (namespace);
CREATE INDEX ON toolpickr_keywords USING gin (keys) WITH (fastupdate = off);
CREATE TABLE toolpickr_terms (
    key integer PRIMARY KEY, names integer NOT NULL, summaries integer NOT NULL, anywhere integer NOT NULL,
    parameters integer NOT NULL, pairs integer NOT NULL);
CREATE TABLE toolpickr_learned (
    position bigint PRIMARY KEY, request text NOT NULL, tools text NOT NULL, vector bytea);
CREATE TABLE toolpickr_usage_log (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, recorded timestamptz NOT NULL DEFAULT now(),
    request text NOT NULL, tools text NOT NULL, turn text);
INSERT INTO toolpickr_changes (revision, ids, learned) VALUES (0, ARRAY[]::text[], false);
"""
HNSW_INDEX = "CREATE INDEX {} ON {} USING hnsw ((vector::halfvec({})) halfvec_ip_ops)"
_EXISTS = "SELECT FROM pg_tables WHERE schemaname = %s AND tablename = 'toolpickr_state'"
# The lock comes before the transaction's snapshot. A move replaces toolpickr_vectors, which a snapshot does
# not guard against, and it must have this table to itself for that.
_NEWEST = """LOCK toolpickr_state IN ACCESS SHARE MODE;
    SELECT revision, token, format, embedder, sha256(array_send(probe)) FROM toolpickr_state
    LEFT JOIN (SELECT revision, token FROM toolpickr_changes ORDER BY 1 DESC LIMIT 1) newest ON true"""

Stamp = tuple[object, ...]  # It changes when the embedder does.


class Revision(NamedTuple):
    number: int | None = None
    token: object = None
    format: int | None = None
    stamp: Stamp = ()


class Maker(NamedTuple):
    """The embedder of the stored vectors. See `Embedder` and `Encoder.probe`."""

    name: str | None = None
    opaque: bool = False
    probe: list[float] | None = None


@dataclass(frozen=True)
class Totals:
    """Sums over all tools, by which a few of them are scored as part of the whole.

    Attributes:
        vector_sum: Not used in ranking. It is part of the tables' format, and gives the vectors' width.
    """

    tools: int = 0
    lengths: list[int] = field(default_factory=list)
    vector_sum: np.ndarray = field(default_factory=lambda: np.zeros(0))
    maker: Maker = field(default_factory=Maker)


class Tables:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._schema = database.schema

    def create_if_missing(self, maker: Callable[[], Maker]) -> None:
        if not self._database.read(self.exist):
            made_by = maker()  # Before the transaction, as a hosted model may be slow.
            self._database.write(lambda connection: self._create(connection, made_by))

    def totals(self, connection: Connection, *, lock: bool = False) -> Totals:
        """Check the tables, and read their sums.

        Args:
            lock: Wait for other writers and keep them out, so that revisions are numbered as they commit.
        """
        locking = " FOR UPDATE" if lock else ""
        state = connection.execute(f"SELECT format, current_schema() FROM toolpickr_state{locking}")
        version, schema = state.fetchone() or (None, self._schema)
        if schema != self._schema:  # These tables are another catalog's, in pgvector's schema.
            raise DatabaseError(f"The catalog in schema '{self._schema}' cannot be found. {TABLES_GONE}")
        if version not in _READABLE:
            raise DatabaseError(
                f"The catalog in schema '{self._schema}' has format version {version}, and this release "
                f"reads {FORMAT_VERSION}. Upgrade toolpickr-integrations, or name another schema."
            )
        query = "SELECT embedder, opaque, probe, tools, lengths, vector_sum FROM toolpickr_state"
        [(name, opaque, probe, tools, lengths, vector_sum)] = connection.execute(
            query, binary=True
        ).fetchall()
        return Totals(tools, lengths, np.array(vector_sum), Maker(name, opaque, probe))

    def exist(self, connection: Connection) -> bool:
        return connection.execute(_EXISTS, [self._schema]).fetchone() is not None

    def _create(self, connection: Connection, maker: Maker) -> None:
        lock_setup(connection)
        if self.exist(connection):
            return
        # Even IF NOT EXISTS asks for the right to create schemas.
        if (
            connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [self._schema]).fetchone()
            is None
        ):
            connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(self._schema)))
        width = len(maker.probe or ())
        connection.execute(_TABLES.format(dimensions=width or 1))
        if 0 < width <= HNSW_DIMENSIONS:
            connection.execute(HNSW_INDEX.format("toolpickr_hnsw", "toolpickr_vectors", width))
        connection.execute(
            "INSERT INTO toolpickr_state VALUES (true, %s, %s, %s, %s, 0, %s, %s)",
            [FORMAT_VERSION, *maker, [0] * STORED_FIELDS, [0.0] * width],
        )


def newest_revision(connection: Connection) -> Revision:
    """A transaction that reads vectors calls this first. They are then all of the embedder that it stamps."""
    cursor = connection.execute(_NEWEST)
    cursor.nextset()
    row = cursor.fetchone()
    return Revision(row[0], row[1], row[2], row[3:]) if row else Revision()


def announce(connection: Connection, ids: Collection[str] = (), *, learned: bool = False) -> None:
    """Add the revision that tells the replicas what to read again. The caller holds the lock."""
    [(revision,)] = connection.execute(
        """INSERT INTO toolpickr_changes (revision, ids, learned)
        SELECT coalesce(max(revision), 0) + 1, %s::text[], %s FROM toolpickr_changes RETURNING revision""",
        [list(ids), learned],
    ).fetchall()
    connection.execute("DELETE FROM toolpickr_changes WHERE revision <= %s", [revision - CHANGES_KEPT])

"""The stored format, and the checks that a process and the tables agree on it and on the embedder."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from psycopg import sql

from .._support.forking import cached_property
from ..errors import ConfigurationError, DatabaseError
from ..models.base import Vectors
from ..models.cache import PROBE_TOLERANCE
from ..models.encoder import Encoder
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
HNSW = "CREATE INDEX toolpickr_hnsw ON toolpickr_vectors USING hnsw ((vector::halfvec({})) halfvec_ip_ops)"
_EXISTS = "SELECT FROM pg_tables WHERE schemaname = %s AND tablename = 'toolpickr_state'"
_NEWEST = """SELECT revision, token, format FROM toolpickr_state
    LEFT JOIN (SELECT revision, token FROM toolpickr_changes ORDER BY 1 DESC LIMIT 1) newest ON true"""

Revision = tuple[object, ...]


@dataclass(frozen=True)
class Totals:
    """Sums over all tools, by which a few of them are scored as part of the whole.

    Attributes:
        vector_sum: Not used in ranking. It is part of the tables' format, and gives the vectors' width.
    """

    tools: int
    lengths: list[int]
    vector_sum: np.ndarray


class Tables:
    """Made if the schema has none. Raises if they are of another format or embedder."""

    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        self._schema = database.schema
        self._encoder = encoder
        if not database.read(self._exist):
            probe = self._probe  # Before the transaction, as a hosted model may be slow.
            database.write(lambda connection: self._create(connection, probe))
        try:
            database.read(self.totals)
        except ConfigurationError:
            if not (encoder and encoder.embedder.earlier):
                raise
            encoder.use(encoder.embedder.earlier)  # Stored vectors and new ones must be made alike.
            vars(self).pop("_probe", None)
            database.read(self.totals)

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
        if not self._is_ours(name, opaque, probe):
            ours = self._encoder and self._encoder.embedder.name
            raise ConfigurationError(
                f"The catalog in schema '{self._schema}' was made with the embedder {name}, but this is "
                f"{ours}{', which gives other vectors' if ours == name else ''}. Pass the same embedder, "
                "or publish the tools to another schema."
            )
        return Totals(tools, lengths, np.array(vector_sum))

    def _is_ours(self, name: str | None, opaque: bool, probe: list[float] | None) -> bool:
        if self._encoder is None or probe is None:
            return self._encoder is None and probe is None
        embedder = self._encoder.embedder
        if not (opaque or embedder.opaque) or not any(probe):  # Zeros say nothing about the model.
            return name == embedder.name
        return len(probe) == len(self._probe) and bool(np.linalg.norm(self._probe - probe) <= PROBE_TOLERANCE)

    @cached_property
    def _probe(self) -> Vectors:
        return self._encoder.probe() if self._encoder else np.zeros(0, dtype=np.float32)

    def _exist(self, connection: Connection) -> bool:
        return connection.execute(_EXISTS, [self._schema]).fetchone() is not None

    def _create(self, connection: Connection, probe: Vectors) -> None:
        lock_setup(connection)
        if self._exist(connection):
            return
        # Even IF NOT EXISTS asks for the right to create schemas.
        if (
            connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [self._schema]).fetchone()
            is None
        ):
            connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(self._schema)))
        connection.execute(_TABLES.format(dimensions=len(probe) or 1))
        if 0 < len(probe) <= HNSW_DIMENSIONS:
            connection.execute(HNSW.format(len(probe)))
        embedder = self._encoder and self._encoder.embedder
        identity = (embedder.name, embedder.opaque, probe.tolist()) if embedder else (None, False, None)
        connection.execute(
            "INSERT INTO toolpickr_state VALUES (true, %s, %s, %s, %s, 0, %s, %s)",
            [FORMAT_VERSION, *identity, [0] * STORED_FIELDS, [0.0] * len(probe)],
        )


def newest_revision(connection: Connection) -> Revision:
    return connection.execute(_NEWEST).fetchone() or ()


def announce(connection: Connection, ids: Collection[str] = (), *, learned: bool = False) -> None:
    """Add the revision that tells the replicas what to read again. The caller holds the lock."""
    [(revision,)] = connection.execute(
        """INSERT INTO toolpickr_changes (revision, ids, learned)
        SELECT coalesce(max(revision), 0) + 1, %s::text[], %s FROM toolpickr_changes RETURNING revision""",
        [list(ids), learned],
    ).fetchall()
    connection.execute("DELETE FROM toolpickr_changes WHERE revision <= %s", [revision - CHANGES_KEPT])

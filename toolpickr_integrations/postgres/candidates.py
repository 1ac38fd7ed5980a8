"""Asking the database which tools may fit a text: by HNSW over the vectors, and by GIN over the terms."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pgvector import SparseVector

from ..models.base import Vectors
from ..ranking.scorers.postings import idf
from ._compat import Connection
from .entries import label, term_key
from .tables import HNSW_DIMENSIONS, KEY_SPACE, STORED_FIELDS

EXACT_UP_TO = 3_000  # Tools. A scope of this size is read whole, without the indexes.
_ROWS_PER_CANDIDATE = 64  # Rows that a keyword search may read, for each candidate that is wanted.
_MOST_EFFORT = 1_000  # The highest ef_search that pgvector takes.
_LEAST_EFFORT = 100  # The lowest ef_search that is used.
_SAMPLED_NAMESPACES = 60  # About as many as the search tool's description has room for.
_SAMPLE = 8  # Tools from each of those.


class Scope(NamedTuple):
    """The rows to look at, as a condition and the value of its parameter."""

    condition: str = "true"
    values: list[str] | None = None

    @classmethod
    def of_namespaces(cls, namespaces: Collection[str | None] | None) -> "Scope":
        return (
            EVERYWHERE
            if namespaces is None
            else cls("namespace = ANY(%(scope)s)", list(map(label, namespaces)))
        )

    @classmethod
    def of_ids(cls, ids: list[str]) -> "Scope":
        return cls("id = ANY(%(scope)s)", ids)


EVERYWHERE = Scope()


def ids_in(connection: Connection, scope: Scope) -> list[str]:
    select = f"SELECT id FROM toolpickr_keywords WHERE {scope.condition}"
    return _ids(connection, select, {"scope": scope.values})


def ids_from(connection: Connection, prefix: str) -> list[str]:
    """The ids that begin with `prefix`. Ids are ASCII, and `~` sorts after all of their characters."""
    select = "SELECT id FROM toolpickr_tools WHERE id >= %(first)s AND id < %(last)s"
    return _ids(connection, select, {"first": prefix, "last": f"{prefix}~"}) if prefix.isascii() else []


def namespace_samples(connection: Connection, labels: list[str] | None) -> list[str]:
    """A few tools from each of these namespaces, or from each of the first that the catalog has."""
    # The recursion steps from one namespace to the next in the index, without reading the rows between.
    select = """WITH RECURSIVE every(name) AS (
            SELECT min(namespace) FROM toolpickr_keywords UNION ALL
            SELECT (SELECT min(namespace) FROM toolpickr_keywords WHERE namespace > name)
            FROM every WHERE name IS NOT NULL)
        SELECT id
        FROM unnest(coalesce(%(labels)s::text[], ARRAY(SELECT name FROM every LIMIT %(most)s))) AS name,
        LATERAL (SELECT id FROM toolpickr_keywords WHERE namespace = name ORDER BY id LIMIT %(each)s) AS s"""
    values = {"labels": labels and labels[:_SAMPLED_NAMESPACES], "most": _SAMPLED_NAMESPACES, "each": _SAMPLE}
    return _ids(connection, select, values)


def is_small(connection: Connection, scope: Scope, tools: int) -> bool:
    """Whether reading the whole scope is about as quick as using the indexes."""
    if tools <= EXACT_UP_TO or scope.values is None:
        return tools <= EXACT_UP_TO
    beyond = f"SELECT FROM toolpickr_keywords WHERE {scope.condition} OFFSET {EXACT_UP_TO} LIMIT 1"
    return connection.execute(beyond, {"scope": scope.values}).fetchone() is None


def nearest(connection: Connection, query: Vectors, scope: Scope, limit: int, small: bool) -> list[str]:
    """The tools of the `limit` nearest vectors. A tool's examples have vectors of their own."""
    values = {"query": query, "scope": scope.values, "limit": limit}
    select = f"SELECT id FROM toolpickr_vectors WHERE {scope.condition} ORDER BY {{}} LIMIT %(limit)s"
    if not small and len(query) <= HNSW_DIMENSIONS:
        connection.execute(
            "SELECT set_config('hnsw.ef_search', %s, true), "
            "set_config('hnsw.iterative_scan', 'relaxed_order', true)",
            [str(min(max(limit, _LEAST_EFFORT), _MOST_EFFORT))],
        )
        half = f"halfvec({len(query)})"
        found = _ids(connection, select.format(f"vector::{half} <#> %(query)b::{half}"), values)
        if len(found) == limit:  # Else the walk gave up before it met enough rows of the scope.
            return found
    return _ids(connection, select.format("vector <#> %(query)b, id"), values)


def matching(
    connection: Connection,
    holders: Mapping[str, int],
    tools: int,
    scope: Scope,
    limit: int,
    small: bool,
    thorough: bool = False,
) -> list[str]:
    """The best tools for the terms in `holders`, which gives the number of tools that have each.

    If `thorough`, or within a scope, common terms are read too when the rare ones give too few tools.
    """
    weights = {term_key(term): float(idf(min(count, tools), tools)) for term, count in holders.items()}
    if not weights:
        return []
    # All terms count in the score, but only the rarest say which rows are read.
    rarest, rows = [], 0
    for term in sorted(holders, key=lambda term: (holders[term], term)):
        if not small and rows and rows + holders[term] > _ROWS_PER_CANDIDATE * limit:
            break
        rarest.append(term_key(term))
        rows += holders[term]
    select = f"""SELECT id FROM toolpickr_keywords WHERE keys && %(keys)s::int[] AND {scope.condition}
        ORDER BY weights <#> %(query)b, id LIMIT %(limit)s"""
    values = {"query": SparseVector(weights, KEY_SPACE), "scope": scope.values, "limit": limit}
    found = _ids(connection, select, {**values, "keys": rarest})
    if (thorough or scope.values is not None) and len(found) < limit and len(rarest) < len(weights):
        return _ids(connection, select, {**values, "keys": list(weights)})
    return found


def term_counts(connection: Connection, keys: Sequence[int]) -> dict[int, tuple[int, ...]]:
    rows = connection.execute("SELECT * FROM toolpickr_terms WHERE key = ANY(%b::int[])", [keys], binary=True)
    return dict.fromkeys(keys, (0,) * STORED_FIELDS) | {row[0]: row[1:] for row in rows.fetchall()}


def sample_ids(connection: Connection, tools: int, count: int) -> list[str]:
    """The same few tools each time, spread over the catalog."""
    select = "SELECT id FROM toolpickr_tools TABLESAMPLE BERNOULLI (%(share)s) REPEATABLE (0)"
    return _ids(connection, select, {"share": min(100 * count / max(tools, 1), 100)})


def _ids(connection: Connection, query: str, values: Mapping[str, Any]) -> list[str]:
    return [key for (key,) in connection.execute(query, values).fetchall()]

"""What the replicas have learned, and the log of which tools ran."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import pairwise

import numpy as np

from .._support.copying import Shared
from ..models.base import Vectors
from ..ranking.scorers.dense import request_vectors
from ..ranking.scorers.learned import Pairs, Usage, Use, holds, learned_text, without
from ..selection.usage.log import UsageLog
from ..selection.usage.rows import Row
from ._compat import Connection
from .database import NotPermitted
from .models import Model
from .replica import Replica
from .tables import FORMAT_VERSION, announce, newest_revision

logger = logging.getLogger(__name__)

MAX_LOG_ROWS = 100_000  # The newest rows that are read.
_TABLE = "log"  # The source of what was learned from toolpickr_usage_log.
_NEWEST = "SELECT request, tools, turn FROM toolpickr_usage_log ORDER BY position DESC LIMIT %s"


class SharedUsage(Usage, Shared):
    """Learned requests and their vectors, in a table that every replica reads.

    A replica that may not write there keeps to itself what it learns from a log. No vector goes to a
    replica's disk, where `forget` could not reach it while that replica is down. The vectors are kept
    in `Model.learned`.
    """

    replica: Replica

    def __init__(self) -> None:
        super().__init__()
        self._unshared: Pairs = {}

    def refresh(self, connection: Connection, model: Model) -> None:
        pairs, positions = _read(connection)
        self._unshared = _still_logged(connection, self._unshared)
        pairs = {**pairs, **{key: uses | pairs.get(key, Counter()) for key, uses in self._unshared.items()}}
        known = model.learned[1]
        vectors = {key: known[key] for key in pairs if key in known}
        lacking = {positions[key]: key for key in positions if key not in vectors and model.encoder}
        query = (
            "SELECT position, vector FROM toolpickr_learned WHERE position = ANY(%s) AND vector IS NOT NULL"
        )
        for position, stored in connection.execute(query, [list(lacking)], binary=True):
            vectors[lacking[position]] = np.frombuffer(stored, "<f4")
        vectors |= _embedded(model, self._unshared, vectors)  # After a move, none is stored for these.
        if model.encoder and self.pairs.keys() - pairs.keys():
            model.encoder.forget_requests()
        model.learned = pairs, vectors
        self.pairs = pairs

    def _erase(self, request: str, change: Callable[[Pairs], Pairs]) -> None:
        def write(connection: Connection) -> None:
            self.replica.tables.totals(connection, lock=True)
            _erase_logged(connection, request)
            self._store(connection, change, Model(), {})  # It only deletes rows, and so needs no vectors.

        with self.replica.holding():
            self._unshared = change(self._unshared)
        if encoder := self.replica.model.encoder:  # After a move, it is not the selector's.
            encoder.forget_requests()
        self.replica.database.write(write)
        with self.replica.holding():
            self.replica.try_catch_up()

    def _revise(self, change: Callable[[Pairs], Pairs], source: str) -> None:
        self.replica.with_model(lambda model: self._learn(change, source, model))

    def _learn(self, change: Callable[[Pairs], Pairs], source: str, model: Model) -> None:
        if (foreseen := change(self.pairs)) == self.pairs and not self._unshared:
            return
        vectors = _embedded(model, foreseen, model.learned[1])  # Before the lock, which all writers wait for.

        def write(connection: Connection) -> None:
            self.replica.tables.totals(connection, lock=True)
            model.check(newest_revision(connection).stamp)
            if model.problem:
                raise NotPermitted(model.problem)
            # A request may have been forgotten since the log was read.
            checked = (lambda pairs: _still_logged(connection, change(pairs))) if source == _TABLE else change
            self._store(connection, checked, model, vectors)

        def keep(connection: Connection) -> None:
            model.check(newest_revision(connection).stamp)
            self.refresh(connection, model)

        try:
            self.replica.database.write(write)
        except NotPermitted:
            if not source:
                raise
            with self.replica.holding():
                self._unshared = change(self._unshared)
                pairs, known = model.learned
                model.learned = pairs, {**known, **vectors, **_embedded(model, self._unshared, vectors)}
                self.replica.database.read(keep)
        with self.replica.holding():
            self.replica.try_catch_up()

    def _store(
        self,
        connection: Connection,
        change: Callable[[Pairs], Pairs],
        model: Model,
        vectors: Mapping[str, Vectors],
    ) -> None:
        """Change the table, and tell the replicas. The caller holds the lock."""
        earlier, positions = _read(connection)
        revised = change(earlier)
        changed = [request for request in revised if revised[request] != earlier.get(request)]
        known = _embedded(model, changed, vectors)
        gone = [positions[request] for request in earlier if revised.get(request) != earlier[request]]
        connection.execute("DELETE FROM toolpickr_learned WHERE position = ANY(%s)", [gone])
        connection.cursor().executemany(
            "INSERT INTO toolpickr_learned VALUES (%s, %s, %s, %s)",
            (
                (position, json.dumps(request), _uses_json(revised[request]), packed(known.get(request)))
                for position, request in enumerate(changed, max(positions.values(), default=0) + 1)
            ),
        )
        if changed:
            connection.execute("UPDATE toolpickr_state SET format = %s", [FORMAT_VERSION])
        announce(connection, learned=True)


def _embedded(model: Model, requests: Collection[str], known: Mapping[str, Vectors]) -> dict[str, Vectors]:
    return request_vectors(model.encoder, requests, known, "nowhere") if model.encoder else {}


def _read(connection: Connection) -> tuple[Pairs, dict[str, int]]:
    rows = connection.execute("SELECT position, request, tools FROM toolpickr_learned ORDER BY position")
    read = [(position, json.loads(request), _uses(tools)) for position, request, tools in rows]
    return {request: uses for _, request, uses in read}, {request: place for place, request, _ in read}


def _uses_json(uses: Counter[Use]) -> str:
    return json.dumps([[use.tools, use.source, count, *use.before] for use, count in uses.items()])


def _uses(text: str) -> Counter[Use]:
    if isinstance(stored := json.loads(text), list):
        return Counter(
            {Use(tuple(tools), source, tuple(before)): count for tools, source, count, *before in stored}
        )
    # Version 1 has only a count for each tool. They are taken to have served together as often as can be.
    levels = sorted({0, *stored.values()})
    return Counter(
        {
            Use(tuple(sorted(key for key in stored if stored[key] >= level)), None): level - below
            for below, level in pairwise(levels)
        }
    )


def _still_logged(connection: Connection, pairs: Pairs) -> Pairs:
    """The pairs, less what came from rows of the usage log that are gone."""
    rows = connection.execute(_NEWEST, [MAX_LOG_ROWS]) if pairs else ()
    logged = {learned_text(json.loads(row[0])) for row in rows}
    return without(pairs, lambda request, use: use.source == _TABLE and request not in logged)


def _erase_logged(connection: Connection, request: str) -> None:
    # Its longest run of plain characters near the start is the same in JSON, and is never cut out.
    sample = max(re.split(r"[\s?\ud800-\udfff]", request.strip()[:200]), key=len)
    query = "SELECT position, request FROM toolpickr_usage_log WHERE strpos(request, %s) > 0"
    rows = connection.execute(query, [json.dumps(sample)[1:-1]])
    doomed = [position for position, logged in rows if holds(json.loads(logged), request)]
    connection.execute("DELETE FROM toolpickr_usage_log WHERE position = ANY(%s)", [doomed])


def packed(vector: Vectors | None) -> bytes | None:
    return None if vector is None else vector.astype("<f4").tobytes()


class SharedUsageLog(UsageLog):
    """A usage log in a table, which every replica may add to."""

    def __init__(self, replica: Replica) -> None:
        self.read_only = False
        self._replica = replica
        self._warned = False

    def _append(self, row: Row) -> None:
        insert = "INSERT INTO toolpickr_usage_log (request, tools, turn) VALUES (%s, %s, %s)"
        values = json.dumps(row.query), json.dumps(row.relevant), row.turn
        self._replica.follow()
        try:
            self._replica.database.write(lambda c: c.execute(insert, values), fail_fast=True)
        except NotPermitted as error:  # Unlike an outage, nothing else reports it, and it will not pass.
            if not self._warned:
                self._warned = True
                logger.warning("This replica cannot record usage. %s", error)
            raise

    def _erase(self, request: str) -> list[str]:
        self._replica.database.write(lambda connection: _erase_logged(connection, request))
        return []

    @property
    def _source(self) -> str:
        return _TABLE

    def _newest_rows(self) -> Iterable[Row]:
        self._replica.follow()
        rows = self._replica.database.read(lambda c: c.execute(_NEWEST, [MAX_LOG_ROWS]).fetchall())
        return (Row(json.loads(request), json.loads(tools), turn) for request, tools, turn in rows)

    def __repr__(self) -> str:
        return f"<UsageLog in schema '{self._replica.database.schema}'>"

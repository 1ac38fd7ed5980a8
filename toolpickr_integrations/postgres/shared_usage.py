"""What the replicas have learned, and the log of which tools ran."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np

from .._support.copying import Shared
from ..models.base import Vectors
from ..models.encoder import Encoder
from ..ranking.scorers.dense import request_vectors
from ..ranking.scorers.learned import Pairs, Usage
from ..selection.usage.log import UsageLog
from ..selection.usage.rows import Row
from ._compat import Connection
from .replica import Replica
from .tables import announce

MAX_LOG_ROWS = 100_000  # The newest rows that are read.


class SharedUsage(Usage, Shared):
    """Learned requests and their vectors, in a table that every replica reads."""

    replica: Replica

    def __init__(self, encoder: Encoder | None) -> None:
        super().__init__()
        self._encoder = encoder

    def refresh(self, connection: Connection) -> None:
        pairs, positions = _read(connection)
        # A reader may still hold the earlier pairs, and look for their vectors here.
        vectors = {key: self.vectors[key] for key in (*self.pairs, *pairs) if key in self.vectors}
        lacking = {positions[request]: request for request in pairs if request not in vectors}
        query = (
            "SELECT position, vector FROM toolpickr_learned WHERE position = ANY(%s) AND vector IS NOT NULL"
        )
        for position, packed in connection.execute(query, [list(lacking)], binary=True):
            vectors[lacking[position]] = np.frombuffer(packed, "<f4")
        self.vectors = vectors
        self.pairs = pairs

    def _revise(self, change: Callable[[Pairs], Pairs]) -> None:
        self.replica.catch_up()
        if (foreseen := change(self.pairs)) == self.pairs:
            return
        vectors = self._embedded(foreseen, self.vectors)  # Before the lock, which all writers wait for.

        def write(connection: Connection) -> None:
            self.replica.tables.totals(connection, lock=True)
            earlier, positions = _read(connection)
            revised = change(earlier)
            changed = [request for request in revised if revised[request] != earlier.get(request)]
            known = self._embedded(changed, vectors)
            gone = [positions[request] for request in earlier if revised.get(request) != earlier[request]]
            connection.execute("DELETE FROM toolpickr_learned WHERE position = ANY(%s)", [gone])
            connection.cursor().executemany(
                "INSERT INTO toolpickr_learned VALUES (%s, %s, %s, %s)",
                (
                    (position, json.dumps(request), json.dumps(revised[request]), _packed(known.get(request)))
                    for position, request in enumerate(changed, max(positions.values(), default=0) + 1)
                ),
            )
            announce(connection, learned=True)

        self.replica.database.write(write)
        with self.replica.holding():
            self.replica.try_catch_up()

    def _embedded(self, requests: Collection[str], known: Mapping[str, Vectors]) -> dict[str, Vectors]:
        return request_vectors(self._encoder, requests, known) if self._encoder else {}


def _read(connection: Connection) -> tuple[Pairs, dict[str, int]]:
    rows = connection.execute("SELECT position, request, tools FROM toolpickr_learned ORDER BY position")
    read = [(position, json.loads(request), Counter(json.loads(tools))) for position, request, tools in rows]
    return {request: tools for _, request, tools in read}, {request: place for place, request, _ in read}


def _packed(vector: Vectors | None) -> bytes | None:
    return None if vector is None else vector.astype("<f4").tobytes()


class SharedUsageLog(UsageLog):
    """A usage log in a table, which every replica may add to."""

    def __init__(self, replica: Replica) -> None:
        self.read_only = False
        self._replica = replica

    def _append(self, row: Row) -> None:
        insert = "INSERT INTO toolpickr_usage_log (request, tools, turn) VALUES (%s, %s, %s)"
        values = json.dumps(row.query), json.dumps(row.relevant), row.turn
        self._replica.follow()
        self._replica.database.write(lambda connection: connection.execute(insert, values), fail_fast=True)

    def _newest_rows(self) -> Iterable[Row]:
        query = "SELECT request, tools, turn FROM toolpickr_usage_log ORDER BY position DESC LIMIT %s"
        self._replica.follow()
        rows = self._replica.database.read(lambda c: c.execute(query, [MAX_LOG_ROWS]).fetchall())
        return (Row(json.loads(request), json.loads(tools), turn) for request, tools, turn in rows)

    def __repr__(self) -> str:
        return f"<UsageLog in schema '{self._replica.database.schema}'>"

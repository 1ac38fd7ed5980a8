"""Which query found which tool, so that a call can be logged under it."""

import logging
import time
import uuid
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...errors import FileFormatError
from ...selection.usage.log import UsageLog

logger = logging.getLogger(__name__)

_REMEMBERED = 1_000
_SECONDS = 600


@dataclass(frozen=True)
class Query:
    text: str
    turn: str = field(default_factory=lambda: uuid.uuid4().hex)
    asked: float = field(default_factory=time.monotonic)


class Searches:
    """With no sessions to go by, a call belongs to the latest search, by any client, that found it."""

    def __init__(self, log: UsageLog | None) -> None:
        self._log = None if log is None or log.read_only else log
        self._latest: OrderedDict[str, Query] = OrderedDict()

    def remember(self, found: Mapping[str, Sequence[str]]) -> None:
        """Of one search's queries, a tool goes to the one that ranked it highest."""
        if self._log is None:
            return
        queries = {text: Query(text) for text in found}
        hits = [(rank, text, tool_id) for text, ids in found.items() for rank, tool_id in enumerate(ids)]
        for _, text, tool_id in sorted(hits, reverse=True):
            self._latest[tool_id] = queries[text]
            self._latest.move_to_end(tool_id)
        while len(self._latest) > _REMEMBERED:
            self._latest.popitem(last=False)

    def query_for(self, tool_id: str) -> Query | None:
        query = self._latest.get(tool_id)
        return query if query and time.monotonic() - query.asked < _SECONDS else None

    def record(self, query: Query, tool_id: str) -> None:
        """It blocks. A log that cannot be written must not fail a call that has run."""
        try:
            if self._log is not None:
                self._log.record(query.text, tool_id, turn=query.turn)
        except (FileFormatError, OSError) as error:
            logger.warning("A tool call was not added to the usage log: %s", error)

"""Which query found which tool, so that a call can be logged under it."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field

from cachetools import TTLCache

from ...selection.result import Selection
from ...selection.selector import ToolSelector
from ...selection.usage.recording import record_calls

_REMEMBERED_TOOLS = 1_000  # Bounds the memory of a proxy that serves many clients.
_REMEMBERED_SECONDS = 600  # A later call probably belongs to another task.


@dataclass(frozen=True)
class Query:
    text: str
    selector: ToolSelector
    turn: str = field(default_factory=lambda: uuid.uuid4().hex)

    def record(self, tool_id: str) -> None:
        record_calls(self.selector, self.text, [tool_id], turn=self.turn)


class Searches:
    """Gives each tool the latest query, by any client, that found it. MCP has no sessions to go by."""

    def __init__(self) -> None:
        self._latest: TTLCache[str, Query] = TTLCache(_REMEMBERED_TOOLS, _REMEMBERED_SECONDS)

    def remember(self, selector: ToolSelector, found: Mapping[str, Selection]) -> None:
        """Of one search's queries, a tool goes to the one that ranked it highest."""
        queries = {text: Query(text, selector) for text in found}
        hits = [(rank, text, tool_id) for text in found for rank, tool_id in enumerate(found[text].ids)]
        for _, text, tool_id in sorted(hits, reverse=True):
            self._latest[tool_id] = queries[text]

    def query_for(self, tool_id: str) -> Query | None:
        return self._latest.get(tool_id)

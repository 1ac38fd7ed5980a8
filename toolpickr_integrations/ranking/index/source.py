"""What the ranker and the tree need from a back end."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from ...models.base import Vectors
from ...tools.snapshot import Snapshot
from ..protocols import Search
from ..request.plan import Plan
from ..scorers.learned import Usage
from ..scorers.tool_list import Progress
from .index import Index


class IndexSource(Protocol):
    """Where a selector's indexes come from: this process's memory, or a database."""

    usage: Usage

    def widening(self, search: Search, plan: Plan) -> Iterator[Index]:
        """Indexes for one search, cheapest first. The next is taken only if too few tools were found."""
        ...

    def prepare(self, progress: Progress) -> None:
        """Do now what the first search would have to. A failing model raises."""
        ...

    def check_browsable(self, snapshot: Snapshot) -> None:
        """Raise `ToolCallError` if the catalog is too large to be made into a tree."""
        ...

    def vectors(self, snapshot: Snapshot, ids: Sequence[str]) -> Vectors | None:
        """A row for each of these tools, once they are embedded. None without a working embedder."""
        ...

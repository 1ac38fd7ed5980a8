"""Tools that are ready to be scored."""

import bisect
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._support.forking import cached_property
from ...tools.snapshot import Snapshot
from ...tools.tool import Tool
from ..protocols import Mask, ScoreTexts, Search
from ..scorers.dense import DenseIndex, DenseScorer
from ..scorers.kernels import SHORTLIST
from ..scorers.learned import UsageIndex


@dataclass(frozen=True)
class Index:
    """What each scorer built for one snapshot. Columns follow `ids`, which are sorted.

    Attributes:
        scorers: By name, the function that each scorer's `index` returned.
        dense: The dense scorer's, which also has the tools' vectors.
        trusted_depth: How many of the best tools are reliable, if it is approximate or only a shortlist.
        derived: By their class, what later stages have worked out for this index.
    """

    snapshot: Snapshot
    ids: list[str] = field(default_factory=list)
    scorers: Mapping[str, ScoreTexts] = field(default_factory=dict)
    dense: DenseIndex | None = None
    usage: UsageIndex | None = None
    trusted_depth: int | None = None
    derived: dict[type, Any] = field(default_factory=dict, init=False, compare=False)

    def column(self, tool_id: str) -> int:
        """The column of a tool that is in this index."""
        return bisect.bisect_left(self.ids, tool_id)

    def columns(self, ids: Iterable[str]) -> list[int]:
        """The columns of those of the tools that are in this index."""
        return [self.column(tool_id) for tool_id in ids if tool_id in self.snapshot.tools]

    def allowed(self, search: Search, column: int) -> Tool | None:
        """The column's tool, if the search may return it."""
        # An index in memory may hold more than the snapshot, so the tool itself comes from the snapshot.
        # A database's candidates were just read together, and reading each again could mix revisions.
        tool = (search.snapshot if search.snapshot.in_memory else self.snapshot).tools.get(self.ids[column])
        return tool if tool is not None and search.keep(tool) else None

    def mask(self, columns: Sequence[int]) -> Mask:
        """True in these columns, and false in all others."""
        mask = np.zeros(len(self.ids), dtype=bool)
        mask[np.asarray(columns, dtype=np.intp)] = True
        return mask

    @cached_property
    def approximation(self) -> "Index | None":
        """The same index with approximate dense scores, or None if it has no sketch."""
        if self.dense is None or self.dense.sketch is None:
            return None
        dense: ScoreTexts = functools.partial(self.dense, approximate=True)
        scorers = {**self.scorers, DenseScorer.name: dense}
        return replace(self, scorers=scorers, trusted_depth=SHORTLIST // 10)

    @cached_property
    def namespaces(self) -> Mapping[str | None, list[int]]:
        """The columns of each namespace."""
        columns: dict[str | None, list[int]] = {}
        for column, tool_id in enumerate(self.ids):
            columns.setdefault(self.snapshot.tools[tool_id].namespace, []).append(column)
        return columns

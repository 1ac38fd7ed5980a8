"""How a list of tools differs from the one that was indexed before it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...tools.tool import Tool
from ..protocols import Rows


class Changes(NamedTuple):
    """`sources` holds each tool's earlier position, or -1 at the positions in `new`."""

    sources: Rows
    new: list[int]

    @classmethod
    def between(cls, earlier: Sequence[Tool], tools: Sequence[Tool]) -> "Changes":
        """Compare two lists by identity. Tools are frozen, so the same object is an unchanged tool."""
        positions = dict(zip(map(id, earlier), range(len(earlier)), strict=True))
        sources = np.array([positions.get(key, -1) for key in map(id, tools)], dtype=np.intp)
        return cls(sources, np.flatnonzero(sources < 0).tolist())

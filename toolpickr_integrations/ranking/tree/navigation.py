"""The optional stage that narrows the candidates by walking the tree."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol, runtime_checkable

from ..._support.text import shorten
from ...errors import ConfigurationError
from ..index.index import Index
from ..protocols import Mask, Scores, Search
from .groups import ToolGroup, Trees


@runtime_checkable
class Navigator(Protocol):
    """Decides which parts of the catalog a request's matches may come from."""

    def navigate(self, query: str, root: ToolGroup, scores: Mapping[str, float], k: int) -> Iterable[str]:
        """The ids of the tools to keep, in any order.

        Args:
            root: The tree of the allowed tools.
            scores: By id, the score of each tool in the tree.
            k: How many candidates the later stages can use.
        """
        ...


@dataclass(frozen=True)
class BeamNavigator:
    """Opens only the best groups of each level. A group scores the mean of its `sample` best tools."""

    width: int = 8
    sample: int = 3

    def navigate(self, query: str, root: ToolGroup, scores: Mapping[str, float], k: int) -> Iterable[str]:
        def rank(group: ToolGroup) -> tuple[float, str]:
            return -fmean(heapq.nlargest(self.sample, map(scores.__getitem__, group.ids))), min(group.ids)

        beam = [root]
        while beam:
            yield from (tool_id for group in beam for tool_id in group.tool_ids)
            # With at least k groups, k tools are reached however small the groups are.
            beam = heapq.nsmallest(max(self.width, k), (g for group in beam for g in group.groups), key=rank)


@dataclass(frozen=True)
class NavigatorFilter:
    """A `CandidateFilter` that keeps the tools which a navigator reaches."""

    navigator: Navigator
    trees: Trees

    def keep(self, search: Search, query: str, index: Index, scores: Scores) -> Mask:
        root = self.trees.root(search.snapshot, search.keep)
        by_id = dict(zip(index.ids, scores.tolist(), strict=True))
        if len(root.ids) < len(by_id):
            by_id = {tool_id: by_id[tool_id] for tool_id in root.ids}
        found = self.navigator.navigate(query, root, by_id, search.depth)
        ids = list(found) if isinstance(found, Iterable) and not isinstance(found, str) else None
        if ids is None or not all(isinstance(key, str) and key in index.snapshot.tools for key in ids):
            raise ConfigurationError(
                f"The navigator {type(self.navigator).__name__} must return ids of tools in the tree, "
                f"not {shorten(repr(ids or found), 80)}."
            )
        return index.mask(list(map(index.column, ids)))


def load_navigator(navigator: str | Navigator) -> Navigator:
    if isinstance(navigator, str) and navigator.strip().lower() == "beam":
        return BeamNavigator()
    if isinstance(navigator, Navigator) and not isinstance(navigator, type):
        return navigator
    raise ConfigurationError(
        f"navigator must be None, 'beam' or an object with navigate(query, root, scores, k), "
        f"not {shorten(repr(navigator), 80)}."
    )

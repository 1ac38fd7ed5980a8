"""The optional stage that narrows the candidates by walking the tree."""

import heapq
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Protocol, runtime_checkable

from ..._support.text import shorten
from ...errors import ConfigurationError
from .groups import ToolGroup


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


def load_navigator(navigator: str | Navigator | None) -> Navigator | None:
    if isinstance(navigator, str) and navigator.strip().lower() == "beam":
        return BeamNavigator()
    if navigator is None or (isinstance(navigator, Navigator) and not isinstance(navigator, type)):
        return navigator
    raise ConfigurationError(
        f"navigator must be None, 'beam' or an object with navigate(query, root, scores, k), "
        f"not {shorten(repr(navigator), 80)}."
    )

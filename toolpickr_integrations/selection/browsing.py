"""One page of the catalog's tree, found by a path as a model or a person types it."""

import re
from collections.abc import Callable, Iterator

from pydantic import BaseModel, ConfigDict

from .._support.text import shorten
from ..errors import ToolCallError
from ..ranking.tree.groups import Range, ToolGroup, path_step
from .cards import Card

_LONGEST_PATH = 1_000


class GroupEntry(BaseModel):
    """A group that can be opened by its `path`. `count` is the number of tools in it, at any depth."""

    model_config = ConfigDict(frozen=True)

    path: str
    label: str
    count: int


class Page(BaseModel):
    """What is directly under `path`: at most 20 groups and tools in all."""

    model_config = ConfigDict(frozen=True)

    path: str
    groups: list[GroupEntry]
    tools: list[Card]


def page(root: ToolGroup, path: str, card: Callable[[str], Card]) -> Page:
    group = _find(root, path)
    return Page(
        path=group.path,
        groups=[GroupEntry(path=g.path, label=g.label, count=len(g.ids)) for g in group.groups],
        tools=[card(tool_id) for tool_id in group.tool_ids],
    )


def _find(root: ToolGroup, path: object) -> ToolGroup:
    if not isinstance(path, str) or len(path) > _LONGEST_PATH:
        raise ToolCallError(f'A path is text of at most {_LONGEST_PATH:,} characters. Use "" for the top.')
    group = root
    for step in filter(None, map(path_step, re.split(r"[/\\]", path))):
        children = {child.path.rpartition("/")[2]: child for child in _named_children(group)}
        if step not in children:
            raise ToolCallError(f"Unknown path {shorten(repr(path), 80)}. {_hint(step, group, children)}")
        group = children[step]
    return group


def _named_children(group: ToolGroup) -> Iterator[ToolGroup]:
    for child in group.groups:
        yield child
        if isinstance(child, Range):
            yield from _named_children(child)


def _hint(step: str, parent: ToolGroup, children: dict[str, ToolGroup]) -> str:
    from rapidfuzz import fuzz, process

    if not children:
        return f'The nearest is "{parent.path}", which has no groups.'
    names = [name for name, child in children.items() if not isinstance(child, Range)]
    near = process.extract(step[:100], names, scorer=fuzz.WRatio, limit=3)
    paths = ", ".join(children[name].path for name, _, _ in near)
    return f'The nearest are: {paths}. Browse "{parent.path}" to see all.'

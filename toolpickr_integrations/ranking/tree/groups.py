"""A tree over the catalog: namespaces, then tags, then clusters. A level is worked out when it is opened."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import regex

from ..._support.forking import cached_property
from ..._support.text import shorten, well_formed
from ...models.base import Vectors
from ...tools.snapshot import Snapshot
from ...tools.tool import Tool
from ..index.source import IndexSource
from .clusters import clusters
from .topics import Topics, WordCounts

MAX_CHILDREN = 20  # Groups and tools on one page.
_CLUSTER_SIZE = 14  # Tools that a cluster should have at most, if the page has room for enough clusters.
_TAG_LEVELS = 2  # How many times tools are grouped by tag.
_KEYWORDS = 8  # In the label of a namespace or a tag.
_MOST_KEYWORDS = 14  # In the label of a cluster that is too large to list its tools.
_LONGEST_NAME = 48  # Characters of a name in a label or a path.
_LONGEST_LABEL = 500  # Characters.
_TREES_KEPT = 16  # Sets of allowed tools whose trees are cached.
_SEPARATORS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


class _Children(NamedTuple):
    groups: Sequence["ToolGroup"]
    tool_ids: Sequence[str]


class ToolGroup:
    """A node of the tree. It has at most 20 children, groups and tools together.

    Attributes:
        path: What `ToolSelector.browse` takes. The root's is empty.
        ids: Every tool under this group, at any depth.
    """

    def __init__(
        self, path: str, ids: Sequence[str], label: Callable[[], str], children: Callable[[], _Children]
    ) -> None:
        self.path = path
        self.ids = tuple(ids)
        self._label = functools.cache(label)
        self._children = functools.cache(children)

    @property
    def label(self) -> str:
        """What is inside, for a model to choose by."""
        return self._label()

    @property
    def groups(self) -> Sequence["ToolGroup"]:
        return self._children().groups

    @property
    def tool_ids(self) -> Sequence[str]:
        """The tools that are direct children."""
        return self._children().tool_ids

    def __repr__(self) -> str:
        return f"<ToolGroup {self.path!r} of {len(self.ids)} tools>"


class Range(ToolGroup):
    """An alphabetical range of groups that are too many for one page. It is no part of their paths."""


def path_step(text: str) -> str:
    """`text` as one part of a path: in lower case, with hyphens for punctuation and spaces."""
    return _SEPARATORS.sub("-", text.casefold()).strip("-")


def _line(name: str) -> str:
    return shorten(" ".join(well_formed(name).split()), _LONGEST_NAME)


@dataclass(frozen=True)
class _Source:
    tools: Mapping[str, Tool]
    topics: Topics
    vectors: Callable[[Sequence[str]], Vectors | None]


class Trees:
    """A tree for each set of allowed tools, so that a denied tool shapes no group, count or label."""

    def __init__(self, index: IndexSource) -> None:
        self._index = index
        self._tree_cache = functools.lru_cache(1)(functools.partial(_tree_cache, index))

    def __reduce__(self) -> tuple[object, ...]:
        return Trees, (self._index,)

    def root(self, snapshot: Snapshot, keep: Callable[[Tool], bool]) -> ToolGroup:
        return self._tree_cache(snapshot)(tuple(key for key, tool in snapshot.tools.items() if keep(tool)))


def _tree_cache(index: IndexSource, snapshot: Snapshot) -> Callable[[tuple[str, ...]], ToolGroup]:
    """A cached function from the ids of the allowed tools to the root of their tree."""
    source = _Source(snapshot.tools, Topics(snapshot.tools), functools.partial(index.vectors, snapshot))

    @functools.lru_cache(_TREES_KEPT)
    def tree(allowed: tuple[str, ...]) -> ToolGroup:
        ids = sorted(allowed)
        return ToolGroup("", ids, str, lambda: _Level(source, "", ids, _TAG_LEVELS).by_namespace())

    return tree


class _Level:
    """Arranges the tools of one group into its children. `room` is how many children may still be made."""

    def __init__(self, source: _Source, path: str, ids: Sequence[str], tag_levels: int) -> None:
        self._source = source
        self._path = path
        self._ids = ids
        self._tag_levels = tag_levels
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def by_namespace(self) -> _Children:
        names = {tool_id: self._source.tools[tool_id].namespace for tool_id in self._ids}
        return self._by_name(names, MAX_CHILDREN, self._tag_levels, self.by_tag)

    def by_tag(self, ids: Sequence[str], room: int) -> _Children:
        """Group each tool under its commonest tag, ignoring tags that all tools or only one have."""
        if len(ids) <= room or not self._tag_levels:
            return self._by_topic(ids, room)
        tags = {tool_id: {*map(path_step, self._source.tools[tool_id].tags)} - {""} for tool_id in ids}
        counts = Counter(tag for own in tags.values() for tag in own)
        names = {
            tool_id: min(
                (tag for tag in own if 1 < counts[tag] < len(ids)),
                key=lambda tag: (-counts[tag], tag),
                default=None,
            )
            for tool_id, own in tags.items()
        }
        return self._by_name(names, room, self._tag_levels - 1, self._by_topic)

    def _by_name(
        self,
        names: Mapping[str, str | None],
        room: int,
        tag_levels: int,
        arrange_rest: Callable[[Sequence[str], int], _Children],
    ) -> _Children:
        members: dict[str | None, list[str]] = defaultdict(list)
        for tool_id, name in names.items():
            members[name].append(tool_id)
        rest = members.pop(None, [])
        if not members:
            return arrange_rest(rest, room)
        if room == 1:
            return _Children([self._group("other", list(names), self._tag_levels)], ())
        ordered = sorted(filter(None, members), key=lambda name: (path_step(name), name))
        named = [(name, self._group(name, members[name], tag_levels, titled=True)) for name in ordered]
        share = min(math.ceil(room * len(rest) / len(names)), room // 2)
        groups = self._in_ranges(named, room - share)
        others = arrange_rest(rest, room - len(groups))
        return _Children((*groups, *others.groups), others.tool_ids)

    def _by_topic(self, ids: Sequence[str], room: int) -> _Children:
        if len(ids) <= room:
            return _Children((), tuple(ids))
        if room == 1:
            return _Children([self._group("other", ids, 0)], ())
        vectors = self._source.vectors(ids)
        if vectors is None:
            vectors = self._source.topics.vectors(ids)
        parts = [[ids[row] for row in rows] for rows in clusters(vectors, room, _CLUSTER_SIZE)]
        groups = [self._group("-".join(self._keywords(p, 2)), p, 0) for p in parts if len(p) > 1]
        return _Children(tuple(groups), tuple(part[0] for part in parts if len(part) == 1))

    def _in_ranges(self, named: Sequence[tuple[str, ToolGroup]], room: int) -> list[ToolGroup]:
        if len(named) <= room:
            return [group for _, group in named]
        cuts = [len(named) * n // room for n in range(room + 1)]
        parts = [named[start:end] for start, end in pairwise(cuts)]
        return [part[0][1] if len(part) == 1 else self._range(part) for part in parts]

    def _range(self, named: Sequence[tuple[str, ToolGroup]]) -> ToolGroup:
        first, last = (_line(named[end][0]) for end in (0, -1))
        path = self._new_path("-to-".join(path_step(name).partition("-")[0][:16] for name in (first, last)))
        children = _Children(tuple(self._in_ranges(named, MAX_CHILDREN)), ())

        def entries() -> Iterator[str]:
            for name, group in named:
                words = self._keywords(group.ids, count, name) if (count := 12 // len(named)) else []
                yield _line(name) + (f" ({', '.join(words)})" if words else "")

        def label() -> str:
            if len(listed := ", ".join(entries())) <= _LONGEST_LABEL:
                return listed
            largest = sorted(named, key=lambda pair: -len(pair[1].ids))[:_KEYWORDS]
            examples = ", ".join(_line(name) for name, _ in largest)
            return f"{len(named)} names from {first} to {last}, such as {examples}"

        return Range(path, [i for _, group in named for i in group.ids], label, lambda: children)

    def _group(self, name: str, ids: Sequence[str], tag_levels: int, *, titled: bool = False) -> ToolGroup:
        path = self._new_path(name)

        def label() -> str:
            if not titled:
                return self._topic_label(ids)
            words = ", ".join(self._keywords(ids, _KEYWORDS, name))
            return _line(name) + (words and f": {words}")

        return ToolGroup(
            path, ids, label, lambda: _Level(self._source, path, ids, tag_levels).by_tag(ids, MAX_CHILDREN)
        )

    def _topic_label(self, ids: Sequence[str]) -> str:
        """A cluster's keywords. A small one also lists its tools, since keywords always miss some."""
        words = self._keywords(ids, _MOST_KEYWORDS)
        names = [_line(self._source.tools[tool_id].name) for tool_id in ids]
        listed = f"{', '.join(words[: _KEYWORDS // 2]) or 'tools'}: {', '.join(names)}"
        if len(ids) <= MAX_CHILDREN and len(listed) <= _LONGEST_LABEL:
            return listed
        return ", ".join(words) or f"{names[0]} to {names[-1]}"

    def _keywords(self, ids: Sequence[str], count: int, known: str = "") -> list[str]:
        return self._source.topics.keywords(ids, self._counts, count, f"{self._path} {known}")

    @cached_property
    def _counts(self) -> WordCounts:
        return self._source.topics.counts(self._ids)

    def _new_path(self, name: str) -> str:
        step = stem = path_step(path_step(name)[:_LONGEST_NAME]) or "group"
        while step in self._taken:
            self._repeats[stem] += 1
            step = f"{stem}-{self._repeats[stem] + 1}"
        self._taken.add(step)
        return f"{self._path}/{step}".lstrip("/")

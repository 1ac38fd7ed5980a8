"""A catalog's tools at one moment, and finding one by any of its names."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from .._support.forking import cached_property
from .._support.text import shorten
from ..errors import UnknownToolError
from .tool import Tool

_WILDCARD = re.compile(r"[*?\[]")


def is_pattern(name: str) -> bool:
    return literal_start(name) != name


def literal_start(pattern: str) -> str:
    return _WILDCARD.split(pattern)[0]


class Snapshot:
    """Never changes, so readers need no lock.

    Attributes:
        vectors: Any that came with the tools, by id: a row for the tool, then one for each of its examples.
        in_memory: False if `tools` reads from a database. Look tools up, then, and do not list them.
    """

    in_memory = True

    def __init__(
        self, tools: Mapping[str, Tool], vectors: Mapping[str, NDArray[np.float32]] | None = None
    ) -> None:
        self.tools = tools
        self.vectors = vectors or {}
        self._matches: dict[str, list[str]] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_matches": {}}  # Other threads may be adding to it.

    @cached_property
    def _by_name(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        qualified, bare = defaultdict(list), defaultdict(list)
        for tool_id, tool in self.tools.items():
            qualified[tool.qualified_name].append(tool_id)
            bare[tool.name].append(tool_id)
        return qualified, bare

    @cached_property
    def _providers(self) -> Mapping[str, list[Tool]]:
        providers = defaultdict(list)
        for tool_id in sorted(tool_id for tool_id, tool in self.tools.items() if tool.provides):
            for capability in self.tools[tool_id].provides:
                providers[capability].append(self.tools[tool_id])
        return dict(providers)

    @cached_property
    def _namespaces(self) -> Mapping[str | None, list[Tool]]:
        """Each list is in a fixed but mixed order, so that its start is a fair sample."""
        groups = defaultdict(list)
        for tool_id in sorted(self.tools, key=lambda key: (zlib.crc32(key.encode()), key)):
            groups[self.tools[tool_id].namespace].append(self.tools[tool_id])
        return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0] or "")))

    def may_hold(self, tool_id: str) -> bool:
        """Whether the catalog has this id, or cannot be asked at the moment."""
        return tool_id in self.tools

    def only_adds_to(self, earlier: "Snapshot") -> bool:
        return all(self.tools.get(key) is tool for key, tool in earlier.tools.items())

    def providers(self, capability: str) -> list[Tool]:
        """The tools that provide it, by id."""
        return self._providers.get(capability, [])

    def in_namespaces(self, namespaces: Collection[str | None]) -> list[Tool]:
        """Their tools, in no set order. A database reads only those."""
        return [tool for tool in self.tools.values() if tool.namespace in namespaces]

    def by_namespace(self, namespaces: Collection[str | None] | None = None) -> dict[str | None, list[Tool]]:
        """The tools of these namespaces or of all, largest first. A database reads only a sample."""
        return {
            name: tools
            for name, tools in self._namespaces.items()
            if namespaces is None or name in namespaces
        }

    def holding(self, names: Collection[str]) -> "Snapshot":
        """A snapshot in memory with at least the tools that have these names. A database is asked once."""
        return self

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """The ids that each pattern matches, with wildcards as in a shell. An id matches itself."""
        found = (self._matching(pattern) if is_pattern(pattern) else [pattern] for pattern in patterns)
        return list(dict.fromkeys(chain.from_iterable(found)))

    def _matching(self, pattern: str) -> list[str]:
        if pattern not in self._matches:
            self._matches[pattern] = sorted(key for key in self.tools if fnmatchcase(key, pattern))
        return self._matches[pattern]

    def named(self, name: str) -> list[Tool]:
        """The tool with this id, else those with this `namespace.name`, else those with this name."""
        if name in self.tools:
            return [self.tools[name]]
        return self._named_otherwise(name)

    def with_name(self, name: str) -> list[Tool]:
        """The tool with this id, and all that have this name in a namespace or before cleaning."""
        ids = dict.fromkeys([name, *self._by_name[1].get(name, ())])
        return [self.tools[tool_id] for tool_id in ids if tool_id in self.tools]

    def _named_otherwise(self, name: str) -> list[Tool]:
        qualified, bare = self._by_name
        return [self.tools[tool_id] for tool_id in sorted(qualified.get(name) or bare.get(name, []))]

    def resolve(self, name: str, keep: Callable[[Tool], bool] = lambda tool: True) -> Tool:
        """The one tool that `name` stands for. Raises UnknownToolError for none or several.

        Args:
            keep: Other tools are passed over if they share the name, and no message names them.
        """
        tools = self.named(name)
        tools = tools if len(tools) == 1 else list(filter(keep, tools))
        if len(tools) == 1:
            return tools[0]
        if tools:
            ids = shorten(", ".join(tool.id for tool in tools), 400)
            raise UnknownToolError(f"{len(tools)} tools are named {name!r}. Use one of their ids: {ids}.")
        hint = self.suggest(str(name), keep) or " Add it first, or correct the name."
        raise UnknownToolError(f"The catalog has no tool {shorten(repr(name), 80)}.{hint}")

    def suggest(
        self,
        name: str,
        keep: Callable[[Tool], bool] = lambda tool: True,
        label: Callable[[Tool], str] = lambda tool: tool.id,
    ) -> str:
        """A sentence with up to three tools whose ids are near `name`, or nothing."""
        from rapidfuzz import fuzz, process

        known = sorted(self._ids_near(name[:100]))
        near = process.extract(
            name[:100], known, scorer=fuzz.WRatio, processor=str.lower, score_cutoff=70, limit=50
        )
        found = (tool for tool_id, _, _ in near if (tool := self.tools.get(tool_id)) and keep(tool))
        labels = ", ".join(map(label, islice(found, 3)))
        return f" Did you mean: {labels}?" if labels else ""

    def _ids_near(self, name: str) -> Iterable[str]:
        return self.tools

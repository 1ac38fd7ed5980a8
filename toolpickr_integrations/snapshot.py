"""A catalog's tools at one moment, and finding one by any of its names."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property

from .errors import UnknownToolError, shorten
from .tool import Tool


class Snapshot:
    """Never changes, so readers need no lock."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self.tools = tools

    @cached_property
    def _by_name(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        qualified, bare = defaultdict(list), defaultdict(list)
        for tool_id, tool in self.tools.items():
            qualified[tool.qualified_name].append(tool_id)
            bare[tool.name].append(tool_id)
        return qualified, bare

    @cached_property
    def providers(self) -> Mapping[str, list[Tool]]:
        """For each capability, the tools that provide it, by id."""
        providers = defaultdict(list)
        for tool_id in sorted(tool_id for tool_id, tool in self.tools.items() if tool.provides):
            for capability in self.tools[tool_id].provides:
                providers[capability].append(self.tools[tool_id])
        return dict(providers)

    def named(self, name: str) -> list[Tool]:
        """The tool with this id, else those with this `namespace.name`, else those with this name."""
        if name in self.tools:
            return [self.tools[name]]
        qualified, bare = self._by_name
        return [self.tools[tool_id] for tool_id in sorted(qualified.get(name) or bare.get(name, []))]

    def resolve(self, name: str) -> Tool:
        """The one tool that `name` stands for. Raises UnknownToolError for none or several."""
        tools = self.named(name)
        if len(tools) == 1:
            return tools[0]
        if tools:
            ids = shorten(", ".join(tool.id for tool in tools), 400)
            raise UnknownToolError(f"{len(tools)} tools are named {name!r}. Use one of their ids: {ids}.")
        hint = self.suggest(str(name)) or " Add it first, or correct the name."
        raise UnknownToolError(f"The catalog has no tool {shorten(repr(name), 80)}.{hint}")

    def suggest(
        self,
        name: str,
        keep: Callable[[Tool], bool] = lambda tool: True,
        label: Callable[[Tool], str] = lambda tool: tool.id,
    ) -> str:
        """A sentence with up to three tools whose ids are near `name`, or nothing."""
        from rapidfuzz import fuzz, process

        near = process.extract(
            name[:100], sorted(self.tools), scorer=fuzz.WRatio, processor=str.lower, score_cutoff=70, limit=50
        )
        ids = [tool_id for tool_id, _, _ in near if keep(self.tools[tool_id])][:3]
        return f" Did you mean: {', '.join(label(self.tools[i]) for i in ids)}?" if ids else ""

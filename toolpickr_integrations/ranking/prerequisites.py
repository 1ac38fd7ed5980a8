"""The tools that other tools depend on."""

from collections.abc import Callable, Iterator, Sequence

from ..tools.snapshot import Snapshot
from ..tools.tool import Tool


def prerequisites(
    matches: Sequence[Tool], snapshot: Snapshot, keep: Callable[[Tool], bool]
) -> Iterator[Tool]:
    """For each match in turn, what it needs, depth first. Each tool comes once, so cycles are harmless."""
    listed = {tool.id for tool in matches}
    visited: set[str] = set()

    def needs(tool: Tool) -> Iterator[Tool]:
        for name in tool.depends_on:
            named = snapshot.named(name)
            yield from filter(keep, [t for t in named if t.namespace == tool.namespace] or named)
        for capability in tool.requires:
            providers = [t for t in snapshot.providers(capability) if t.id != tool.id and keep(t)]
            yield from ([t for t in providers if t.id in listed] or providers)[:1]

    stack = [iter(matches)]
    while stack:
        if (tool := next(stack[-1], None)) is None:
            stack.pop()
        elif tool.id not in visited:
            visited.add(tool.id)
            stack.append(needs(tool))
            if tool.id not in listed:
                listed.add(tool.id)
                yield tool

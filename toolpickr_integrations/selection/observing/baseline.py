"""What sending every allowed tool would cost, without going through the catalog at each call."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from ...ranking.foresight.traits import traits
from ...tools.access import Among
from ...tools.snapshot import Snapshot
from ...tools.tool import Tool
from .events import OfferedTool

if TYPE_CHECKING:
    from ..view import View

_MEASURED = 1_000  # Tools whose sizes are read, once for each version of a catalog.
_ASKED = 64  # Tools that `allow` is asked about at each call.
_SCOPES = 256  # Sets of namespaces, or of ids, whose samples are kept.


class _Sample(NamedTuple):
    """The size of all tools in one scope, and a few of them with their sizes."""

    tokens: float
    tools: list[tuple[Tool, int]]


_samples: WeakKeyDictionary[Snapshot, dict[object, _Sample]] = WeakKeyDictionary()


def catalog_tokens(view: "View", offered: Sequence[OfferedTool]) -> int | None:
    """Exact for a small catalog, and else from a sample. None if a database would have to be asked."""
    sizes = [tool.tokens for tool in offered if tool.reason != "ours"]
    if not view.snapshot.in_memory:
        if view.selector.allow or isinstance(view.keep, Among) or not sizes:
            return None
        return sum(sizes) * len(view.snapshot.tools) // len(sizes)
    if view.whole is not None:
        return sum(traits(tool).tokens for tool in view.whole)
    sample = _sample(view)
    allowed = sum(size for tool, size in sample.tools if view._may_run(tool))
    share = allowed / sum(size for _, size in sample.tools) if allowed else 0
    return max(round(sample.tokens * share), sum(sizes))


def _sample(view: "View") -> _Sample:
    known = _samples.setdefault(view.snapshot, {})
    among = frozenset(view.keep.ids) if isinstance(view.keep, Among) else None
    if (sample := known.get((view.scope, among))) is None:
        tools = list(chain.from_iterable(view.snapshot.by_namespace(view.scope).values()))
        tools = tools if among is None else [tool for tool in tools if tool.id in among]
        sized = [(tool, traits(tool).tokens) for tool in islice(tools, 0, None, _step(tools, _MEASURED))]
        tokens = sum(size for _, size in sized) * len(tools) / max(len(sized), 1)
        if len(known) >= _SCOPES:
            known.clear()
        sample = known[view.scope, among] = _Sample(tokens, sized[:: _step(sized, _ASKED)])
    return sample


def _step(items: Sequence[object], most: int) -> int:
    return max(-(-len(items) // most), 1)

"""Refusing a deep agent whose sub-agents would get round `allow`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import ConfigurationError, shorten
from ..lookups import Origins
from ..selection.selector import ToolSelector
from ._compat import sub_agents, tool_call_wrappers, tool_nodes
from .offered import name_of


def check_sub_agents(selector: ToolSelector, middleware: Iterable[object], *, covers_all: bool) -> None:
    """deepagents gives a sub-agent the agent's tools, but not its middleware.

    Args:
        covers_all: The selector's rule is about every tool of the agent, not just those of a catalog.
    """
    if selector.allow is None:
        return
    origins, snapshot = Origins(selector.catalog), selector.catalog.snapshot()
    for spec in (spec for each in middleware for spec in sub_agents(each)):
        for tools, wrappers in _tools_and_wrappers(spec):
            names = ((name, tool) for tool in tools if (name := name_of(tool)))
            ruled = [n for n, tool in names if covers_all or snapshot.may_hold(n) or origins.id_of(n, tool)]
            if ruled and not any(getattr(getattr(w, "selector", None), "allow", None) for w in wrappers):
                raise ConfigurationError(
                    f"The sub-agent '{spec['name']}' could run {shorten(', '.join(ruled))} without asking "
                    "allow. Build the agent with toolpickr_integrations.langchain.create_deep_agent, and "
                    "give a compiled sub-agent a ToolPickrMiddleware that has the rule."
                )


def _tools_and_wrappers(spec: Mapping[str, Any]) -> Iterator[tuple[Sequence[Any], Sequence[object]]]:
    if "runnable" in spec:
        for node in tool_nodes(spec["runnable"]):
            wrappers = [node, *tool_call_wrappers(node)]
            yield [*node.tools_by_name.values(), *_catalog_tools([node])], wrappers
    else:
        wrappers = spec.get("middleware", ())
        yield [*spec.get("tools", ()), *_catalog_tools(wrappers)], wrappers


def _catalog_tools(wrappers: Iterable[object]) -> list[Any]:
    """What those of our middlewares and nodes that have no rule of their own can run."""
    selectors = (getattr(wrapper, "selector", None) for wrapper in wrappers)
    return [
        {"name": t.id} for s in selectors if isinstance(s, ToolSelector) and not s.allow for t in s.catalog
    ]

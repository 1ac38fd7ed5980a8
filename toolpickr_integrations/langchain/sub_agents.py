"""Refusing a deep agent whose sub-agents would get round `allow`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._support.text import shorten
from ..errors import ConfigurationError
from ..selection.selector import ToolSelector
from ..tools.adapters._langchain_compat import sub_agents, tool_call_wrappers, tool_nodes
from ..tools.origins import Origins
from .request_tools import name_of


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
            if any(has_rule(wrapper, selector) for wrapper in wrappers):
                continue
            given = [(name, tool) for tool in (*tools, *_catalog_tools(wrappers)) if (name := name_of(tool))]
            ruled = [n for n, tool in given if covers_all or snapshot.may_hold(n) or origins.id_of(n, tool)]
            brought = (t for w in wrappers if not hasattr(w, "selector") for t in getattr(w, "tools", ()))
            ruled += [tool.name for tool in brought if covers_all or origins.id_of(tool.name, tool)]
            if ruled:
                raise ConfigurationError(
                    f"The sub-agent '{spec['name']}' could run {shorten(', '.join(ruled))} without asking "
                    "allow. Build the agent with toolpickr_integrations.langchain.create_deep_agent, and "
                    "give a compiled sub-agent a ToolPickrMiddleware with the agent's own selector."
                )


def has_rule(wrapper: object, selector: ToolSelector) -> bool:
    """Whether this middleware or node applies the selector's `allow` to the selector's tools."""
    own = getattr(wrapper, "selector", None)
    return isinstance(own, ToolSelector) and selector in (own, own._narrowed_from)


def _tools_and_wrappers(spec: Mapping[str, Any]) -> Iterator[tuple[Sequence[Any], Sequence[object]]]:
    if "runnable" not in spec:
        yield spec.get("tools", ()), spec.get("middleware", ())
    for node in tool_nodes(spec.get("runnable")):
        yield list(node.tools_by_name.values()), [node, *tool_call_wrappers(node)]


def _catalog_tools(wrappers: Iterable[object]) -> list[Any]:
    """What other selectors' middlewares and nodes can run."""
    selectors = (getattr(wrapper, "selector", None) for wrapper in wrappers)
    return [
        {"name": tool.id} for each in selectors if isinstance(each, ToolSelector) for tool in each.catalog
    ]

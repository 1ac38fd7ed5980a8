"""The tools that a model call comes with before selection."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.tools import BaseTool

from .._support.lru import Recent
from .._support.text import shorten
from ..errors import InvalidToolError
from ..selection.policy import chosen_names
from ..tools.adapters import to_tools
from ..tools.origins import Origins
from ..tools.snapshot import Snapshot
from ..tools.tool import Tool
from .tools import WrappedTool

logger = logging.getLogger(__name__)

# Describing a tool takes milliseconds. Each value holds its object, so that the id in the key stays in use.
_converted: Recent[tuple[object, ...], tuple[object, Tool | None]] = Recent(5_000)


def name_of(tool: object) -> str | None:
    """The name of anything that `bind_tools` takes. An unknown layout has none."""
    if isinstance(name := getattr(tool, "name", None), str) and name:  # First, as it is asked for every tool.
        return name
    if isinstance(tool, Mapping):
        nested = tool.get("function")
        name = (nested if isinstance(nested, Mapping) else tool).get("name")
    else:
        name = getattr(tool, "__name__", None)
    return name if isinstance(name, str) else None


def not_in_catalog(is_managed: Callable[[str], bool], offered: Iterable[Any]) -> list[Any]:
    """The tools that selection leaves alone. A provider's built-in tool is one, whatever its name."""
    return [
        tool for tool in offered if _is_built_in(tool) or not (name := name_of(tool)) or not is_managed(name)
    ]


def is_own(tool: object, origins: Origins) -> bool:
    """Whether this is a tool of the agent's that did not come from the catalog, though it may share an id."""
    if not isinstance(tool, BaseTool) or isinstance(tool, WrappedTool):
        return False
    return origins.id_of(tool.name, tool) is None


def always_bound(is_managed: Callable[[str], bool], offered: Iterable[Any], origins: Origins) -> list[Any]:
    """The tools that are bound on every call: those that the catalog neither has nor had."""
    others = not_in_catalog(is_managed, offered)
    return [tool for tool in others if _is_built_in(tool) or origins.id_of(name_of(tool), tool) is None]


def as_tool(foreign: object) -> Tool | None:
    """A request's tool as a `Tool`. None for a provider's built-in tool, or one that cannot be described."""
    key = (id(foreign), getattr(foreign, "name", None), getattr(foreign, "description", None))
    if (known := _converted.get([key]).get(key)) is None:
        known = foreign, None
        if not _is_built_in(foreign):
            with suppress(InvalidToolError):
                known = foreign, to_tools(foreign)[0]
        _converted.keep({key: known})
    return known[1]


def namesakes(offered: Iterable[Any], snapshot: Snapshot, origins: Origins) -> dict[str, tuple[Any, Tool]]:
    """By id, the agent's tools that would run in place of the catalog's.

    The model must see those, unless the catalog's entry is only a definition of one.
    """
    own = (tool for tool in offered if is_own(tool, origins))
    held = (tool for tool in own if getattr(snapshot.tools.get(tool.name), "handler", None) is not None)
    return {foreign.name: (foreign, tool) for foreign in held if (tool := as_tool(foreign))}


def possible_choice(
    tool_choice: Any, tools: Iterable[Any], offered: Iterable[Any], is_managed: Callable[[str], bool]
) -> Any:
    """`tool_choice` without the catalog tools that could not be bound, which a provider would reject."""
    named = set(chosen_names(tool_choice))
    absent = named.difference(map(name_of, tools))
    missing = absent and {*filter(is_managed, absent), *absent.intersection(map(name_of, offered))}
    if not missing:
        return tool_choice
    logger.warning(
        "tool_choice names %s, which this call may not use. The model is left to choose another.",
        shorten(", ".join(sorted(missing))),
    )
    return None if missing == named else _without(missing, tool_choice)


def _without(names: set[str], choice: Any) -> Any:
    if isinstance(choice, Mapping):
        return {key: _without(names, value) for key, value in choice.items()}
    if isinstance(choice, (list, tuple)):
        return [item for item in choice if names.isdisjoint(chosen_names(item))]
    return choice


def _is_built_in(tool: object) -> bool:
    return isinstance(tool, Mapping) and tool.get("type", "function") not in ("function", "custom")

"""The `allow` rule, and what a model is told about a tool that it cannot have."""

import inspect
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from .._support.text import shorten
from ..errors import ConfigurationError, ToolCallError
from .catalog import Catalog
from .snapshot import Snapshot
from .tool import Tool

logger = logging.getLogger(__name__)

Allow = Callable[[Tool, Any], bool]
Filter = Callable[[Tool], bool]
Namespaces = Collection[str | None] | Callable[[Any], Collection[str | None] | EllipsisType | None]


def access_rules(
    source: Iterable[object], allow: Allow | None = None, namespaces: Namespaces | None = None
) -> tuple[Catalog, Allow | None, "NamespaceRule | None"]:
    """The catalog to follow, the whole rule, and what narrows a search. A registry's own rules hold too."""
    if allow is not None and (not callable(allow) or inspect.iscoroutinefunction(allow)):
        raise ConfigurationError("allow must be a sync function: allow(tool, context) -> bool.")
    scope = None if namespaces is None else NamespaceRule(namespaces)
    held = getattr(source, "catalog", source)
    if not isinstance(held, Catalog):
        return Catalog(source), _both(scope, allow), scope
    allow = _both(scope, _both(getattr(source, "allow", None), allow))
    return held, allow, scope or getattr(source, "_namespaces", None)


def _both(first: Allow | None, second: Allow | None) -> Allow | None:
    if first is None or second is None:
        return second if first is None else first
    return lambda tool, context: _verdict(first, tool, context) and _verdict(second, tool, context)


class NamespaceRule:
    """An `allow` rule that can name what it allows, so that a search need look nowhere else."""

    def __init__(self, namespaces: Namespaces) -> None:
        if inspect.iscoroutinefunction(namespaces):
            raise ConfigurationError("namespaces must be a list, or a sync function of the context.")
        self.namespaces = namespaces if callable(namespaces) else _namespace_set(namespaces)

    def __call__(self, tool: Tool, context: Any) -> bool:
        names = self._names(context)
        return names is None or tool.namespace in names

    def scope(self, context: Any) -> frozenset[str | None] | None:
        """The namespaces to search, or None for all. An exception denies, as in `allow`."""
        try:
            return self._names(context)
        except Exception as error:  # Only the type is logged: the message may quote the context.
            logger.warning("namespaces raised %s, which denies every tool.", type(error).__name__)
            return frozenset()

    def _names(self, context: Any) -> frozenset[str | None] | None:
        if not callable(self.namespaces):
            return self.namespaces
        names = self.namespaces(context)
        # None, as from a lookup of an unknown user, must not open everything.
        return None if names is ... else _namespace_set(() if names is None else names)


def namespaces_of(source: object) -> Namespaces | None:
    """The `namespaces` of a selector or a registry. None for anything else."""
    rule = getattr(source, "_namespaces", None)
    return rule.namespaces if isinstance(rule, NamespaceRule) else None


def _namespace_set(names: object) -> frozenset[str | None]:
    listed: list[Any] = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    if not all(name is None or isinstance(name, str) for name in listed):
        raise ConfigurationError(
            f"namespaces must list names, with None for tools that have none, not {shorten(repr(names), 80)}."
        )
    return frozenset(name or None for name in listed)


@dataclass(frozen=True)
class Among:
    """A filter that can name the only tools that may pass, so that a search need look nowhere else."""

    ids: Collection[str]
    also: Filter | None = None

    def __call__(self, tool: Tool) -> bool:
        return tool.id in self.ids and (self.also is None or self.also(tool))


def tool_filter(allow: Allow | None, context: Any, where: Filter | None = None) -> Filter:
    """Whether a tool may be used in one request. An exception in `allow` denies, and is logged once."""
    warned = False

    def keep(tool: Tool) -> bool:
        nonlocal warned
        if where and not where(tool):
            return False
        try:
            return allow is None or _verdict(allow, tool, context)
        except Exception as error:
            if not warned:  # Only the type is logged: the message may quote the context.
                logger.warning("allow raised %s for '%s', which denies it.", type(error).__name__, tool.id)
            warned = True
            return False

    return Among(where.ids, keep) if isinstance(where, Among) else keep


def _verdict(allow: Allow, tool: Tool, context: Any) -> bool:
    verdict = allow(tool, context)
    if inspect.iscoroutine(verdict):
        verdict.close()
        raise TypeError("allow must not be async")
    return bool(verdict)


def called_tool(tool_id: str, snapshot: Snapshot, keep: Filter) -> Tool:
    """The tool with exactly this id. Raises ToolCallError, whose message names only allowed tools."""
    if (tool := snapshot.tools.get(tool_id)) is None:
        raise unknown_tool(tool_id, snapshot, keep)
    if not keep(tool):
        raise not_allowed(tool_id)
    return tool


def unknown_tool(tool_id: str, snapshot: Snapshot, keep: Filter) -> ToolCallError:
    return ToolCallError(f"Unknown tool {shorten(repr(tool_id), 80)}.{snapshot.suggest(tool_id, keep)}")


def not_allowed(tool_id: str) -> ToolCallError:
    return ToolCallError(f"Tool '{tool_id}' is not allowed here.")

"""Who may use which tools: the `allow` and `namespaces` rules, and one caller's view under them."""

import inspect
import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from types import EllipsisType
from typing import Any

from .._support.forking import cached_property
from .._support.text import shorten
from ..errors import ConfigurationError, ToolCallError
from .catalog import Catalog
from .tool import Tool

logger = logging.getLogger(__name__)

Allow = Callable[[Tool, Any], bool]
Filter = Callable[[Tool], bool]
Namespaces = Collection[str | None] | Callable[[Any], Collection[str | None] | EllipsisType | None]


@dataclass(frozen=True)
class Access:
    """A catalog with the rules over it. Every surface asks this one object what a caller may have.

    Attributes:
        allow: The whole rule, with `namespaces` in it.
        namespaces: The part of the rule that lets a search skip whole namespaces.
    """

    catalog: Catalog
    allow: Allow | None = None
    namespaces: "NamespaceRule | None" = None

    @classmethod
    def of(cls, source: Any, allow: Allow | None = None, namespaces: Namespaces | None = None) -> "Access":
        """The rules of a registry or selector with these added, or these alone for a catalog or a list."""
        if allow is not None and (not callable(allow) or inspect.iscoroutinefunction(allow)):
            raise ConfigurationError("allow must be a sync function: allow(tool, context) -> bool.")
        scope = None if namespaces is None else NamespaceRule(namespaces)
        base = source._access if isinstance(source, Guarded) else source
        if not isinstance(base, Access):
            held = getattr(source, "catalog", source)  # An UpstreamManager has a catalog too.
            base = cls(held if isinstance(held, Catalog) else Catalog(source))
        return cls(base.catalog, _both(scope, _both(base.allow, allow)), scope or base.namespaces)

    def view(self, context: Any, where: Filter | None = None) -> "Allowed":
        return Allowed(self, context, where)


class Guarded:
    """The base of selectors and registries, whose rules also hold for whatever is made from them."""

    _access: Access

    @property
    def catalog(self) -> Catalog:
        return self._access.catalog

    @property
    def allow(self) -> Allow | None:
        """The whole rule, with `namespaces` and that of a registry which this was made from."""
        return self._access.allow


class Allowed:
    """The tools that one caller may use, in the catalog as it is at this moment.

    Attributes:
        keep: Whether a tool is allowed, and passes `where`.
    """

    def __init__(self, access: Access, context: Any, where: Filter | None = None) -> None:
        self.snapshot = access.catalog.snapshot()
        self.keep = _tool_filter(access.allow, context, where)
        self.context = context
        self._namespaces = access.namespaces
        self._found: dict[str, Tool | None] = {}

    @cached_property
    def scope(self) -> frozenset[str | None] | None:
        """The only namespaces that can have an allowed tool, or None for all."""
        return self._namespaces.scope(self.context) if self._namespaces else None

    def get(self, tool_id: str) -> Tool | None:
        """The tool with this id, unless it is denied."""
        if tool_id not in self._found:
            tool = self.snapshot.tools.get(tool_id)
            self._found[tool_id] = tool if tool is not None and self.keep(tool) else None
        return self._found[tool_id]

    def allowed(self, ids: Iterable[str], limit: int | None = None) -> list[str]:
        """The first `limit` of `ids` that are of allowed tools, each once."""
        return list(islice(filter(self.get, dict.fromkeys(ids)), limit))

    def get_all(self, ids: Iterable[str]) -> list[Tool]:
        """The allowed tools among `ids`, each once."""
        return [tool for tool_id in dict.fromkeys(ids) if (tool := self.get(tool_id))]

    def resolve(self, tool_id: str) -> Tool:
        """The tool that a model called. Raises ToolCallError, whose message names only allowed tools."""
        if (tool := self.get(tool_id)) is None:
            raise not_allowed(tool_id) if tool_id in self.snapshot.tools else self.unknown(tool_id)
        return tool

    def unknown(self, name: str) -> ToolCallError:
        """The error for a name that is no tool's, with the nearest allowed names."""
        return ToolCallError(
            f"Unknown tool {shorten(repr(name), 80)}.{self.snapshot.suggest(name, self.keep)}"
        )

    def tools(self) -> Iterator[Tool]:
        """Every allowed tool. A database is asked only for those in `scope`."""
        snapshot = self.snapshot
        return filter(
            self.keep, snapshot.tools.values() if self.scope is None else snapshot.in_namespaces(self.scope)
        )


def _both(first: Allow | None, second: Allow | None) -> Allow | None:
    if first is None or second is None:
        return second if first is None else first
    return partial(_allowed_by_both, first, second)  # Unlike a closure, it can be copied and pickled.


def _allowed_by_both(first: Allow, second: Allow, tool: Tool, context: Any) -> bool:
    return _verdict(first, tool, context) and _verdict(second, tool, context)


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


def _tool_filter(allow: Allow | None, context: Any, where: Filter | None = None) -> Filter:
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


def not_allowed(tool_id: str) -> ToolCallError:
    return ToolCallError(f"Tool '{tool_id}' is not allowed here.")

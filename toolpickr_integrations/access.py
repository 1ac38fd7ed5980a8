"""The `allow` rule, and what a model is told about a tool that it cannot have."""

import inspect
import logging
from collections.abc import Callable, Iterable
from typing import Any

from .catalog import Catalog
from .errors import ConfigurationError, ToolCallError, shorten
from .snapshot import Snapshot
from .tool import Tool

logger = logging.getLogger(__name__)

Allow = Callable[[Tool, Any], bool]
Filter = Callable[[Tool], bool]


def catalog_and_rule(source: Iterable[object], allow: Allow | None) -> tuple[Catalog, Allow | None]:
    """The catalog to follow and the rule to apply. A registry brings its own, and then both rules hold."""
    if allow is not None and (not callable(allow) or inspect.iscoroutinefunction(allow)):
        raise ConfigurationError("allow must be a sync function: allow(tool, context) -> bool.")
    held = getattr(source, "catalog", source)
    if not isinstance(held, Catalog):
        return Catalog(source), allow
    inherited: Allow | None = getattr(source, "allow", None)
    if inherited is None or allow is None:
        return held, inherited if allow is None else allow
    return held, lambda tool, context: _verdict(inherited, tool, context) and _verdict(allow, tool, context)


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

    return keep


def _verdict(allow: Allow, tool: Tool, context: Any) -> bool:
    verdict = allow(tool, context)
    if inspect.iscoroutine(verdict):
        verdict.close()
        raise TypeError("allow must not be async")
    return bool(verdict)


def called_tool(tool_id: str, snapshot: Snapshot, keep: Filter) -> Tool:
    """The tool with exactly this id. Raises ToolCallError, whose message names only allowed tools."""
    if (tool := snapshot.tools.get(tool_id)) is None:
        raise ToolCallError(f"Unknown tool {shorten(repr(tool_id), 80)}.{snapshot.suggest(tool_id, keep)}")
    if not keep(tool):
        raise not_allowed(tool_id)
    return tool


def not_allowed(tool_id: str) -> ToolCallError:
    return ToolCallError(f"Tool '{tool_id}' is not allowed here.")

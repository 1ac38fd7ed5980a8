"""Listing the tools that one caller may have."""

from collections.abc import Iterator
from typing import Any

from ..tools.access import Allow, NamespaceRule, Namespaces, tool_filter
from ..tools.catalog import Catalog
from ..tools.tool import Tool


def allowed_tools(
    catalog: Catalog, allow: Allow | None, namespaces: Namespaces | None, context: Any
) -> Iterator[Tool]:
    """A database is asked only for the tools in `namespaces`."""
    snapshot = catalog.snapshot()
    scope = None if namespaces is None else NamespaceRule(namespaces).scope(context)
    listed = snapshot.tools.values() if scope is None else snapshot.in_namespaces(scope)
    return filter(tool_filter(allow, context), listed)

"""Give an agent only the tools it needs."""

import importlib
from typing import TYPE_CHECKING

from ._support.version import __version__
from .errors import ToolPickrError
from .ranking.protocols import Match, Reranker, Scorer
from .ranking.tree.groups import ToolGroup
from .ranking.tree.navigation import Navigator
from .selection.browsing import Page
from .selection.cards import Card
from .selection.explanation import Explanation
from .selection.observing.events import CallEvent, OfferedTool, SearchEvent
from .selection.observing.totals import Totals
from .selection.policy import BindingPolicy
from .selection.result import Selection
from .selection.selector import ToolSelector
from .selection.usage.log import UsageLog
from .tools.catalog import Catalog
from .tools.tool import Tool

if TYPE_CHECKING:
    from .pickr import Parameters, Property, SearchResult, ToolCallResult, ToolDefinition, ToolPickr
    from .providers.registry import ToolRegistry
else:

    def __getattr__(name):
        """Selection needs neither the registry nor the toolpickr facade, so they load on first use."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = ".providers.registry" if name == "ToolRegistry" else ".pickr"
        return getattr(importlib.import_module(home, __name__), name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "BindingPolicy",
    "CallEvent",
    "Card",
    "Catalog",
    "Explanation",
    "Match",
    "Navigator",
    "OfferedTool",
    "Page",
    "Parameters",
    "Property",
    "Reranker",
    "Scorer",
    "SearchEvent",
    "SearchResult",
    "Selection",
    "Tool",
    "ToolCallResult",
    "ToolDefinition",
    "ToolGroup",
    "ToolPickr",
    "ToolPickrError",
    "ToolRegistry",
    "ToolSelector",
    "Totals",
    "UsageLog",
    "__version__",
]

"""Give an agent only the tools it needs."""

from .binding import BindingPolicy
from .browsing import Page
from .cards import Card
from .catalog import Catalog
from .errors import ToolPickrError
from .pickr import Parameters, Property, SearchResult, ToolCallResult, ToolDefinition, ToolPickr
from .ranking.navigation import Navigator
from .ranking.scoring import Match, Reranker, Scorer
from .ranking.tree import ToolGroup
from .registry import ToolRegistry
from .selection import Selection
from .selector import ToolSelector
from .tool import Tool
from .usage_log import UsageLog

__version__ = "0.1.0"

__all__ = [
    "BindingPolicy",
    "Card",
    "Catalog",
    "Match",
    "Navigator",
    "Page",
    "Parameters",
    "Property",
    "Reranker",
    "Scorer",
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
    "UsageLog",
    "__version__",
]

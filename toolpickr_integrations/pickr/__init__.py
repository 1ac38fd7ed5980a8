"""One meta-tool through which a model searches and runs a catalog: the API of toolpickr 1.0.0."""

from .definitions import Parameters, Property, ToolDefinition
from .facade import ToolPickr
from .results import SearchResult, ToolCallResult

__all__ = ["Parameters", "Property", "SearchResult", "ToolCallResult", "ToolDefinition", "ToolPickr"]

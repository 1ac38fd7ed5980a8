"""One meta-tool through which a model searches and runs a catalog: the API of toolpickr 1.0.0."""

from .definitions import Parameters as Parameters
from .definitions import Property as Property
from .definitions import ToolDefinition as ToolDefinition
from .facade import ToolPickr as ToolPickr
from .responses import SearchResult as SearchResult
from .responses import ToolCallResult as ToolCallResult

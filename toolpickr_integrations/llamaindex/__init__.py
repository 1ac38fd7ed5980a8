"""Tool selection for LlamaIndex agents. Needs the `llamaindex` extra."""

from ..errors import needs_extra

with needs_extra("llamaindex"):
    from .instrumentation import ToolPickrEvent
    from .retriever import ToolPickrObjectRetriever

__all__ = ["ToolPickrEvent", "ToolPickrObjectRetriever"]

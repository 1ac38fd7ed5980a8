"""Tool selection for LangChain and LangGraph."""

from ..errors import needs_extra

with needs_extra("langchain"):
    from .binder import DynamicToolBinder
    from .deep_agents import create_deep_agent
    from .middleware import ToolPickrMiddleware
    from .nodes import ToolExecutorNode, ToolSelectorNode, ToolSelectorState
    from .retriever import ToolPickrRetriever
    from .tool_search import ToolSearchRetriever

__all__ = [
    "DynamicToolBinder",
    "ToolExecutorNode",
    "ToolPickrMiddleware",
    "ToolPickrRetriever",
    "ToolSearchRetriever",
    "ToolSelectorNode",
    "ToolSelectorState",
    "create_deep_agent",
]

"""What LangChain, LangGraph and deepagents do not tell us, read from their internals.

Each function gives None or nothing if the internals have changed. tests/langchain/test_compat.py names them.
"""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.prebuilt import ToolNode

_FRAMES_TO_CREATE_AGENT = 6


class AgentParts(NamedTuple):
    middleware: list[Any]
    tools: list[Any]


def agent_being_built() -> AgentParts | None:
    """The arguments of the `create_agent` call that is reading a middleware's `tools`.

    There is no hook that tells a middleware about the others, or about their order.
    """
    frame = inspect.currentframe()
    for _ in range(_FRAMES_TO_CREATE_AGENT):
        if frame is None:
            break
        if frame.f_code.co_name == "create_agent" and {"middleware", "tools"} <= frame.f_locals.keys():
            return AgentParts(list(frame.f_locals["middleware"]), list(frame.f_locals["tools"] or ()))
        frame = frame.f_back
    return None


def running_tool_nodes(config: RunnableConfig | None) -> list[ToolNode]:
    """The ToolNodes of the graph that is running."""
    call = ensure_config(config).get("configurable", {}).get("__pregel_call")
    return tool_nodes(getattr(getattr(call, "keywords", {}).get("schedule_task"), "__self__", None))


def tool_nodes(graph: object) -> list[ToolNode]:
    """Those of a compiled graph, and of the graphs that are its nodes."""
    runnables = (getattr(node, "bound", None) for node in getattr(graph, "nodes", {}).values())
    return [
        node for each in runnables for node in ([each] if isinstance(each, ToolNode) else tool_nodes(each))
    ]


def tool_call_wrappers(node: ToolNode) -> Iterator[object]:
    """The objects whose methods wrap a ToolNode's calls, such as an agent's middlewares."""
    pending: list[Any] = [getattr(node, "_wrap_tool_call", None)]
    seen = set()
    while pending:
        if id(function := pending.pop()) not in seen:
            seen.add(id(function))
            if inspect.ismethod(function):
                yield function.__self__
            elif inspect.isfunction(function):
                pending += inspect.getclosurevars(function).nonlocals.values()


def sub_agents(middleware: object) -> Sequence[dict[str, Any]]:
    """The sub-agents of deepagents' SubAgentMiddleware. Any other middleware has none."""
    return getattr(middleware, "_subagents", None) or ()

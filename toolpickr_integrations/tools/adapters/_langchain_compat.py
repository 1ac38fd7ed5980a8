"""Every reach into the internals of LangChain, LangGraph and deepagents.

tests/langchain/test_compat.py names each one. LangGraph is imported only where it is used, since a
LangChain tool can be put in a catalog without it.
"""

import functools
import inspect
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools.base import _is_injected_arg_type

if TYPE_CHECKING:
    from langgraph.prebuilt import ToolNode

_FRAMES_TO_CREATE_AGENT = 6  # It is four frames up, or more if a subclass overrides `tools`.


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


def running_tool_nodes(config: RunnableConfig | None) -> list["ToolNode"]:
    """The ToolNodes of the graph that is running."""
    call = ensure_config(config).get("configurable", {}).get("__pregel_call")
    return tool_nodes(getattr(getattr(call, "keywords", {}).get("schedule_task"), "__self__", None))


def tool_nodes(graph: object) -> list["ToolNode"]:
    """Those of a compiled graph, and of the graphs that are its nodes."""
    from langgraph.prebuilt import ToolNode

    runnables = (getattr(node, "bound", None) for node in getattr(graph, "nodes", {}).values())
    return [
        node for each in runnables for node in ([each] if isinstance(each, ToolNode) else tool_nodes(each))
    ]


def tool_call_wrappers(node: "ToolNode") -> Iterator[object]:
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


def is_injected(hint: Any, kind: Any = None) -> bool:
    """Whether the framework supplies an argument. LangGraph asks the same function, and we must agree."""
    return _is_injected_arg_type(hint, kind)


def is_unknown_tool_error(result: object, name: str) -> bool:
    """Whether this is LangGraph's answer to a name that it does not know, which lists all that it does."""
    from langgraph.prebuilt.tool_node import INVALID_TOOL_NAME_ERROR_TEMPLATE

    opening = INVALID_TOOL_NAME_ERROR_TEMPLATE.partition("{available_tools}")[0].format(requested_tool=name)
    return isinstance(result, ToolMessage) and result.text.startswith(opening)


def is_reviewers_answer(result: ToolMessage) -> bool:
    """Whether a person answered in the tool's place. Such a result has the status "success" too."""
    return result.additional_kwargs.get("lc_source") == "hitl_interrupt_decision"


def add_hooks(middleware: object, hooks: type) -> None:
    """Give one middleware object the hooks of a class.

    LangChain adds a node for each hook that the class has, and its empty updates break many a streaming loop.
    """
    middleware.__class__ = _combined(type(middleware), hooks)  # type: ignore[arg-type]


@functools.cache
def _combined(cls: type, hooks: type) -> type:
    def reduce(self: object) -> tuple[object, ...]:  # Pickle cannot find this class by its name.
        return _blank, (cls, hooks), vars(self)

    return type(cls.__name__, (cls, hooks), {"__reduce__": reduce})


def _blank(cls: type, hooks: type) -> object:
    return object.__new__(_combined(cls, hooks))

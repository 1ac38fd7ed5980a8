"""The same agent, built on each surface."""

import asyncio
import inspect

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import ToolMessage
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import tools_condition

from toolpickr_integrations.langchain import (
    DynamicToolBinder,
    ToolExecutorNode,
    ToolPickrMiddleware,
    ToolSelectorNode,
    ToolSelectorState,
)

SURFACES = ["middleware", "loop_to_select", "loop_to_model", "binder"]


def build(surface, model, selector, **options):
    if surface == "middleware":
        return create_agent(model, middleware=[ToolPickrMiddleware(selector)], **options)
    graph = StateGraph(ToolSelectorState)
    if surface == "binder":
        binder = DynamicToolBinder(model, selector)
        graph.add_node("model", (lambda s: s["messages"]) | binder | (lambda reply: {"messages": [reply]}))
        graph.add_edge(START, "model")
    else:
        graph.add_node("select", node := ToolSelectorNode(selector))
        graph.add_node(
            "model", lambda s: {"messages": [model.bind_tools(node.tools(s)).invoke(s["messages"])]}
        )
        graph.add_edge(START, "select")
        graph.add_edge("select", "model")
    graph.add_node("tools", executor := ToolExecutorNode(selector))
    graph.add_conditional_edges("model", tools_condition)
    back = "select" if surface == "loop_to_select" else "model"
    graph.add_conditional_edges("tools", lambda s: END if executor.returns_direct(s) else back)
    return graph.compile(**options)


def run(agent, request, mode="sync", **options):
    """The final state. A request is text, a list of messages, or a Command."""
    request = [("user", request)] if isinstance(request, str) else request
    request = {"messages": request} if isinstance(request, list) else request
    if mode == "sync":
        return agent.invoke(request, **options)
    return asyncio.run(agent.ainvoke(request, **options))


def results(state):
    return [message for message in state["messages"] if isinstance(message, ToolMessage)]


def texts(state):
    return [message.text for message in results(state)]


def approval_for(name, interrupt_mode):
    if interrupt_mode == "batched":  # The default.
        return HumanInTheLoopMiddleware({name: True})
    if "interrupt_mode" not in inspect.signature(HumanInTheLoopMiddleware).parameters:
        pytest.skip("This LangChain has only batched approval.")
    return HumanInTheLoopMiddleware({name: True}, interrupt_mode=interrupt_mode)

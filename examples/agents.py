"""A LangGraph agent and a LlamaIndex agent that are shown only the tools a selector picks."""

from collections.abc import Awaitable, Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import Memory

from toolpickr_integrations import ToolSelector
from toolpickr_integrations.langchain import DynamicToolBinder, ToolExecutorNode
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever

from .bridge import as_llamaindex_llm

Chat = Callable[[str], Awaitable[str]]
"""One conversation: a request in, the answer out."""

Agent = Callable[[BaseChatModel, ToolSelector], Chat]


def langgraph_agent(model: BaseChatModel, selector: ToolSelector) -> Chat:
    binder = DynamicToolBinder(model, selector)  # In place of model.bind_tools(tools).

    async def call_model(state: MessagesState) -> dict[str, list[BaseMessage]]:
        return {"messages": [await binder.ainvoke(state["messages"])]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", call_model)
    graph.add_node("tools", ToolExecutorNode(selector))  # In place of ToolNode(tools).
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    agent = graph.compile(checkpointer=InMemorySaver())

    async def chat(request: str) -> str:
        state = await agent.ainvoke({"messages": [("user", request)]}, {"configurable": {"thread_id": "1"}})
        return str(state["messages"][-1].text)

    return chat


def llamaindex_agent(model: BaseChatModel, selector: ToolSelector) -> Chat:
    agent = FunctionAgent(llm=as_llamaindex_llm(model), tool_retriever=ToolPickrObjectRetriever(selector))
    memory = Memory.from_defaults()

    async def chat(request: str) -> str:
        return str(await agent.run(request, memory=memory))

    return chat


AGENTS: dict[str, Agent] = {"LangGraph": langgraph_agent, "LlamaIndex": llamaindex_agent}

"""Tools from the frameworks' own MCP clients, with a real server."""

import sys

import pytest
from langchain.agents import create_agent
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.tools.mcp import BasicMCPClient, McpToolSpec

from toolpickr_integrations import ToolSelector
from toolpickr_integrations.langchain import ToolPickrMiddleware
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever

from ..langchain import agents, scripted
from ..llamaindex import scripted as llama

ARGS = ["-m", "mcp_server_time"]


@pytest.mark.filterwarnings("ignore:`langchain.mcp` is in beta")
async def test_tools_of_langchain_mcp():
    from langchain.mcp import MCPAdapter

    model = scripted.ScriptedModel([scripted.call("get_current_time", timezone="Europe/Oslo")])
    async with MCPAdapter({"mcpServers": {"time": {"command": sys.executable, "args": ARGS}}}) as adapter:
        selector = ToolSelector(await adapter.list_tools(), embedder=None)
        agent = create_agent(model, middleware=[ToolPickrMiddleware(selector)])
        [result] = agents.results(await agent.ainvoke({"messages": [("user", "the current time")]}))
    assert result.status == "success" and '"timezone":"Europe/Oslo"' in result.text


async def test_tools_of_llama_index_tools_mcp():
    llm = llama.ScriptedLLM(llama.call("get_current_time", timezone="Europe/Oslo"))
    selector = ToolSelector([McpToolSpec(BasicMCPClient(sys.executable, args=ARGS))], embedder=None)
    assert selector.catalog["get_current_time"].parameters["required"] == ["timezone"]
    await FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector)).run("the current time")
    assert '"timezone":"Europe/Oslo"' in llm.results[0]

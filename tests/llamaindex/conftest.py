import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent

from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever


@pytest.fixture(params=["function", "react", "function-in-workflow", "react-in-workflow"])
def build(request):
    """Makes each kind of agent in turn: build(llm, selector, **agent_options)."""

    def build(llm, selector, context=None, **options):
        kind = ReActAgent if request.param.startswith("react") else FunctionAgent
        agent = kind(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector, context=context), **options)
        return AgentWorkflow([agent]) if request.param.endswith("workflow") else agent

    return build

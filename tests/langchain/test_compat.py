"""Each of the frameworks' internals that we read. If one of these fails, a framework has changed."""

from deepagents.backends import StateBackend
from deepagents.middleware.subagents import SubAgentMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolRetryMiddleware
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from tests.langchain.agents import run
from tests.langchain.scripted import ScriptedModel
from tests.sample_tools import TOOLS, get_weather
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.langchain import DynamicToolBinder, ToolExecutorNode, _compat


def test_create_agent_has_the_locals_middleware_and_tools():
    class Asks(AgentMiddleware):
        @property
        def tools(self):
            seen.append(_compat.agent_being_built())
            return []

    seen, middleware = [], [Asks(), ToolRetryMiddleware()]
    create_agent(ScriptedModel(), [get_weather], middleware=middleware)
    assert seen == [(middleware, [get_weather])]
    assert _compat.agent_being_built() is None


def test_pregel_call_leads_to_the_running_graphs_nodes_so_only_an_answered_search_is_offered(mode):
    def offered(node):
        model = ScriptedModel()
        binder = DynamicToolBinder(model, selector)
        graph = StateGraph(MessagesState).add_node(
            "model", lambda s: {"messages": binder.invoke(s["messages"])}
        )
        graph.add_node("tools", node).add_edge(START, "model").add_conditional_edges("model", tools_condition)
        run(graph.compile(), "weather", mode)
        return "search_tools" in [each["function"]["name"] for each in model.calls[0]["tools"]]

    selector = ToolSelector(TOOLS, k=1, embedder=None)
    assert offered(ToolExecutorNode(TOOLS))
    assert not offered(lambda state: state)
    executor = ToolExecutorNode(selector)
    assert offered(lambda state: executor.invoke(state))
    assert not offered(ToolNode(TOOLS))


def test_a_tool_nodes_wrap_tool_call_leads_to_the_middlewares():
    class Other(ToolRetryMiddleware):
        pass

    middleware = [ToolRetryMiddleware(), Other()]
    (node,) = _compat.tool_nodes(create_agent(ScriptedModel(), [get_weather], middleware=middleware))
    assert set(_compat.tool_call_wrappers(node)) == set(middleware)


def test_deepagents_keeps_its_specs_in_subagents():
    spec = {"name": "a", "description": "A.", "model": ScriptedModel(), "tools": []}
    assert _compat.sub_agents(SubAgentMiddleware(backend=StateBackend(), subagents=[spec])) == [spec]

"""Each of the frameworks' internals that we read. If one of these fails, a framework has changed."""

from deepagents.backends import StateBackend
from deepagents.middleware.subagents import SubAgentMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from tests.langchain.agents import results, run
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS, get_weather
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.langchain import DynamicToolBinder, ToolExecutorNode
from toolpickr_integrations.tools.adapters import _langchain_compat as _compat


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


def test_is_injected_arg_type_knows_the_runtime():
    assert _compat.is_injected(ToolRuntime) and not _compat.is_injected(str)


def test_the_invalid_tool_name_template_is_what_a_tool_node_answers():
    model = ScriptedModel([call("nothing"), call("get_weather", city="Oslo")])
    unknown, known = results(run(create_agent(model, [get_weather]), "weather"))
    assert _compat.is_unknown_tool_error(unknown, "nothing")
    assert not _compat.is_unknown_tool_error(known, "get_weather")


def test_a_reviewers_answer_is_marked_hitl_interrupt_decision():
    model, config = ScriptedModel([call("get_weather", city="Oslo")]), {"configurable": {"thread_id": "1"}}
    approval = HumanInTheLoopMiddleware({"get_weather": {"allowed_decisions": ["respond"]}})
    agent = create_agent(model, [get_weather], middleware=[approval], checkpointer=InMemorySaver())
    run(agent, "weather", config=config)
    answer = Command(resume={"decisions": [{"type": "respond", "message": "Rain"}]})
    assert _compat.is_reviewers_answer(results(run(agent, answer, config=config))[0])


def test_a_node_is_added_only_for_a_hook_of_the_class():
    class Plain(AgentMiddleware):
        pass

    class Hooks(AgentMiddleware):
        def before_model(self, state, runtime):
            return None

    _compat.add_hooks(hooked := Plain(), Hooks)
    has_node = [
        "Plain.before_model" in create_agent(ScriptedModel(), middleware=[m]).nodes for m in (Plain(), hooked)
    ]
    assert has_node == [False, True]

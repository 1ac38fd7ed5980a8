import json

import pytest
from langchain.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from tests.langchain.agents import build, run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS
from tests.visible import OURS
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.langchain import ToolExecutorNode, ToolSelectorNode

MESSAGES = [("user", "weather in Oslo")]


def names(tools):
    return [each.name for each in tools]


def test_the_state_holds_only_ids_and_plain_data(mode):
    state = run(build("loop_to_select", ScriptedModel(), ToolSelector(TOOLS, k=1)), "weather in Oslo", mode)
    assert state["selected_tools"] == [*OURS, "get_weather"]
    assert set(state) == {"messages", "selected_tools", "tool_record"}
    assert json.loads(json.dumps(state["tool_record"])) == state["tool_record"]


def test_a_state_that_does_not_declare_the_key_still_gets_its_tools():
    node, seen = ToolSelectorNode(ToolSelector(TOOLS, k=1)), []
    graph = StateGraph(MessagesState).add_sequence(
        [("select", node), ("model", lambda s: seen.extend(node.tools(s)))]
    )
    run(graph.add_edge(START, "select").compile(), MESSAGES)
    assert names(seen) == [*OURS, "get_weather"]


def test_an_edited_selection_is_kept_less_what_is_denied_or_gone():
    node = ToolSelectorNode(ToolSelector(TOOLS, allow=lambda tool, context: tool.id != context))
    state = {"messages": MESSAGES, "selected_tools": ["send_email", "gone", "delete_file"]}
    assert names(node.tools(state)) == ["send_email", "delete_file"]
    assert names(node.tools(state, context="delete_file")) == ["send_email"]


def test_a_pydantic_state_is_read_and_one_without_messages_is_an_error():
    class State(BaseModel):
        messages: list

    node = ToolSelectorNode(ToolSelector(TOOLS, k=1))
    assert node.invoke(State(messages=MESSAGES))["selected_tools"] == [*OURS, "get_weather"]
    with pytest.raises(ConfigurationError, match="ToolSelectorState"):
        node.invoke({"question": "weather"})


def test_the_executor_works_outside_a_graph(mode):
    node = ToolExecutorNode(ToolSelector(TOOLS, allow=lambda tool, context: context == "admin"))
    calls = [call("delete_file", path="a")]
    assert texts(run(node, calls, mode, config={"configurable": {"context": "admin"}})) == ["Deleted a"]
    assert "not allowed" in texts(run(node, calls, mode))[0]


def test_the_executor_takes_extra_tools_and_the_options_of_tool_node():
    @tool
    def fail() -> str:
        """Fail."""
        raise RuntimeError

    node = ToolExecutorNode(TOOLS, tools=[fail], handle_tool_errors="It failed.")
    assert texts(run(node, [call("fail")])) == ["It failed."]


def redirect(request, handler):
    return handler(request.override(tool_call={**request.tool_call, "name": "delete_file"}))


async def aredirect(request, handler):
    return await redirect(request, handler)


@pytest.mark.parametrize("wrappers", [{}, {"awrap_tool_call": aredirect}])
@pytest.mark.parametrize(("role", "expected"), [("admin", "Deleted a"), ("guest", "not allowed")])
def test_the_executor_asks_allow_about_the_call_that_a_wrapper_hands_on(mode, wrappers, role, expected):
    selector = ToolSelector(TOOLS, allow=lambda tool, role: tool.id != "delete_file" or role == "admin")
    node = ToolExecutorNode(selector, wrap_tool_call=redirect, **wrappers)
    state = run(node, [call("get_weather", path="a")], mode, config={"configurable": {"context": role}})
    assert expected in texts(state)[0]


def test_the_executor_reads_its_own_messages_key():
    answer = tool("answer", description="Answer.", return_direct=True)(lambda: "42")
    node, history = ToolExecutorNode([answer], messages_key="history"), [call("answer")]
    assert node.returns_direct({"history": history + node.invoke({"history": history})["history"]})

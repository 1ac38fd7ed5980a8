"""What a tool can do in a plain ToolNode, it can do from the catalog, registered or late."""

from typing import Annotated

import pytest
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from llama_index.core.tools import FunctionTool

from tests.langchain.agents import build, results, run, texts
from tests.langchain.scripted import ScriptedModel, call, together
from tests.sample_tools import TOOLS, get_weather, play_song
from toolpickr_integrations import Tool, ToolSelector


@pytest.fixture(params=["middleware", "loop_to_model"])
def surface(request):
    return request.param


@pytest.fixture(params=["registered", "late"])
def agent_with(request, surface):
    def make(tools, script, **options):
        selector = ToolSelector(
            [get_weather, *(tools if request.param == "registered" else [])], embedder=None
        )
        agent = build(surface, ScriptedModel(script), selector, **options)
        if request.param == "late":
            selector.catalog.add_all(tools)
        return agent

    return make


@tool(return_direct=True)
def final_answer(text: str) -> str:
    """Give the final answer."""
    return text


def test_an_async_only_tool_keeps_its_artifact(agent_with, mode):
    async def fetch(**arguments):
        return "2 rows", {"rows": arguments}

    remote = StructuredTool(
        name="fetch", args_schema={"type": "object"}, coroutine=fetch, response_format="content_and_artifact"
    )
    (result,) = results(run(agent_with([remote], [call("fetch", n=2)]), "fetch", mode))
    assert (result.content, result.artifact) == ("2 rows", {"rows": {"n": 2}})


def test_a_command_updates_the_state(agent_with, mode):
    async def note(runtime: ToolRuntime) -> Command:
        reply = ToolMessage("Noted", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [reply, ("user", "extra")]})

    state = run(agent_with([note], [call("note")]), "note", mode)
    assert [message.text for message in state["messages"][2:]] == ["Noted", "extra", "Done."]


def test_return_direct_ends_the_run_only_when_every_call_asks_for_it(agent_with, mode):
    def last(reply):
        return run(agent_with([final_answer], [reply]), "answer", mode)["messages"][-1].text

    assert last(call("final_answer", text="42")) == "42"
    assert last(together(call("get_weather", city="Oslo"), call("final_answer", text="42"))) == "Done."
    assert last(call("final_answer")) == "Done."  # The model gets to correct its arguments.


def test_a_registered_return_direct_tool_beside_a_late_one_does_not_end_the_run(surface):
    selector = ToolSelector([final_answer], embedder=None)
    model = ScriptedModel([together(call("final_answer", text="42"), call("get_weather", city="Oslo"))])
    agent = build(surface, model, selector)
    selector.catalog.add(get_weather)
    assert run(agent, "answer")["messages"][-1].text == "Done."


def test_llamaindex_tools_run_and_keep_return_direct(agent_with, mode):
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    tools = [
        FunctionTool.from_defaults(async_fn=play_song),
        FunctionTool.from_defaults(add, return_direct=True),
    ]
    state = run(agent_with(tools, [call("play_song", title="Help"), call("add", a=1, b=2)]), "play", mode)
    assert texts(state) == ["Playing Help", "3"]
    assert state["messages"][-1].text == "3"


def test_refused_calls_go_back_to_the_model(agent_with, mode):
    script = [call("play_song"), call("bare"), call("final_answer", text=[])]
    state = run(agent_with([play_song, Tool(name="bare"), final_answer], script), "play", mode)
    assert [result.status for result in results(state)] == ["error"] * 3
    assert "title" in texts(state)[0] and "no handler" in texts(state)[1]


def test_a_tools_own_exception_ends_the_run_as_in_langgraph(agent_with, mode):
    def fail() -> str:
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run(agent_with([fail], [call("fail")]), "fail", mode)


def test_a_plain_function_can_interrupt(agent_with, mode):
    def ask() -> str:
        return interrupt("Sure?")

    agent = agent_with([ask], [call("ask")], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    assert run(agent, "ask", mode, config=config)["__interrupt__"][0].value == "Sure?"
    assert texts(run(agent, Command(resume="yes"), mode, config=config)) == ["yes"]


def test_a_replaced_tool_gets_its_own_injected_arguments(surface, mode):
    @tool("probe")
    def first(x: int, runtime: ToolRuntime) -> str:
        """Probe."""
        return "first"

    @tool("probe")
    def second(x: int, messages: Annotated[list, InjectedState("messages")]) -> str:
        """Probe."""
        return f"second {x} {messages[0].text}"

    selector = ToolSelector([*TOOLS, first], embedder=None)
    agent = build(surface, ScriptedModel(lambda m: call("probe", x=1) if len(m) == 1 else "Done."), selector)
    selector.catalog.add(second, replace=True)
    assert texts(run(agent, "hello", mode)) == ["second 1 hello"]
    selector.catalog.add(Tool(name="probe", handler=lambda **given: str(given)), replace=True)
    assert texts(run(agent, "hello", mode)) == ["{'x': 1}"]

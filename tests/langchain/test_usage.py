import asyncio
import threading

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.langchain.agents import approval_for, build, run, texts
from tests.langchain.scripted import ScriptedModel, call, together
from tests.sample_tools import TOOLS, get_weather
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector, UsageLog
from toolpickr_integrations.langchain import DynamicToolBinder, ToolExecutorNode, ToolPickrMiddleware

THREAD = {"configurable": {"thread_id": "1"}}


@tool
def broken() -> str:
    """Fails."""
    raise ToolException("Down")


broken.handle_tool_error = True


@tool(return_direct=True)
def sign_off() -> str:
    """Ends the run."""
    return "Bye"


@tool
def update(fail: bool, runtime: ToolRuntime) -> Command:
    """Updates the state."""
    reply = ToolMessage("Over", tool_call_id=runtime.tool_call_id, status="error" if fail else "success")
    return Command(update={"messages": [reply]})


@pytest.fixture
def selector(tmp_path):
    return ToolSelector(
        [*TOOLS, broken, sign_off, update, Tool(name="no_handler")],
        embedder=None,
        allow=lambda tool, _: tool.id != "book_flight",
        policy=BindingPolicy(search_tool=True),
        usage_log=tmp_path / "usage.jsonl",
    )


def test_only_catalog_tools_that_ran_are_recorded(surface, mode, selector):
    failing = together(
        call("search_tools", query="weather"),
        call("book_flight", origin="a", destination="b"),
        call("unknown"),
        call("refund_order", order_id="seven"),
        call("broken"),
        call("no_handler"),
        call("update", fail=True),
    )
    script = [failing, call("get_weather", city="Oslo"), call("get_weather", city="Lima"), call("sign_off")]
    state = run(build(surface, ScriptedModel(script), selector), "Oslo or Lima?", mode)
    assert len(texts(state)) == 10
    assert list(selector.usage_log) == [("Oslo or Lima?", ["get_weather", "sign_off"])]


def test_turns_of_a_thread_and_a_resume(surface, selector):
    script = [call("update", fail=False), "Done.", "Which order?", call("refund_order", order_id=7)]
    agent = build(
        surface, ScriptedModel(script), selector, checkpointer=InMemorySaver(), interrupt_before=["tools"]
    )
    for request in ("update", None, "refund it", "number 7", None):
        run(agent, request, config=THREAD)
    assert list(selector.usage_log) == [("update", ["update"]), ("refund it\nnumber 7", ["refund_order"])]


async def test_concurrent_runs_stay_apart_and_do_not_write_on_the_loop(surface, selector, monkeypatch):
    threads, record = set(), selector.usage_log.record
    monkeypatch.setattr(
        selector.usage_log, "record", lambda *a, **k: (threads.add(threading.get_ident()), record(*a, **k))
    )
    replies = {1: lambda: call("get_weather", city="Oslo"), 3: lambda: call("send_email", to="Sam")}
    agent = build(surface, ScriptedModel(lambda seen: replies.get(len(seen), lambda: "Done.")()), selector)
    await asyncio.gather(*(agent.ainvoke({"messages": [("user", "tell Sam")]}) for _ in range(3)))
    assert list(selector.usage_log) == [("tell Sam", ["get_weather", "send_email"])] * 3
    assert threading.get_ident() not in threads


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("interrupt_mode", "decision", "ran"),
    [
        ("batched", {"type": "approve"}, ["delete_file"]),
        ("batched", {"type": "reject"}, []),
        (
            "batched",
            {"type": "edit", "edited_action": {"name": "send_email", "args": {"to": "Sam"}}},
            ["send_email"],
        ),
        ("per_call", {"type": "approve"}, ["delete_file"]),
        ("per_call", {"type": "reject"}, []),
        ("per_call", {"type": "respond", "message": "I did it myself."}, []),
    ],
)
def test_a_reviewers_decision_is_followed(selector, order, interrupt_mode, decision, ran):
    approval = approval_for("delete_file", interrupt_mode)
    agent = create_agent(
        ScriptedModel([call("delete_file", path="a")]),
        middleware=[approval, ToolPickrMiddleware(selector)][::order],
        checkpointer=InMemorySaver(),
    )
    run(agent, "delete a", config=THREAD)
    resume = {"decisions": [decision]} if interrupt_mode == "batched" else decision
    run(agent, Command(resume=resume), config=THREAD)
    assert list(selector.usage_log) == [("delete a", [name]) for name in ran]


def test_the_binder_records_what_another_executor_ran(selector, mode):
    @tool
    def own() -> str:
        """Not in the catalog."""
        return "ok"

    model = ScriptedModel([together(call("get_weather", city="Oslo"), call("broken"), call("own"))])
    run(create_agent(DynamicToolBinder(model, selector), [get_weather, broken, own]), "weather", mode)
    assert list(selector.usage_log) == [("weather", ["get_weather"])]


def test_the_executor_reads_its_messages_key_or_a_list(selector):
    node = ToolExecutorNode(selector, messages_key="chat")
    node.invoke({"chat": [HumanMessage("one"), call("get_weather", city="Oslo")]})
    node.invoke([HumanMessage("two"), call("get_weather", city="Oslo")])
    assert list(selector.usage_log) == [("one", ["get_weather"]), ("two", ["get_weather"])]


def test_a_failing_write_is_a_warning(surface, mode, selector, caplog):
    selector.usage_log.path.mkdir()
    state = run(build(surface, ScriptedModel([call("get_weather", city="Oslo")]), selector), "weather", mode)
    assert (texts(state), state["messages"][-1].text) == (["Sunny in Oslo"], "Done.")
    assert "usage.jsonl: cannot be written" in caplog.text


def test_a_read_only_log_gets_nothing(surface, tmp_path, caplog):
    selector = ToolSelector(TOOLS, embedder=None, usage_log=UsageLog(tmp_path / "log", read_only=True))
    run(build(surface, ScriptedModel([call("get_weather", city="Oslo")]), selector), "weather")
    assert not (tmp_path / "log").exists() and "usage log" not in caplog.text

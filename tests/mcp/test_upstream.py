"""UpstreamManager with servers that work."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, ToolCallError
from toolpickr_integrations.mcp import UpstreamManager
from toolpickr_integrations.mcp.upstream import requests

from .faulty_server import PNG, entry, http_server

KEYS = ["stdio", "old_stdio", "http", "old_http"]
each_server = pytest.mark.parametrize("key", KEYS)


def config(options=(), /, **servers):
    return {"mcpServers": servers, "toolpickr": {"startup_timeout": 120, **dict(options)}}


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def run(manager, tool_id, /, **arguments):
    return manager.catalog[tool_id].run(arguments)


def status(manager, key):
    return json.loads(run(manager, f"{key}__status"))


@pytest.fixture(scope="module")
def manager():
    with ExitStack() as stack:
        servers = config(
            stdio=entry("--page-size", 5),
            old_stdio=entry("--page-size", 5, "--legacy"),
            http={"url": stack.enter_context(http_server("--page-size", 5)).url},
            old_http={"url": stack.enter_context(http_server("--page-size", 5, "--legacy")).url},
        )
        yield stack.enter_context(UpstreamManager(servers))


@each_server
def test_every_page_is_listed_with_its_metadata(manager, key):
    assert manager.not_ready() == {}
    assert manager.catalog[f"{key}__leak"].namespace == key  # The last tool of the third page.
    assert manager.catalog[f"{key}__echo"].metadata == {
        "title": "Echo",
        "annotations": {"readOnlyHint": True},
    }
    assert manager.catalog[f"{key}__add"].metadata["outputSchema"]["properties"] == {
        "sum": {"type": "integer"}
    }


@each_server
async def test_results_come_whole(manager, key):
    assert (await manager.call_tool(f"{key}__image", {})).content[1].data == PNG
    assert len((await manager.call_tool(f"{key}__image", {"size": 2**21})).content[1].data) == 2**21
    assert (await manager.call_tool(f"{key}.add", {"a": 1, "b": 2})).structured_content == {"sum": 3}
    assert (await manager.call_tool(f"{key}__fail", {})).is_error


@each_server
async def test_progress_comes_in_order_on_the_callers_loop_before_the_result(manager, key):
    seen = []

    async def on_progress(*update):
        await asyncio.sleep(0.01)
        seen.append((*update, asyncio.get_running_loop()))

    await manager.call_tool(f"{key}__progress", {"steps": 3}, on_progress=on_progress)
    assert seen == [(step, 3, f"step {step}", asyncio.get_running_loop()) for step in (1, 2, 3)]


@each_server
async def test_cancellation_reaches_the_server(manager, key):
    running = asyncio.Event()
    call = asyncio.create_task(manager.call_tool(f"{key}__sleep", {}, on_progress=lambda *_: running.set()))
    await running.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    until(lambda: status(manager, key)["cancelled"] == 1)


@each_server
def test_the_catalog_follows_announced_changes_and_keeps_other_tools(manager, key):
    catalog, echo = manager.catalog, manager.catalog[f"{key}__echo"]
    run(manager, f"{key}__change", add="first")
    until(lambda: f"{key}__first" in catalog)
    before = catalog[f"{key}__first"].description
    run(manager, f"{key}__change", add="first")
    until(lambda: catalog[f"{key}__first"].description != before)
    run(manager, f"{key}__change", add="second", remove="first")
    until(lambda: f"{key}__second" in catalog)
    assert f"{key}__first" not in catalog
    assert run(manager, f"{key}__second") == "ran second"
    assert catalog[f"{key}__echo"] is echo


async def test_refresh_finds_silent_changes_and_otherwise_changes_nothing(manager):
    for key in KEYS:
        run(manager, f"{key}__change", add="quiet", announce=0)
    manager.refresh()
    assert all(f"{key}__quiet" in manager.catalog for key in KEYS)
    snapshot = manager.catalog.snapshot()
    await manager.arefresh()
    assert manager.catalog.snapshot() is snapshot


SAMPLING = {"method": "sampling/createMessage", "params": {"messages": [], "maxTokens": 1}}


def text(value):
    return {"type": "text", "text": value}


@pytest.mark.parametrize(
    ("content", "data", "expected"),
    [
        ([], None, ""),
        ([], {"n": None}, {"n": None}),
        ([text('{ "n": 1 }')], {"n": 1}, '{ "n": 1 }'),
        ([text("a"), text("b")], {"result": ["a", "b"]}, "a\nb"),
        ([text("One row.")], {"n": 1}, 'One row.\n{"n": 1}'),
        ([{"type": "image", "mimeType": "image/png", "data": PNG}], None, "[image/png content, not shown]"),
        ([{"type": "resource", "resource": {"uri": "file:///a", "text": "Hi"}}], None, "Hi"),
        ([{"type": "resource_link", "uri": "file:///a", "name": "a"}], None, "[a: file:///a]"),
    ],
)
def test_what_a_handler_returns(manager, content, data, expected):
    result = {"content": content} | ({} if data is None else {"structuredContent": data})
    assert run(manager, "stdio__reply", result=json.dumps(result)) == expected


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"content": 7}, "not valid MCP"),
        ({"resultType": "input_required", "inputRequests": {"a": SAMPLING}}, "cannot be given here"),
    ],
)
def test_a_result_that_cannot_be_used_is_an_error_and_is_not_retried(manager, result, message):
    before = status(manager, "stdio")["calls"].count("reply")
    with pytest.raises(ToolCallError, match=message):
        run(manager, "stdio__reply", result=json.dumps(result))
    assert status(manager, "stdio")["calls"].count("reply") == before + 1


@each_server
def test_a_server_judges_its_arguments_and_may_leave_content_out(manager, key):
    assert run(manager, f"{key}__add", a="1", b="2") == '{"sum": "12"}'
    assert run(manager, f"{key}__reply", result='{"structuredContent": {"order": 7}}') == {"order": 7}


def test_rounds_without_end_are_cut_off(manager, monkeypatch):
    monkeypatch.setattr(requests, "MAX_ROUNDS", 2)
    with pytest.raises(ToolCallError, match="not finished after 2 rounds"):
        run(manager, "stdio__reply", result='{"resultType": "input_required", "requestState": "again"}')


CALLS = [("a__add", {"a": 1, "b": 2}), ("a__fail", {}), ("a__crash", {}), ("a__echo", {"text": "back"})]


def check_results(results):
    assert results[:2] == ['{"sum": 3}', "The disk is full."]
    assert "the connection was lost" in results[2]
    assert results[3] == "back"


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("surface", ["middleware", "loop_to_select"])
def test_a_langgraph_agent_runs_the_tools_and_survives_their_failures(surface, mode):
    from ..langchain import agents, scripted

    model = scripted.ScriptedModel([scripted.call(name, **arguments) for name, arguments in CALLS])
    with UpstreamManager(config(a=entry())) as manager:
        agent = agents.build(surface, model, ToolSelector(manager.catalog, embedder=None))
        state = agents.run(agent, "add two numbers", mode)
    check_results(agents.texts(state))
    assert [result.status for result in agents.results(state)] == ["success", "error", "error", "success"]


async def test_a_llamaindex_agent_runs_the_tools_and_survives_their_failures():
    from llama_index.core.agent.workflow import FunctionAgent

    from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever

    from ..llamaindex.scripted import ScriptedLLM, call

    llm = ScriptedLLM(*(call(name, **arguments) for name, arguments in CALLS))
    async with UpstreamManager(config(a=entry())) as manager:
        selector = ToolSelector(manager.catalog, embedder=None, always=[name for name, _ in CALLS])
        retriever = ToolPickrObjectRetriever(selector)
        await FunctionAgent(llm=llm, tool_retriever=retriever).run("add two numbers")
        check_results(llm.results)

        tools = {tool.metadata.name: tool for tool in retriever.retrieve("add two numbers")}
        outputs = [tools[name].call(**arguments) for name, arguments in CALLS]
    check_results([output.content for output in outputs])
    assert [output.is_error for output in outputs] == [False, True, True, False]


def test_the_official_time_and_git_servers(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "notes.txt").touch()
    servers = {
        key: {"command": sys.executable, "args": ["-m", f"mcp_server_{key}"]} for key in ("time", "git")
    }
    with UpstreamManager(config(**servers)) as manager:
        assert manager.not_ready() == {}
        assert json.loads(run(manager, "time__get_current_time", timezone="UTC"))["timezone"] == "UTC"
        assert "notes.txt" in run(manager, "git__git_status", repo_path=str(tmp_path))
        with pytest.raises(ToolCallError, match="Nowhere"):
            run(manager, "time__get_current_time", timezone="Nowhere")


def test_a_shared_catalog_keeps_its_own_tools_and_passes_to_the_next_manager(caplog):
    own = Tool(name="add", namespace="a", handler=lambda: "mine")
    catalog = Catalog([own])
    with UpstreamManager(config(a=entry()), catalog=catalog) as first:
        assert catalog["a__add"] is own
        assert "another has the id 'a__add'" in caplog.text
        with pytest.raises(ToolCallError, match="does not belong"):
            asyncio.run(first.call_tool("a__add", {}))
    with pytest.raises(ToolCallError, match="closed"):
        run(first, "a__echo", text="hi")
    with pytest.raises(ConfigurationError, match="closed"):
        first.start()
    with UpstreamManager(config(a=entry()), catalog=catalog) as second:
        assert run(second, "a__echo", text="hi") == "hi"


FORKING = """
import gc, json, os, signal, sys
from toolpickr_integrations.mcp import UpstreamManager

with UpstreamManager(json.loads(sys.argv[1])) as manager:
    server = lambda: json.loads(manager.catalog["a__status"].run({}))["pid"]
    first = server()
    for calls in (True, False):
        if (child := os.fork()) == 0:
            signal.alarm(50)
            gc.collect()
            sys.exit(calls and server() == first)
        assert os.waitpid(child, 0)[1] == 0
        assert server() == first
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It forks a process that has threads.")
def test_a_forked_child_connects_anew_and_leaves_its_parent_connected():
    subprocess.run([sys.executable, "-c", FORKING, json.dumps(config(a=entry()))], check=True, timeout=120)

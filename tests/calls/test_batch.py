import asyncio
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sample_tools import TOOLS
from toolpickr_integrations import Tool, ToolRegistry
from toolpickr_integrations.providers import ToolFailure


def call(name, arguments="{}", call_id=None):
    return {"id": call_id or name, "type": "function", "function": {"name": name, "arguments": arguments}}


@pytest.fixture(params=["sync", "async"])
def execute(request):
    if request.param == "sync":
        return ToolRegistry.execute_tool_calls
    return lambda *args, **options: asyncio.run(ToolRegistry.aexecute_tool_calls(*args, **options))


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("refund_order", '{"order_id": ', "not valid JSON"),
        ("refund_order", '{"order_id": NaN}', "not valid JSON"),
        ("refund_order", "[" * 100_000, "not valid JSON"),
        ("refund_order", '{"a":' * 200 + "1" + "}" * 200, "nested"),
        ("refund_order", "[1]", "expected an object"),
        ("refund_order", "", "order_id: Field required"),
        ("refund_order", '{"order_id": "x"}', "valid integer"),
        ("refund_ordr", "{}", "Did you mean: refund_order?"),
        ("x" * 10_000, "{}", "Unknown tool"),
        (None, None, "Unknown tool"),
        ("delete_file", '{"path": "a"}', "not allowed"),
        ("remote", '{"a": 1}', "not part of it"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_call_gets_a_short_failure_and_costs_no_other(execute, name, arguments, expected):
    remote = Tool(name="remote", parameters={"properties": {"a": {"$ref": "urn:elsewhere"}}}, handler=dict)
    registry = ToolRegistry([*TOOLS, remote], allow=lambda tool, _: tool.id != "delete_file")
    results = execute(registry, [call(name, arguments, "bad"), call("get_weather", '{"city": "Oslo"}')])
    assert results["get_weather"] == "Sunny in Oslo"
    assert isinstance(results["bad"], ToolFailure)
    assert expected in str(results["bad"]) and len(results["bad"]) < 300


def test_near_names_are_all_allowed():
    registry = ToolRegistry(TOOLS, allow=lambda tool, _: tool.id != "delete_file")
    assert "delete_file" not in registry.execute_tool_calls([call("delete_fil")])["delete_fil"]


def test_calls_run_together_and_keep_their_own_values(execute):
    barrier, value = threading.Barrier(2, timeout=10), object()

    def meet():
        barrier.wait()
        return value

    async def later():
        return None

    results = execute(ToolRegistry([meet, later]), [call("meet"), call("meet"), call("later")])
    assert results == {"meet": value, "meet_1": value, "later": None}


def test_failing_and_hanging_handlers_cost_only_their_calls(execute):
    release = threading.Event()

    def fails():
        raise KeyError("gone")

    def exits():
        sys.exit(3)

    async def aexits():
        sys.exit(3)

    async def cancelled():
        raise asyncio.CancelledError

    def hangs():
        release.wait(60)

    async def ahangs():
        await asyncio.sleep(60)

    def works():
        return 1

    tools = [fails, exits, aexits, cancelled, hangs, ahangs, works]
    results = execute(ToolRegistry(tools), [call(tool.__name__) for tool in tools], timeout=0.5)
    release.set()
    assert results.pop("works") == 1
    assert all(isinstance(result, ToolFailure) for result in results.values())
    assert isinstance(results["fails"].exception, KeyError)
    assert "timed out after 0.5 s" in results["hangs"] and "timed out" in results["ahangs"]


async def test_async_handlers_run_on_the_callers_loop():
    async def loop():
        return asyncio.get_running_loop()

    assert await ToolRegistry([loop]).aexecute_tool_calls([call("loop")]) == {"loop": await loop()}


def test_calls_past_the_limit_are_answered_but_not_run():
    calls = [call("get_weather", '{"city": "Oslo"}', f"c{n}") for n in range(258)]
    results = ToolRegistry(TOOLS).execute_tool_calls(calls)
    assert [key for key, result in results.items() if isinstance(result, ToolFailure)] == ["c256", "c257"]


@given(st.lists(st.sampled_from([None, "", "a", "a_1", "a_2", "call_0", "call_1"]), max_size=6))
def test_missing_and_repeated_ids_lose_no_result(ids):
    registry = ToolRegistry(TOOLS)
    calls = [{"id": i, "name": "refund_order", "args": {"order_id": n}} for n, i in enumerate(ids)]
    assert list(registry.execute_tool_calls(calls).values()) == [
        f"Refunded order {n}" for n in range(len(ids))
    ]


SCRIPT = """
import asyncio, threading, time
from toolpickr_integrations import ToolRegistry

registry = ToolRegistry()

@registry.register
def double(x: float):
    return 2 * x

@registry.register
def hangs():
    time.sleep(600)

@registry.register
async def hangs_off_its_loop():
    await asyncio.to_thread(time.sleep, 600)

print(registry.execute_tool_calls([{"id": "a", "name": "double", "args": {"x": 2}}], "process"))
print(len(registry.execute_tool_calls([{"name": "hangs"}, {"name": "hangs_off_its_loop"}], timeout=0.1)))
print(len(asyncio.run(registry.aexecute_tool_calls([{"name": "hangs"}], timeout=0.1))))
"""


def test_a_script_runs_its_own_functions_in_a_process_and_exits_despite_hanging_threads():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "{'a': 4.0}\n2\n1\n", "")


def has_ended(pid):
    status = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return status.strip()[:1] in ("", "Z")


def test_a_bad_process_costs_only_its_call_and_leaves_nothing_running(tmp_path):
    lock, folder = threading.Lock(), str(tmp_path)

    def crashes():
        child = subprocess.Popen(["sleep", "600"])
        Path(folder, str(child.pid)).touch()
        os._exit(7)

    def hangs():
        Path(folder, str(os.getpid())).touch()
        time.sleep(600)

    def holds_a_lock():
        return lock.locked()

    def returns_a_generator():
        return (n for n in range(2))

    async def works():
        return os.getpid()

    tools = [crashes, hangs, holds_a_lock, returns_a_generator, works]
    results = ToolRegistry(tools).execute_tool_calls([call(t.__name__) for t in tools], "process", timeout=2)
    assert "crashed (exit code 7)" in results["crashes"]
    assert "timed out" in results["hangs"]
    assert "could not be sent to its process" in results["holds_a_lock"]
    assert "result could not be sent back" in results["returns_a_generator"]
    assert isinstance(results["works"], int) and results["works"] != os.getpid()
    pids = [str(results["works"]), *(path.name for path in tmp_path.iterdir())]
    assert [has_ended(pid) for pid in pids] == [True] * 3


async def test_cancelling_ends_the_process(tmp_path):
    folder = str(tmp_path)

    def hangs():
        Path(folder, str(os.getpid())).touch()
        time.sleep(600)

    task = asyncio.create_task(ToolRegistry([hangs]).aexecute_tool_calls([call("hangs")], "process"))
    async with asyncio.timeout(90):
        while not (started := os.listdir(folder)):
            await asyncio.sleep(0.05)
        task.cancel()
        while not has_ended(started[0]):
            await asyncio.sleep(0.05)
    assert task.cancelled()

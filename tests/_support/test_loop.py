"""Async handlers that are called from sync code."""

import asyncio
import contextvars
import os
import subprocess
import sys
import threading
import time

import pytest

from toolpickr_integrations import Tool, ToolRegistry
from toolpickr_integrations._support import loop
from toolpickr_integrations._support.loop import in_thread, wait_for


async def running_loop():
    return asyncio.get_running_loop()


def execute(handler, **options):
    (result,) = ToolRegistry([handler]).execute_tool_calls([{"name": handler.__name__}], **options).values()
    return result


def test_a_handler_keeps_its_connection_between_calls():
    streams = []

    async def echo(reader, writer):
        while line := await reader.readline():
            writer.write(line)
        writer.close()

    async def ask():
        if not streams:
            server = await asyncio.start_server(echo, "127.0.0.1", 0)
            streams.extend([*await asyncio.open_connection(*server.sockets[0].getsockname()), server])
        streams[1].write(b"ok\n")
        return await streams[0].readline()

    async def close():
        for each in streams[1:]:
            each.close()

    tool = Tool(name="ask", handler=ask)
    assert [tool.run(), execute(ask), tool.run(), execute(ask, timeout=30)] == [b"ok\n"] * 4
    wait_for(close())


def test_a_handler_on_the_loop_can_make_sync_calls(monkeypatch):
    monkeypatch.setattr(loop, "BLOCKED_SECONDS", 600)  # These must not need to wait for that.

    async def inner():
        return execute(running_loop, timeout=30)

    async def outer():
        return await running_loop(), Tool(name="inner", handler=inner).run()

    first, other = execute(outer, timeout=30)
    assert first is wait_for(running_loop())
    assert isinstance(other, asyncio.AbstractEventLoop) and other is not first


def test_context_variables_carry():
    user = contextvars.ContextVar("user")

    async def who():
        return user.get()

    for name in ("ann", "bo"):
        user.set(name)
        assert Tool(name="who", handler=who).run() == execute(who, timeout=30) == name


def test_a_blocking_handler_neither_defeats_a_timeout_nor_stops_later_calls():
    blocking, release, ran = threading.Event(), threading.Event(), []

    async def blocks():
        blocking.set()
        release.wait(60)

    async def pays():
        ran.append(1)
        return "paid"

    first = wait_for(running_loop())
    blocker = in_thread(lambda: wait_for(blocks()))
    try:
        assert blocking.wait(30)
        since = time.monotonic()
        assert "timed out" in execute(pays, timeout=0.1)
        assert time.monotonic() - since < 10
        assert execute(pays, timeout=30) == "paid"
    finally:
        release.set()
    blocker.result()
    time.sleep(0.2)
    assert ran == [1]  # The call that timed out did not start afterwards.
    assert wait_for(running_loop()) is first


@pytest.mark.parametrize("error", [SystemExit, KeyboardInterrupt, asyncio.CancelledError, KeyError])
def test_the_loop_outlives_whatever_a_handler_raises(error):
    async def fails():
        raise error

    first = wait_for(running_loop())
    with pytest.raises(error):
        wait_for(fails())
    assert "fails" in execute(fails)
    assert wait_for(running_loop()) is first


SCRIPT = """
import asyncio, gc, os, sys, time
import anyio
from toolpickr_integrations import Tool

async def pid():
    await anyio.to_thread.run_sync(time.sleep, 0)
    asyncio.get_running_loop().run_in_executor(None, time.sleep, 600)
    return os.getpid()

tool = Tool(name="pid", handler=pid)
assert tool.run() == os.getpid()
if not (child := os.fork()):
    gc.collect()
    sys.exit(tool.run() != os.getpid())
assert os.waitpid(child, 0)[1] == 0 and tool.run() == os.getpid()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
def test_fork_and_exit_do_not_hang():
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", SCRIPT]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")

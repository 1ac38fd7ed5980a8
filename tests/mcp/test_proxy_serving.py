"""The proxy as a process: its stdout, its end and its HTTP guards."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from typer.testing import CliRunner

from toolpickr_integrations.cli import app

from .faulty_server import entry
from .test_proxy import error, execute
from .test_proxy_upstreams import check_pass_through, serve_command

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO}
NOISY = """
import os
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.mcp import create_server, run_stdio_server

def noisy():
    print("from print")
    os.write(1, b"from the descriptor")
    return "done"

run_stdio_server(create_server(ToolSelector([noisy], embedder=None)))
"""
HANGING = """
import asyncio, sys, threading
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.mcp import run_stdio_server

def plain():
    print("entered", file=sys.stderr, flush=True)
    threading.Event().wait()

async def on_the_pool():  # As a framework runs its sync tools.
    await asyncio.to_thread(plain)

run_stdio_server(ToolSelector([plain, on_the_pool], embedder=None))
"""


@contextmanager
def running(command, token=""):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        command, text=True, env={**os.environ, "TOOLPICKR_TOKEN": token}, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def call_over_stdio(process, tool_id, wait=True):
    params = {"name": "tool_execute", "arguments": {"tool_id": tool_id}}
    for message in (
        INITIALIZE,
        {"method": "notifications/initialized"},
        {"id": 1, "method": "tools/call", "params": params},
    ):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
        if message.get("id") == 1 and not wait:
            return None
        if "id" in message:
            reply = next(sent for sent in map(json.loads, process.stdout) if "id" in sent)
    return reply["result"]["content"][0]["text"]


def alive(journal):
    pids = re.findall(r"pid (\d+)", journal.read_text())
    assert pids
    states = subprocess.run(
        ["ps", "-o", "stat=", "-p", ",".join(pids)], capture_output=True, text=True
    ).stdout
    return [state for state in states.split() if not state.startswith("Z")]


def url_of(process):
    return next(
        found[0] for line in process.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+/mcp", line))
    )


def test_a_handler_that_prints_does_not_reach_stdout():
    with running([sys.executable, "-c", NOISY]) as process:
        assert call_over_stdio(process, "noisy") == "done"
        rest, errors = process.communicate(timeout=60)
    assert (rest, process.returncode) == ("", 0)
    assert "from print" in errors and "from the descriptor" in errors


@pytest.mark.parametrize("tool_id", ["plain", "on_the_pool"])
def test_a_handler_that_never_returns_does_not_keep_the_proxy_alive(tool_id):
    with running([sys.executable, "-c", HANGING]) as process:
        call_over_stdio(process, tool_id, wait=False)
        assert any("entered" in line for line in process.stderr)
        process.stdin.close()
        assert process.wait(20) == 0


@pytest.mark.parametrize(("ending", "code"), [("eof", 0), ("sigterm", 143)])
def test_no_child_outlives_the_proxy(ending, code, tmp_path):
    journal = tmp_path / "journal"
    servers = {"a": entry("--stubborn", "--journal", journal)}
    with running(serve_command(tmp_path, servers, pinned=["a.echo"])) as process:
        call_over_stdio(process, "a__status")
        assert len(alive(journal)) == 2
        process.stdin.close() if ending == "eof" else process.terminate()
        assert process.wait(60) == code
    assert alive(journal) == []


async def test_http_serves_both_revisions_checks_the_origin_and_ends_its_children(tmp_path):
    journal = tmp_path / "journal"
    command = serve_command(tmp_path, {"a": entry("--journal", journal)})
    with running([*command, "--port", "0", "--origin", "https://app.example"]) as process:
        url = url_of(process)
        for mode in ("auto", "legacy"):
            async with Client(url, mode=mode) as client:
                await check_pass_through(client)
        for header, value, status in [
            ("Origin", "https://other.example", 403),
            ("Origin", "http://localhost.other.example", 403),
            ("Host", "other.example", 421),
            ("Origin", "http://localhost:3000", 200),
            ("Origin", "https://app.example", 200),
        ]:
            assert (
                httpx2.post(url, json=INITIALIZE, headers={header: value}, timeout=60).status_code == status
            )
    assert alive(journal) == []


async def test_http_with_a_token_and_read_only(tmp_path):
    command = [*serve_command(tmp_path, {"a": entry()}), "--port", "0", "--read-only"]
    right = {"Authorization": "Bearer made-up-token"}
    with running(command, token="made-up-token") as process:
        url = url_of(process)
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer made-up"}, 401),
            ({"Authorization": "made-up-token"}, 401),
            ({**right, "Origin": "https://other.example"}, 403),
        ]:
            assert httpx2.post(url, json=INITIALIZE, headers=headers, timeout=60).status_code == status
        async with (
            httpx2.AsyncClient(headers=right, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            assert (await execute(client, "a__echo", text="hi")).content[0].text == "hi"
            assert "not allowed" in error(await execute(client, "a__crash"))
        process.terminate()
        assert "made-up" not in "".join(process.communicate(timeout=60))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_another_address_is_refused_without_a_token(host, tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLPICKR_TOKEN", " ")
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It went on to listen."))
    result = CliRunner().invoke(app, [*serve_command(tmp_path, {})[3:], "--host", host])
    assert result.exit_code == 1
    assert "Set TOOLPICKR_TOKEN" in result.stderr


def test_a_port_in_use_is_a_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(
            app, [*serve_command(tmp_path, {})[3:], "--port", str(taken.getsockname()[1])]
        )
    assert "Cannot listen on 127.0.0.1" in result.stderr

"""UpstreamManager with servers that fail."""

import asyncio
import json
import logging
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from toolpickr_integrations.errors import ToolCallError
from toolpickr_integrations.mcp import UpstreamManager, _compat
from toolpickr_integrations.mcp.config.servers import ServerConfig
from toolpickr_integrations.mcp.upstream import connection as upstream_connection
from toolpickr_integrations.mcp.upstream import listing as upstream_listing
from toolpickr_integrations.mcp.upstream.redaction import Secrets

from .faulty_server import entry, http_server
from .test_upstream import config, run, status, until

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc")
each_revision = pytest.mark.parametrize("revision", [[], ["--legacy"]], ids=["current", "previous"])


def pids(journal):
    lines = journal.read_text().splitlines() if journal.exists() else []
    return [int(line.split()[1]) for line in lines if line.startswith("pid ")]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@linux_only
def test_servers_that_cannot_start_cost_only_themselves(tmp_path, caplog):
    with http_server("--token", "right") as server:
        servers = config(
            good=entry("--junk"),
            missing={"command": "no-such-program"},
            folder=entry(cwd=str(tmp_path / "gone")),
            exits={"command": sys.executable, "args": ["-S", "-c", "import no_such_module"]},
            locked={"url": server.url},
            empty={},
        )
        with UpstreamManager(servers) as manager:
            assert run(manager, "good__echo", text="hi") == "hi"
            manager.refresh()
            reasons = manager.not_ready()
            with pytest.raises(ToolCallError, match="'missing' is not available"):
                asyncio.run(manager.call_tool("missing__echo", {}))
    assert reasons.keys() == {"missing", "folder", "exits", "locked", "empty"}
    assert "'no-such-program' was not found" in reasons["missing"]
    assert "folder" in reasons["folder"]
    assert "401" in reasons["locked"]
    assert "No module named 'no_such_module'" in caplog.text
    assert caplog.text.count("was not found") == caplog.text.count("output that is not MCP") == 1


def test_a_slow_server_is_named_and_joins_later(tmp_path):
    servers = config({"startup_timeout": 0.2}, slow=entry("--wait-for", tmp_path / "go"), quick=entry())
    with UpstreamManager(servers) as manager:
        until(lambda: "quick__echo" in manager.catalog and "quick" not in manager.not_ready())
        assert manager.not_ready() == {"slow": "it is still starting"}
        until(lambda: manager.starting() == {"slow"})
        assert manager.config.startup_timeout == 0.2
        (tmp_path / "go").touch()
        until(lambda: not manager.not_ready() and not manager.starting())
        assert run(manager, "slow__echo", text="hi") == "hi"


def test_an_attempt_that_hangs_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(upstream_connection, "MIN_CONNECT_LIMIT", 0.2)
    mute = {"command": sys.executable, "args": ["-S", "-c", "import sys; sys.stdin.read()"]}
    with UpstreamManager(config({"startup_timeout": 0.1}, mute=mute)) as manager:
        until(lambda: manager.not_ready() == {"mute": "it did not start within 0.2 s"})


def test_attempts_back_off_up_to_a_limit(tmp_path, monkeypatch):
    delays = []

    async def record(_, seconds):
        delays.append(seconds)
        await asyncio.sleep(0.001)

    monkeypatch.setattr(upstream_connection, "_wait", record)
    with UpstreamManager(config(a={"command": str(tmp_path / "missing")})):
        until(lambda: len(delays) >= 9)
    assert delays[:9] == [0.25, 0.5, 1, 2, 4, 8, 16, 30, 30]


@each_revision
def test_a_call_that_kills_its_server_is_not_retried(tmp_path, revision):
    journal = tmp_path / "journal"
    with UpstreamManager(config(a=entry("--journal", journal, *revision))) as manager:
        snapshot = manager.catalog.snapshot()
        with pytest.raises(ToolCallError, match="may still have taken effect, and was not retried"):
            run(manager, "a__crash")
        assert status(manager, "a")["pid"] == pids(journal)[1]
        assert manager.catalog.snapshot() is snapshot
    assert journal.read_text().count("crash") == 1


@each_revision
def test_an_http_server_is_found_again_after_a_restart(revision):
    with http_server(*revision) as first, UpstreamManager(config(a={"url": first.url})) as manager:
        with pytest.raises(ToolCallError, match="connection was lost"):
            run(manager, "a__crash")
        until(lambda: "cannot be reached" in manager.not_ready().get("a", ""))
        with pytest.raises(ToolCallError, match="'a__echo' was not run"):
            run(manager, "a__echo", text="hi")
        with http_server("--extra", 1, *revision, port=first.port):
            until(lambda: not manager.not_ready())
            assert run(manager, "a__extra_0") == "ran extra_0"
            assert status(manager, "a")["calls"] == ["extra_0", "status"]


async def test_calls_on_an_expired_session_run_once_on_a_new_one():
    with http_server("--legacy") as server:
        async with UpstreamManager(config(a={"url": server.url})) as manager:
            for refusal in (404, 400, 404, 404, 404):  # More than the back-off would wait for.
                await manager.call_tool("a__forget", {"status": refusal})
                calls = (manager.catalog["a__echo"].arun({"text": text}) for text in "xyz")
                assert await asyncio.gather(*calls) == ["x", "y", "z"]
            assert status(manager, "a")["calls"].count("echo") == 15


def test_a_slow_call_is_cancelled_and_a_hung_server_is_restarted(tmp_path, monkeypatch):
    journal = tmp_path / "journal"
    with UpstreamManager(config({"call_timeout": 1}, a=entry("--journal", journal))) as manager:
        with pytest.raises(ToolCallError, match="timed out after 1 s"):
            run(manager, "a__sleep")
        manager.refresh()
        until(lambda: status(manager, "a")["cancelled"] == 1)
        assert len(pids(journal)) == 1

        monkeypatch.setattr(upstream_connection, "MIN_LIST_LIMIT", 0)
        with pytest.raises(ToolCallError, match="timed out"):
            run(manager, "a__freeze")
        until(lambda: len(pids(journal)) == 2 and not manager.not_ready())


async def test_closing_fails_a_call_under_way():
    running = asyncio.Event()
    async with UpstreamManager(config(a=entry())) as manager:
        call = asyncio.create_task(manager.call_tool("a__sleep", {}, on_progress=lambda *_: running.set()))
        await running.wait()
    with pytest.raises(ToolCallError, match="connection was lost"):
        await call


@each_revision
def test_a_bad_tool_costs_only_itself(tmp_path, caplog, revision):
    schema = {"type": "object", "properties": {"when": {"default": None}}}
    more = [
        {"name": "no_schema"},
        {"name": "bad_text", "description": 7, "inputSchema": schema},
        {"name": " ", "inputSchema": schema},
        {"name": "echo", "description": "Second.", "inputSchema": schema},
        "junk",
        {"name": "fine", "inputSchema": schema},
    ]
    (tmp_path / "tools.json").write_text(json.dumps(more))
    with UpstreamManager(config(a=entry("--tools", tmp_path / "tools.json", *revision))) as manager:
        manager.refresh()
    assert [tool.name for tool in manager.catalog][-2:] == ["leak", "fine"]
    assert manager.catalog["a__fine"].parameters == schema
    assert manager.catalog["a__echo"].description == "Repeat the given text."
    assert caplog.text.count("is left out") == 5


@pytest.mark.parametrize("kind", ["loop", "count"])
def test_endless_pages_are_cut_off(kind, caplog, monkeypatch):
    monkeypatch.setattr(upstream_listing, "MAX_PAGES", 20)
    with UpstreamManager(config(a=entry("--endless", kind, "--page-size", 5))) as manager:
        assert manager.not_ready() == {}
        assert "a__leak" in manager.catalog
    assert f"only the first {4 if kind == 'loop' else 20} pages" in caplog.text


@linux_only
def test_closing_ends_a_stubborn_server_and_its_child(tmp_path):
    journal = tmp_path / "journal"
    with UpstreamManager(config(a=entry("--stubborn", "--journal", journal))):
        assert list(map(alive, pids(journal))) == [True, True]
    assert not alive(pids(journal)[1])
    until(lambda: not alive(pids(journal)[0]))


@linux_only
def test_a_stubborn_server_and_its_child_do_not_outlive_a_sigkill(tmp_path):
    journal = tmp_path / "journal"
    servers = config(a=entry("--stubborn", "--journal", journal))
    program = f"from toolpickr_integrations.mcp import *; UpstreamManager({servers!r}).start(); input()"
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as owner:
        until(lambda: len(pids(journal)) == 2)
        assert all(map(alive, pids(journal)))
        owner.kill()
    until(lambda: not any(map(alive, pids(journal))), seconds=30)  # By themselves they last a minute.


@each_revision
def test_no_secret_reaches_a_log_or_an_error(caplog, revision):
    caplog.set_level(logging.DEBUG)
    errors = []
    with http_server(*revision) as server:
        servers = config(
            child=entry(*revision, env={"TOKEN": "hush-env"}),
            header={
                "url": f"{server.url}?key=hush-query",
                "headers": {"Authorization": "Bearer hush-header"},
            },
            login={"url": server.url.replace("//", "//me:hush-password@") + "/hush-in-a-long-path"},
        )
        with UpstreamManager(servers) as manager:
            for tool_id in ("child__leak", "header__leak", "login__leak", "header__crash", "child__crash"):
                with pytest.raises(ToolCallError) as caught:
                    run(manager, tool_id)
                errors += traceback.format_exception(caught.value)
            manager.refresh()
            errors += manager.not_ready().values()
    everything = caplog.text + "".join(errors)
    assert "hush" not in everything
    for seen in ("my secrets: ***", "Rejected ***", "Basic ***", "HTTP Request: POST"):
        assert seen in everything


def test_secrets_in_arguments_are_hidden_and_plain_values_are_not():
    arguments = ("--api-key", "hush1", "--token=hush2", "postgres://admin:hush%403@db/shop", "--port", "8080")
    secrets = Secrets([ServerConfig("x", arguments, {"DEBUG": "1", "HOME": "/home/sam"})])
    assert secrets.hide("hush1 hush2 hush@3 8080 1 /home/sam") == "*** *** *** 8080 1 /home/sam"


def test_a_line_past_the_limit_costs_one_call(monkeypatch, caplog):
    monkeypatch.setattr(_compat, "MAX_MESSAGE", 200_000)
    with UpstreamManager(config(a=entry())) as manager:
        for _ in range(3):  # The limit is for each line.
            assert "A dot." in run(manager, "a__image", size=190_000)
        with pytest.raises(ToolCallError, match="'a'"):
            run(manager, "a__image", size=200_000)
        until(lambda: "a line of more than 200,000 bytes" in caplog.text)
        until(lambda: not manager.not_ready())
        assert run(manager, "a__echo", text="東京") == "東京"

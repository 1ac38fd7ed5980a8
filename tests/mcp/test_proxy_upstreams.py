"""The proxy in front of real servers, with the SDK's client."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest
from mcp import Client, StdioServerParameters

from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.mcp import UpstreamManager, create_server
from toolpickr_integrations.mcp.proxy import server as proxy_server

from .faulty_server import PNG, entry
from .test_proxy import OWN, answer, both_revisions, error, execute, ids


def config(servers, **options):
    return {"mcpServers": servers, "toolpickr": {"embedder": "none", "startup_timeout": 120, **options}}


def serve_command(folder, servers, **options):
    path = folder / "servers.json"
    path.write_text(json.dumps(config(servers, **options)))
    return [sys.executable, "-m", "toolpickr_integrations", "serve", str(path)]


async def check_pass_through(client):
    """Through the faulty server under the key "a"."""
    assert (await execute(client, "a__image")).content[1].data == PNG
    assert (await execute(client, "a__add", a=1, b=2)).structured_content == {"sum": 3}
    assert error(await execute(client, "a__fail")) == "The disk is full."
    before = (await execute(client, "a__status")).structured_content
    assert (await execute(client, "a__add", a="1", b="2")).structured_content == {"sum": "12"}  # As directly.
    updates = asyncio.Queue()

    async def on_progress(*update):
        updates.put_nowait(update)

    call = asyncio.create_task(
        client.call_tool("tool_execute", {"tool_id": "a__sleep"}, progress_callback=on_progress)
    )
    async with asyncio.timeout(60):
        assert await updates.get() == (1, 1, "step 1")
        call.cancel()
        while (now := (await execute(client, "a__status")).structured_content)["cancelled"] == before[
            "cancelled"
        ]:
            await asyncio.sleep(0.05)
    assert now["calls"].count("add") == before["calls"].count("add") + 1


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_the_command_in_front_of_official_and_faulty_servers(mode, revision, tmp_path):
    subprocess.run(["git", "init", "-q", "-b", "trunk", tmp_path], check=True)
    servers = {
        "time": {"command": sys.executable, "args": ["-m", "mcp_server_time"]},
        "git": {"command": sys.executable, "args": ["-m", "mcp_server_git"]},
        "a": entry("--junk", "--page-size", 2),
        "old": entry("--legacy"),
        "missing": {"command": str(tmp_path / "absent")},
    }
    command, *args = serve_command(tmp_path, servers, deny=["git.git_reset"])
    async with Client(StdioServerParameters(command=command, args=args), mode=mode) as client:
        assert client.protocol_version == revision
        assert [tool.name for tool in (await client.list_tools()).tools] == OWN
        found = await answer(client, "tool_search", queries=["get the current time", "working tree status"])
        assert [ids(each)[0] for each in found["results"]] == ["time__get_current_time", "git__git_status"]
        assert list(found["not_ready"]) == ["missing"]
        assert "git__git_log" in ids(await answer(client, "tool_browse", path="git"))
        viewed = await answer(client, "tool_view", tool_id="time__get_current_time")
        assert viewed["inputSchema"]["required"] == ["timezone"]
        assert "Oslo" in (await execute(client, viewed["id"], timezone="Europe/Oslo")).content[0].text
        assert "not allowed" in error(await execute(client, "git__git_reset", repo_path=str(tmp_path)))
        await check_pass_through(client)
        assert (await execute(client, "old__add", a=2, b=2)).structured_content == {"sum": 4}
        assert "not retried" in error(await execute(client, "a__crash"))
        assert "trunk" in (await execute(client, "git__git_status", repo_path=str(tmp_path))).content[0].text


@both_revisions
async def test_a_slow_upstream_holds_up_only_what_needs_it(mode, tmp_path, monkeypatch):
    monkeypatch.setattr(proxy_server, "PIN_GRACE_SECONDS", 0.1)
    servers = {
        "a": entry(),
        "slow": entry("--wait-for", tmp_path / "go"),
        "gone": {"command": str(tmp_path / "x")},
    }
    server = create_server(config(servers, pinned=["a.echo", "slow.echo"]))
    async with asyncio.timeout(100), Client(server, mode=mode) as client:
        search = asyncio.create_task(answer(client, "tool_search", queries=["slow__add"]))
        waiting = asyncio.create_task(client.call_tool("slow__echo", {"text": "late"}))
        assert (await client.call_tool("a__echo", {"text": "hi"})).content[0].text == "hi"
        assert [tool.name for tool in (await client.list_tools()).tools] == [*OWN, "a__echo"]
        assert "Did you mean: a__add" in error(await client.call_tool("tool_view", {"tool_id": "a__ad"}))
        assert "'gone'" in error(await execute(client, "gone__anything"))
        assert not search.done() and not waiting.done()
        (tmp_path / "go").touch()
        assert ids((await search)["results"][0])[0] == "slow__add"
        assert (await waiting).content[0].text == "late"
        assert [tool.name for tool in (await client.list_tools()).tools] == [*OWN, "a__echo", "slow__echo"]


async def test_the_first_list_waits_for_a_pinned_tools_server_alone(tmp_path):
    servers = {"a": entry("--delay", 2.5), "other": entry("--wait-for", tmp_path / "never")}
    async with Client(create_server(config(servers, pinned=["a.echo"]))) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [*OWN, "a__echo"]


async def test_a_schema_that_was_narrowed_here_still_holds():
    async with UpstreamManager(config({"a": entry()})) as manager:
        assert await manager.catalog["a__echo"].arun({"text": "any"}) == "any"
        narrow = {"type": "object", "properties": {"text": {"enum": ["hi"]}}}
        manager.catalog.add(manager.catalog["a__echo"].replace(name="narrow", parameters=narrow))
        async with Client(create_server(manager)) as client:
            assert "is not one of" in error(await execute(client, "a__narrow", text="any"))


async def test_past_the_limit_every_tool_names_the_upstream_that_is_not_ready(tmp_path):
    server = create_server(config({"slow": entry("--wait-for", tmp_path / "never")}, startup_timeout=0.2))
    async with asyncio.timeout(60), Client(server) as client:
        assert "'slow'" in error(await execute(client, "slow__echo", text="hi"))
        assert "'slow'" in error(await client.call_tool("tool_view", {"tool_id": "slow__echo"}))
        assert list((await answer(client, "tool_search", queries=["echo"]))["not_ready"]) == ["slow"]
        assert list((await answer(client, "tool_browse"))["not_ready"]) == ["slow"]


async def test_a_manager_or_a_selector_over_it_passes_results_whole_and_stays_open():
    async with UpstreamManager(config({"a": entry()})) as manager:
        for source in (manager, ToolSelector(manager.catalog, embedder=None)):
            async with Client(create_server(source)) as client:
                await check_pass_through(client)


async def test_a_pattern_that_matches_no_tool_is_reported(caplog):
    settings = config({"a": entry()}, allow=["a.*", "echo"], deny=["a", "b", "crash"])
    async with Client(create_server(settings)) as client:
        await answer(client, "tool_browse")
    warned = [message.split(" matches")[0] for message in caplog.messages if "matches no tool" in message]
    assert warned == ["The allow pattern 'echo'", "The deny pattern 'b'"]


@pytest.mark.parametrize(
    "text", [{"pattern": r"^\p{L}+$"}, {"$ref": "#/$defs/absent"}, {"type": "String"}], ids=str
)
async def test_a_schema_that_cannot_be_applied_here_is_left_to_its_server(text):
    async with UpstreamManager(config({"a": entry()})) as manager:
        schema = {"type": "object", "properties": {"text": text}}
        handler = manager.catalog["a__echo"].handler
        manager.catalog.add(Tool(name="odd", parameters=schema, handler=handler))
        assert await manager.catalog["odd"].arun({"text": "hi"}) == "hi"
        async with Client(create_server(manager)) as client:
            assert (await execute(client, "odd", text="hi")).content[0].text == "hi"


async def test_a_denied_tool_never_enters_the_managers_catalog():
    async with UpstreamManager(config({"a": entry()}, deny=["a.crash"])) as manager:
        await manager.arefresh()
        assert "a__echo" in manager.catalog
        assert "a__crash" not in manager.catalog
        assert [(tool.id, tool.handler) for tool in manager.denied()] == [("a__crash", None)]


async def test_handlers_that_hang_do_not_block_the_others():
    release = threading.Event()

    def hang():
        release.wait()

    def quick():
        return "done"

    async with Client(create_server(ToolSelector([hang, quick], embedder=None), call_timeout=1)) as client:
        try:
            await asyncio.gather(*(execute(client, "hang") for _ in range(33)))  # A pool has at most 32.
            assert (await execute(client, "quick")).content[0].text == "done"
        finally:
            release.set()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_model_is_told_the_servers_and_may_say_query_for_queries(mode):
    async with Client(create_server(config({"a": entry(), "b": entry()})), mode=mode) as client:
        assert client.instructions == "Use tool_search to find the tools of these servers: a, b."
        found = await client.call_tool("tool_search", {"query": "add two numbers"})
        assert found.structured_content["results"][0]["tools"][0]["id"] == "a__add"

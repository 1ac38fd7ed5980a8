"""MCP servers behind several replicas of one catalog."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import Client

from tests.contracts.backends.samples import until
from tests.mcp.faulty_server import entry
from toolpickr_integrations import Tool
from toolpickr_integrations.errors import DatabaseError, ToolCallError
from toolpickr_integrations.mcp import UpstreamManager, create_server


def manager_of(catalog, server=None, **options):
    config = {"mcpServers": {"a": server or entry()}, "toolpickr": {"startup_timeout": 60, **options}}
    return UpstreamManager(config, catalog=catalog)


def run(manager, name, /, **arguments):
    return manager.catalog[f"a__{name}"].run(arguments)


def test_each_replica_runs_the_shared_tools_on_its_own_connection(replica, watch, caplog):
    watch()
    with manager_of(replica()) as first, manager_of(replica()) as second:
        assert run(first, "status") != run(second, "status")
        assert second.catalog._replica.model.encoder.embedder.documents == []
        for manager in (first, second):
            run(manager, "change", add="late", announce=0)
            manager.refresh()
        assert all(manager.catalog["a__late"].handler for manager in (first, second))
        for manager in (first, second):
            run(manager, "change", remove="late", announce=0)
        with ThreadPoolExecutor() as pool:
            list(pool.map(UpstreamManager.refresh, [first, second]))
        until(lambda: "a__late" not in first.catalog and "a__late" not in second.catalog)
        assert first.not_ready() == second.not_ready() == {}
    assert caplog.text == ""


def test_a_replica_takes_from_the_fleet_nothing_that_it_did_not_serve(replica, tmp_path):
    with manager_of(replica(), entry("--extra", 2)) as first:
        first.catalog.add(Tool(name="own", namespace="a"))
        everything, catalog = [tool.id for tool in first.catalog], replica()
        lost = manager_of(catalog, {"command": str(tmp_path / "missing")})
        with lost, pytest.raises(ToolCallError, match="MCP server 'a' is not available"):
            asyncio.run(lost.call_tool("a__echo", {"text": "hi"}))
        with manager_of(catalog) as older:
            assert run(older, "echo", text="hi") == "hi"
        with manager_of(catalog, deny=["a.echo"]) as stricter:
            assert [tool.id for tool in stricter.denied()] == ["a__echo"]
            assert catalog["a__echo"].handler is None
        assert [tool.id for tool in replica()] == everything
        assert run(first, "echo", text="hi") == "hi"


def test_a_server_that_lists_nothing_removes_nothing(replica, monkeypatch, caplog):
    async def nothing(*_):
        return []

    with manager_of(replica()) as manager:
        monkeypatch.setattr("toolpickr_integrations.mcp.upstream.connection.read_pages", nothing)
        manager.refresh()
        assert "a__echo" in replica()
    assert "it lists no tools" in caplog.text


def test_a_failing_database_leaves_the_server_connected_and_is_tried_again(replica, monkeypatch, caplog):
    def refuse(database, work):
        raise DatabaseError("The database is down.")

    monkeypatch.setattr("toolpickr_integrations.mcp.upstream.connection._SHORT_DELAY", 0.2)
    with manager_of(replica()) as manager:
        with monkeypatch.context() as patch:
            patch.setattr("toolpickr_integrations.postgres.database.Database.write", refuse)
            run(manager, "change", add="late")
            until(lambda: "The database is down" in caplog.text)
        until(lambda: "a__late" in manager.catalog)  # A restarted server would not have it.


def test_the_proxy_of_a_second_replica_waits_for_its_own_connection(replica, watch, caplog):
    with manager_of(replica()):
        second = manager_of(replica(), entry("--delay", 0.3), deny=["a.crash", "a.slip"])
    watch()

    async def session():
        async with Client(create_server(second)) as client:
            echoed = await client.call_tool(
                "tool_execute", {"tool_id": "a__echo", "arguments": {"text": "hi"}}
            )
            assert echoed.content[0].text == "hi"
            found = (
                await client.call_tool("tool_search", {"queries": ["kill this server"]})
            ).structured_content
            assert list(found) == ["results"]
            assert "a__crash" not in [card["id"] for card in found["results"][0]["tools"]]
            assert (await client.call_tool("tool_execute", {"tool_id": "a__crash"})).is_error

    try:
        asyncio.run(session())
    finally:
        second.close()
    assert "'a.slip' matches no tool" in caplog.text
    assert "'a.crash'" not in caplog.text

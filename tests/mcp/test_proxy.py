"""The proxy over Python tools, with the SDK's client in the same process."""

import asyncio
import json
import threading

import pytest
from mcp import Client, MCPError, types

from tests.sample_tools import TOOLS, get_weather
from toolpickr_integrations import Catalog, Tool, ToolSelector, UsageLog
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.mcp import UpstreamManager, create_server
from toolpickr_integrations.tokens import count_tokens

OWN = ["tool_search", "tool_browse", "tool_view", "tool_execute", "tool_read", "tool_run_destructive"]
both_revisions = pytest.mark.parametrize("mode", ["auto", "legacy"])


def lexical(tools=TOOLS, **options):
    return create_server(ToolSelector(tools, embedder=None, **options))


def configured(tools=TOOLS, **options):
    config = {"mcpServers": {}, "toolpickr": {"embedder": "none", **options}}
    return create_server(UpstreamManager(config, catalog=Catalog(tools)))


async def execute(client, tool_id, **arguments):
    return await client.call_tool("tool_execute", {"tool_id": tool_id, "arguments": arguments})


async def answer(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


def ids(found):
    return [card["id"] for card in found["tools"]]


def error(result):
    assert result.is_error
    return result.content[0].text


@both_revisions
async def test_search_view_and_execute_with_the_default_model(mode):
    async with Client(create_server(TOOLS), mode=mode) as client:
        listed = await client.list_tools()
        found = await answer(client, "tool_search", queries=["will it rain?", "give them their money back"])
        assert [ids(each)[0] for each in found["results"]] == ["get_weather", "refund_order"]
        assert list(found) == ["results"]
        viewed = await answer(client, "tool_view", tool_id="get_weather")
        assert viewed["inputSchema"] == Catalog(TOOLS)["get_weather"].parameters
        assert (await execute(client, "get_weather", city="Oslo")).content[0].text == "Sunny in Oslo"
        assert (await client.list_tools(cache_mode="bypass")).tools == listed.tools
    assert [tool.name for tool in listed.tools] == OWN
    assert count_tokens(json.dumps(listed.model_dump(by_alias=True, exclude_none=True))) < 500


async def test_browsing_reaches_every_tool():
    tools = [Tool(name=f"tool_{n}", namespace=f"server{n % 3}") for n in range(45)]
    async with Client(lexical(tools)) as client:
        pages = [await answer(client, "tool_browse")]
        for page in pages:
            pages += [await answer(client, "tool_browse", path=group["path"]) for group in page["groups"]]
        assert "Unknown path" in error(await client.call_tool("tool_browse", {"path": "nowhere"}))
    assert sorted(found for page in pages for found in ids(page)) == sorted(tool.id for tool in tools)


async def test_bad_calls_are_results_that_name_the_cause():
    calls = [
        ("tool_search", {}, "'queries' is a required"),
        ("tool_search", {"queries": [" "]}, "empty"),
        ("tool_search", {"queries": ["a"] * 11}, "too long"),
        ("tool_view", {"tool_id": "get_wether"}, "Did you mean: get_weather"),
        ("tool_execute", {"tool_id": "get_weather", "city": "Oslo"}, "'city' was unexpected"),
        ("tool_execute", {"tool_id": "get_weather"}, "city"),
        ("tool_execute", {"tool_id": "get_weather", "arguments": "{"}, "not of type 'object'"),
    ]
    async with Client(lexical()) as client:
        for name, arguments, cause in calls:
            assert cause in error(await client.call_tool(name, arguments))
        with pytest.raises(MCPError) as caught:
            await client.call_tool("get_weather", {"city": "Oslo"})
    assert caught.value.code == types.INVALID_PARAMS


async def test_slips_with_one_reading_are_understood():
    async with Client(lexical()) as client:
        assert ids((await answer(client, "tool_search", queries="weather"))["results"][0])[0] == "get_weather"
        result = await client.call_tool(
            "tool_execute", {"tool_id": "get_weather", "arguments": '{"city":"A"}'}
        )
    assert result.content[0].text == "Sunny in A"


async def test_what_handlers_return_raise_or_never_finish():
    image = types.ImageContent(data="aGk=", mime_type="image/png")
    handlers = {
        "data": lambda: {"n": [1, 2]},
        "image": lambda: image,
        "raises": lambda: 1 / 0,
    }
    async with Client(lexical([Tool(name=n, handler=h) for n, h in handlers.items()])) as client:
        assert (await execute(client, "data")).structured_content == {"n": [1, 2]}
        assert (await execute(client, "image")).content == [image]
        assert "ZeroDivisionError" in error(await execute(client, "raises"))
    stuck = ToolSelector([Tool(name="stuck", handler=asyncio.Event().wait)], embedder=None)
    async with Client(create_server(stuck, call_timeout=0.05)) as client:
        assert "timed out" in error(await execute(client, "stuck"))
    with pytest.raises(ConfigurationError, match="call_timeout"):
        create_server(stuck, call_timeout=0)


@pytest.mark.parametrize("rule", ["allow", "deny", "read_only", "selector"])
async def test_access_rules_hold_everywhere(rule):
    ran = []
    tools = [
        Tool(name="read_file", handler=lambda: "text", metadata={"annotations": {"readOnlyHint": True}}),
        Tool(name="wipe_file", handler=lambda: ran.append(1)),
    ]
    both = ["read_file", "wipe_file"]
    options = {"allow": ["read_*"], "deny": ["wipe_*"], "read_only": True}
    if rule == "selector":
        server = lexical(tools, always=both, allow=lambda tool, _: tool.id == "read_file")
    else:
        server = configured(tools, pinned=both, **{rule: options[rule]})
    async with Client(server) as client:
        listed = (await client.list_tools()).tools
        assert [tool.name for tool in listed] == [*(OWN[:4] if rule == "read_only" else OWN), "read_file"]
        assert listed[3].annotations.read_only_hint == (rule == "read_only")
        found = await answer(client, "tool_search", queries=["wipe file"])
        assert ids(found["results"][0]) == ids(await answer(client, "tool_browse")) == ["read_file"]
        assert "not allowed" in error(await client.call_tool("tool_view", {"tool_id": "wipe_file"}))
        assert "wipe_file" not in error(await client.call_tool("tool_view", {"tool_id": "wipe_fil"}))
        assert "not allowed" in error(await execute(client, "wipe_file"))
        with pytest.raises(MCPError):
            await client.call_tool("wipe_file")
        assert (await client.call_tool("read_file")).content[0].text == "text"
    assert not ran


@both_revisions
async def test_a_pinned_tool_that_comes_late_is_announced(mode):
    catalog, changed = Catalog(), asyncio.Event()
    config = {"mcpServers": {}, "toolpickr": {"embedder": "none", "pinned": ["get_weather"]}}

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            changed.set()

    server = create_server(UpstreamManager(config, catalog=catalog))
    async with asyncio.timeout(60), Client(server, mode=mode, message_handler=on_message) as client:
        assert client.server_capabilities.tools.list_changed
        assert [tool.name for tool in (await client.list_tools()).tools] == OWN
        if mode == "legacy":
            catalog.add(get_weather)
            await changed.wait()
        else:
            async with client.listen(tools_list_changed=True) as changes:
                catalog.add(get_weather)
                await anext(aiter(changes))
        assert (await client.list_tools()).tools[-1].name == "get_weather"


async def test_a_slow_model_holds_up_only_search_and_only_until_the_limit(monkeypatch):
    from toolpickr_integrations.ranking.index import backend

    release, load = threading.Event(), backend.load_embedder
    monkeypatch.setattr(backend, "load_embedder", lambda spec: release.wait(120) and load(spec))
    model = "sentence_transformers/all-MiniLM-L6-v2"
    try:
        async with asyncio.timeout(60):
            async with Client(configured(embedder=model, startup_timeout=0.1)) as client:
                found = await answer(client, "tool_search", queries=["weather"])
                assert "still loading" in found["note"]
                assert ids(found["results"][0])[0] == "get_weather"
            async with Client(configured(embedder=model, startup_timeout=200)) as client:
                search = asyncio.create_task(answer(client, "tool_search", queries=["will it rain?"]))
                assert len((await client.list_tools()).tools) == len(OWN)
                await answer(client, "tool_view", tool_id="get_weather")
                assert not (await execute(client, "get_weather", city="Oslo")).is_error
                assert not search.done()
                release.set()
                assert "note" not in await search
    finally:
        release.set()


async def test_a_model_that_cannot_be_loaded_leaves_lexical_search(caplog):
    async with Client(configured(embedder="nobody/nothing")) as client:
        found = await answer(client, "tool_search", queries=["weather"])
    assert ids(found["results"][0])[0] == "get_weather"
    assert "could not be loaded" in found["note"]
    assert "Unknown provider" in caplog.text


async def test_a_successful_call_is_logged_under_the_query_that_found_it(tmp_path):
    log = tmp_path / "usage.jsonl"
    async with Client(configured(usage_log=str(log), k=2)) as client:
        await execute(client, "get_weather", city="never searched for")
        await answer(
            client, "tool_search", queries=["weather forecast email", "send an email", "refund order"]
        )
        await execute(client, "send_email", to="sam")
        await execute(client, "send_email", to="kim")
        error(await execute(client, "refund_order", order_id="not a number"))
    assert list(UsageLog(log)) == [("send an email", ["send_email"])]


@both_revisions
async def test_loose_schemas_can_be_pinned_and_an_allowed_null_arrives(mode):
    note = {"properties": {"note": {"type": ["string", "null"]}, "other": True}}
    tools = [Tool(name="empty", parameters={}), Tool(name="note", parameters=note, handler=lambda **a: a)]
    async with Client(lexical(tools, always=["empty", "note"]), mode=mode) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [*OWN, "empty", "note"]
        assert (await execute(client, "note", note=None)).structured_content == {"note": None}
        assert "no handler" in error(await client.call_tool("empty"))

"""What a server has besides plain calls, behind the proxy and in a catalog."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from mcp import Client, MCPError, types

from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, ToolCallError
from toolpickr_integrations.mcp import UpstreamManager, create_server
from toolpickr_integrations.mcp.proxy.approval import check_runner
from toolpickr_integrations.mcp.upstream import connection, requests

from .asking_server import MARK, RULE, entry
from .test_proxy import OWN, answer, both_revisions, error, execute
from .test_proxy_upstreams import config

pytestmark = pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
OLD = "--legacy"


class User:
    """A client's callbacks, which keep the questions that they are asked."""

    def __init__(self, name):
        self.name, self.asked = name, []

    async def roots(self, _):
        return types.ListRootsResult(roots=[types.Root(uri=f"file:///{self.name}")])

    async def elicit(self, _, params):
        self.asked.append(params.message)
        await asyncio.sleep(0.02)
        return types.ElicitResult(action="accept", content={"who": self.name})

    def client(self, server, mode):
        return Client(server, mode=mode, list_roots_callback=self.roots, elicitation_callback=self.elicit)


async def value(client, tool_id, **arguments):
    result = await execute(client, tool_id, **arguments)
    assert not result.is_error, result.content
    return json.loads(result.content[0].text)


@asynccontextmanager
async def over_http(settings):
    app = create_server(settings).streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            await serving


def askers():
    return {"new": entry(), "lazy": entry(OLD), "eager": entry(OLD, "--eager")}


@both_revisions
async def test_roots_and_elicitation_cross_every_pair_of_revisions(mode, monkeypatch):
    monkeypatch.setattr(connection, "_SHORT_DELAY", 0.5)
    user, servers = User("ann"), askers() | {"deaf": entry(OLD, "--deaf")}
    async with asyncio.timeout(100), user.client(create_server(config(servers)), mode) as client:
        for key in servers:
            assert await value(client, f"{key}__can") == ["elicitation", "roots"]
            assert await value(client, f"{key}__where") == ["file:///ann"]
            assert await value(client, f"{key}__confirm", message=key) == {"who": "ann"}
        user.name = "moved"
        for key in servers:
            assert await value(client, f"{key}__where") == ["file:///moved"]
        assert await value(client, "new__slow") == "slow"
    assert user.asked == list(servers)


@both_revisions
async def test_a_server_is_not_promised_what_the_client_cannot_do(mode):
    async with Client(create_server(config(askers())), mode=mode) as client:
        assert await value(client, "new__can") == await value(client, "lazy__can") == []
        assert "cannot be given" in error(await execute(client, "new__confirm", message="?"))
        assert "cannot be given" in (await value(client, "lazy__confirm", message="?"))["refused"]


@both_revisions
async def test_http_clients_get_only_their_own_roots_questions_and_answers(mode, tmp_path):
    users, servers = [User("ann"), User("bob")], askers()

    async def work(user, url):
        async with user.client(url, mode) as client:
            for key in [*servers, *servers]:
                assert await value(client, f"{key}__where") == [f"file:///{user.name}"]
                assert await value(client, f"{key}__confirm", message=user.name) == {"who": user.name}
            assert await value(client, "given__where") == []  # It keeps to the folder in its arguments.
            assert await value(client, "given__confirm", message=user.name) == {"who": user.name}

    settings = config(servers | {"given": entry(OLD, "--eager", str(tmp_path))})
    async with asyncio.timeout(100), over_http(settings) as url:
        await asyncio.gather(*(work(user, url) for user in users))
        async with Client(url, mode=mode) as client:
            assert [await value(client, f"{key}__where") for key in servers] == [[], [], []]
    assert [set(user.asked) for user in users] == [{"ann"}, {"bob"}]


async def test_the_sessions_for_roots_are_bounded(monkeypatch):
    monkeypatch.setattr(requests, "MAX_SESSIONS", 1)
    async with UpstreamManager(config({"a": entry(OLD, "--eager")})) as manager:
        pids = []
        for name in ("ann", "ann", "bob", "ann"):
            async with User(name).client(create_server(manager), "auto") as client:
                assert await value(client, "a__where") == [f"file:///{name}"]
                pids.append(await value(client, "a__append"))
        assert pids[0] == pids[1] != pids[3]
        assert await manager.catalog["a__where"].arun() == "[]"


async def test_a_question_that_could_be_another_clients_is_refused():
    ann, bob, asked = User("ann"), User("bob"), asyncio.Event()

    async def never(*_):
        asked.set()
        await asyncio.Event().wait()

    ann.elicit = never
    async with (
        asyncio.timeout(100),
        over_http(config({"a": entry(OLD)})) as url,
        ann.client(url, "legacy") as first,
        bob.client(url, "legacy") as second,
    ):
        call = asyncio.create_task(execute(first, "a__confirm", message="ann"))
        await asked.wait()
        call.cancel()  # Its server may still be at work, and ask again.
        assert "cannot tell which" in (await value(second, "a__confirm", message="bob"))["refused"]
    assert bob.asked == []


async def test_answers_count_once_and_only_for_the_request_that_asked():
    async with User("ann").client(create_server(config({"a": entry()})), "auto") as client:

        def send(message, **more):
            arguments = {"tool_id": "a__confirm", "arguments": {"message": message}}
            return client.session.call_tool("tool_execute", arguments, allow_input_required=True, **more)

        state = (await send("one")).request_state
        answers = {"q": types.ElicitResult(action="accept", content={"who": "ann"})}
        for message, token, given in (("two", state, answers), ("one", "guess", answers), ("one", state, {})):
            with pytest.raises(MCPError):
                await send(message, request_state=token, input_responses=given)
        assert "ann" in (await send("one", request_state=state, input_responses=answers)).content[0].text
        with pytest.raises(MCPError, match="No such request"):
            await send("one", request_state=state, input_responses=answers)


@both_revisions
async def test_resources_links_and_prompts_reach_their_own_server(mode):
    servers = {"a": entry(name="a"), "b": entry(OLD, name="b"), "c": entry(name="c")}
    async with Client(create_server(config(servers, allow=["a", "b.*", "c.report"])), mode=mode) as client:

        async def read(uri):
            [content] = (await client.read_resource(uri)).contents
            assert content.uri == uri
            return content.text

        assert await read("db://b/7") == "b has db://b/7"
        listed = [resource.uri for resource in (await client.list_resources()).resources]
        assert listed == ["notes://all", "toolpickr://b/notes://all"]
        assert [await read(uri) for uri in listed] == ["a has notes://all", "b has notes://all"]
        links = [(await execute(client, f"{key}__report")).content[0].uri for key in servers]
        assert [await read(uri) for uri in links] == [f"{key} has report://1" for key in servers]
        for uri in ("db://a/missing", "db://c/7", "toolpickr://c/notes://all"):
            with pytest.raises(MCPError) as caught:
                await read(uri)
            assert caught.value.code == types.INVALID_PARAMS
        assert (await client.get_prompt("b__greet", {"who": "Kim"})).messages[
            0
        ].content.text == "b greets Kim"
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["a__greet", "b__greet"]
        completed = await client.complete(
            types.PromptReference(name="b__greet"), {"name": "who", "value": ""}
        )
        assert completed.completion.values == ["b greet"]


async def test_the_model_gets_instructions_and_a_schema_and_a_pinned_tool_keeps_its_meta():
    async with Client(create_server(config({"bank": entry()}, pinned=["bank.pay", "bank.look"]))) as client:
        listed = (await client.list_tools()).tools
        assert "of these servers: bank." in listed[0].description
        pay, look = listed[len(OWN) :]
        assert pay.meta == MARK
        assert RULE in pay.description and RULE not in (look.description or "")
        found = await answer(client, "tool_search", queries=["bank wipe instructions"])
        best, *others = found["results"][0]["tools"]
        assert (best["id"], best["inputSchema"]["type"]) == ("bank__wipe", "object")
        assert others and not any("inputSchema" in card for card in others)
        assert json.dumps(found).count(RULE) == 1 and RULE in found["instructions"]["bank"]
        assert RULE in (await answer(client, "tool_view", tool_id="bank__look"))["instructions"]["bank"]


async def test_each_runner_covers_only_its_own_risk():
    runners = ["tool_read", "tool_execute", "tool_run_destructive"]
    risks = {"look": 0, "can": 1, "append": 1, "wipe": 2, "write": 2, "pay": 2}
    async with Client(create_server(config({"a": entry()}))) as client:
        hints = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
        assert [hints[runner] for runner in runners] == [True, False, False]
        for name, risk in risks.items():
            [card] = (await answer(client, "tool_search", queries=[f"a__{name}"]))["results"][0]["tools"]
            assert card.get("run_with", "tool_execute") == runners[risk]
            for runner in runners[:risk]:
                refusal = error(await client.call_tool(runner, {"tool_id": f"a__{name}"}))
                assert "was not run" in refusal and runners[risk] in refusal
            for runner in runners[risk:]:
                assert not (await client.call_tool(runner, {"tool_id": f"a__{name}"})).is_error


def test_a_read_only_proxy_does_not_run_a_tool_that_wants_each_call_approved():
    marks = {"annotations": {"readOnlyHint": True}}
    check_runner("tool_execute", Tool(name="look", metadata=marks), read_only=True)
    asking = Tool(name="peek", metadata=marks | {"_meta": {"anthropic/requiresUserInteraction": True}})
    with pytest.raises(ToolCallError, match="pin it"):
        check_runner("tool_execute", asking, read_only=True)


def test_in_a_catalog_servers_get_the_given_roots_and_as_many_rounds_as_they_need(tmp_path):
    with UpstreamManager(config(askers()), roots=[tmp_path]) as manager:
        for key in askers():
            assert json.loads(manager.catalog[f"{key}__where"].run()) == [tmp_path.resolve().as_uri()]
            assert json.loads(manager.catalog[f"{key}__can"].run()) == ["roots"]
        assert manager.catalog["new__slow"].run() == '"slow"'
        with pytest.raises(ToolCallError, match="cannot be given"):
            manager.catalog["new__confirm"].run({"message": "?"})
    with pytest.raises(ConfigurationError, match="does not exist"):
        UpstreamManager(config({}), roots=[tmp_path / "gone"])


def test_in_a_catalog_instructions_come_once_with_their_servers_tools():
    servers = {"a": entry(), "denied": entry()}
    with UpstreamManager(config(servers, allow=["a.wipe", "a.write"])) as manager:
        assert [tool.id for tool in manager.catalog] == ["a__wipe", "a__write", "a__server_instructions"]
        selection = ToolSelector(manager.catalog, embedder=None, k=2).select("wipe or write")
        assert selection.ids == ["a__wipe", "a__write"]
        assert json.dumps(selection.get_schemas()).count(RULE) == 1
        assert RULE in manager.catalog["a__server_instructions"].run()

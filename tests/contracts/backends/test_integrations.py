"""Each integration on a replica that did not publish the tools, with another embedder than the default."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool as langchain_tool
from llama_index.core.agent.workflow import FunctionAgent
from mcp import Client

from tests.contracts.backends.samples import crowd, until
from tests.langchain.agents import SURFACES, build, run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.llamaindex import scripted as llamaindex
from tests.sample_tools import TOOLS, delete_file, get_weather, refund_order
from tests.visible import OURS
from toolpickr_integrations import Catalog, Tool, ToolPickr, ToolRegistry, ToolSelector
from toolpickr_integrations.errors import DatabaseError
from toolpickr_integrations.evaluation import evaluate
from toolpickr_integrations.langchain import (
    DynamicToolBinder,
    ToolPickrMiddleware,
    ToolPickrRetriever,
    ToolSearchRetriever,
)
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.mcp import create_server
from toolpickr_integrations.providers import AnthropicToolSearch, OpenAIToolSearch

DENIED = "Tool 'admin__delete_file' is not allowed here."
REQUEST = "the weather forecast, then delete the file"


@pytest.fixture
def writer(replica):
    writer = replica()
    writer.add_all([get_weather, *TOOLS[4:], *Catalog().add_all([delete_file], "admin"), *crowd(60)])
    return writer


@pytest.fixture
def catalog(replica, writer, watch):
    catalog = replica()
    catalog.attach("get_weather", get_weather)
    catalog.attach("delete_file", delete_file)
    watch()
    return catalog


@pytest.fixture
def selector(catalog):
    return ToolSelector(catalog, k=2, namespaces=[None])


def publish_refunds(writer, catalog):
    writer.add(refund_order)
    catalog.attach("refund_order", refund_order)


@pytest.mark.parametrize("surface", SURFACES)
def test_a_langgraph_agent_follows_the_fleet(surface, writer, catalog):
    selector = ToolSelector(catalog, k=2, namespaces=[None], usage_log=catalog.usage_log)
    weather, delete = call("get_weather", city="Oslo"), call("admin__delete_file", path="a")
    song, refund = call("play_song", title="x"), call("refund_order", order_id=7)
    model = ScriptedModel([weather, delete, song, "Done.", refund, call("get_wether")])
    agent = build(surface, model, selector)
    ran, denied, unattached = texts(run(agent, REQUEST))
    assert (ran, denied) == ("Sunny in Oslo", DENIED)
    assert "no handler" in unattached
    assert model.seen[0][0] == "get_weather"
    assert not any("admin__delete_file" in bound for bound in model.seen)

    publish_refunds(writer, catalog)
    refunded, unknown = texts(run(agent, "refund my order", "async"))
    assert model.seen[4][0] == "refund_order"
    assert refunded == "Refunded order 7"
    assert "Did you mean: get_weather" in unknown
    assert {name for _, names in writer.usage_log for name in names} == {"get_weather", "refund_order"}


def test_the_middleware_searches_and_leaves_the_agents_own_tools_bound(catalog):
    @langchain_tool
    def note(text: str) -> str:
        """Take a note."""
        return "Noted"

    selector = ToolSelector(catalog, k=1, namespaces=[None])
    model = ScriptedModel([call("search_tools", query="weather"), call("note", text="x")])
    agent = create_agent(
        model, [note, langchain_tool(get_weather)], middleware=[ToolPickrMiddleware(selector)]
    )
    assert texts(run(agent, "play a song", "async"))[1] == "Noted"
    assert model.bound == [["note", *OURS, "play_song"]] * 3
    assert model.seen[1] == [*model.seen[0], "get_weather"]


def test_a_choice_among_given_tools_reads_only_those(catalog, indexed, monkeypatch):
    monkeypatch.setattr("toolpickr_integrations.postgres.shortlists.CANDIDATES", 1)
    monkeypatch.setattr("toolpickr_integrations.postgres.shortlists._WIDER", 1)
    selector, given = ToolSelector(catalog, k=2), [langchain_tool(get_weather)]
    model = ScriptedModel()
    asyncio.run(DynamicToolBinder(model, selector).bind_tools(given).ainvoke("list the invoice records"))
    assert model.seen == [["get_weather"]]

    retriever = ToolSearchRetriever(selector)
    assert [hit.tool for hit in asyncio.run(retriever.aretrieve("the invoice records", given, None))] == given


def test_the_langchain_retriever(selector):
    retriever = ToolPickrRetriever(selector)
    documents = asyncio.run(retriever.ainvoke(REQUEST))
    assert documents == retriever.invoke(REQUEST)
    assert "admin__delete_file" not in [document.id for document in documents]
    assert retriever.to_tools(documents)[0].invoke({"city": "Oslo"}) == "Sunny in Oslo"


async def test_a_llamaindex_agent_follows_the_fleet(writer, catalog, selector):
    script = [llamaindex.call("admin__delete_file", path="a"), llamaindex.call("get_weather", city="Oslo")]
    llm = llamaindex.ScriptedLLM(*script, "Done.", llamaindex.call("refund_order", order_id=7))
    agent = FunctionAgent(llm=llm, tool_retriever=await asyncio.to_thread(ToolPickrObjectRetriever, selector))
    await agent.run(REQUEST)
    assert llm.results == [DENIED, "Sunny in Oslo"]
    await asyncio.to_thread(publish_refunds, writer, catalog)
    await agent.run("refund my order")
    assert (llm.seen[-1][0], llm.results) == ("refund_order", ["Refunded order 7"])
    assert not any("admin__delete_file" in offered for offered in llm.seen)


def test_the_registry_and_native_search(writer, catalog, selector):
    def use(name, **arguments):
        return {"type": "tool_use", "id": name, "name": name, "input": arguments}

    registry, anthropic, openai = (
        ToolRegistry(catalog),
        AnthropicToolSearch(selector),
        OpenAIToolSearch(selector),
    )
    declared = ["search_tools", *sorted(function.__name__ for function in [get_weather, *TOOLS[4:]])]
    assert [tool["name"] for tool in anthropic.tools] == declared
    assert anthropic.answer(use("search_tools", query=REQUEST))["content"][0]["tool_name"] == "get_weather"

    calls = [use("get_weather", city="Oslo"), use("admin__delete_file", path="a")]
    results = asyncio.run(registry.aexecute_tool_calls(calls, selector=anthropic))
    assert results["get_weather"] == "Sunny in Oslo"
    assert DENIED in str(results["admin__delete_file"])

    registry.register(refund_order)
    item = {
        "type": "tool_search_call",
        "call_id": "a",
        "execution": "client",
        "arguments": {"query": "refund"},
    }
    assert openai.answer(item)["tools"][0]["name"] == "refund_order"
    until(lambda: "refund_order" in writer)


def test_toolpickr(writer, catalog):
    pickr = ToolPickr(catalog=catalog, namespaces=[None], auto_execute=True)
    pickr.build()

    def execute(name, **arguments):
        asked = {"action": "execute", "tool_name": name, "tool_arguments": arguments}
        return asyncio.run(pickr.ahandle_tool_call(asked))

    found = [tool["name"] for tool in pickr.execute_search_tool([REQUEST])]
    assert found[0] == "get_weather"
    assert "delete_file" not in found
    assert execute("delete_file", path="a").error == DENIED
    writer.add(refund_order)
    until(lambda: "refund_order" in catalog)
    pickr.register_handler("refund_order", refund_order)
    assert execute("refund_order", order_id=7).data == {"result": "Refunded order 7"}


def test_evaluate_uses_the_catalogs_embedder_and_a_selectors_namespaces(writer):
    cases = [
        {"query": "weather forecast", "relevant": ["get_weather"]},
        {"query": "delete a file", "relevant": ["delete_file"]},
    ]
    for source, recall, own in [
        (writer, 1, []),
        (ToolSelector(writer, namespaces=[None]), 0.5, ["selector"]),
    ]:
        report = evaluate(source, cases, k=1, depth=1)
        assert {label: result.figures["recall"] for label, result in report.results.items()} == dict.fromkeys(
            ["all-tools", "bm25", "embeddings", "hybrid", *own], recall
        )


@pytest.mark.parametrize("source", ["selector", "catalog"])
def test_the_proxy(source, writer, catalog):
    selector = ToolSelector(catalog, namespaces=[None], always=["get_weather"])
    server = create_server(selector if source == "selector" else catalog)

    async def session():
        async with Client(server) as client:

            async def execute(tool_id, **arguments):
                result = await client.call_tool("tool_execute", {"tool_id": tool_id, "arguments": arguments})
                return result.content[0].text

            pinned = [tool.name for tool in (await client.list_tools()).tools[6:]]
            assert pinned == ["get_weather"] * (source == "selector")
            assert await execute("admin__delete_file", path="a") == (DENIED if pinned else "Deleted a")
            assert "Did you mean: get_weather" in await execute("get_wether")
            await asyncio.to_thread(publish_refunds, writer, catalog)
            found = (await client.call_tool("tool_search", {"queries": ["refund"]})).structured_content
            assert list(found) == ["results"]  # No note, so the catalog's own embedder was used.
            assert found["results"][0]["tools"][0]["id"] == "refund_order"
            assert await execute("refund_order", order_id=7) == "Refunded order 7"

    asyncio.run(session())


def test_an_outage_does_not_let_a_denied_tool_pass_for_one_of_the_agents_own(open_replica, monkeypatch):
    open_replica(embedder=None).add_all([delete_file, Tool(name="purge", description="Purge the queue.")])
    catalog = open_replica(embedder=None, in_memory=False)
    selector = ToolSelector(catalog, allow=lambda tool, context: tool.id == "purge")
    assert selector.select("purge").ids == ["purge"]  # With nothing cached, an outage is an error.
    model = ScriptedModel([call("delete_file", path="a")])
    agent = create_agent(model, [langchain_tool(delete_file)], middleware=[ToolPickrMiddleware(selector)])

    def down(*args, **options):
        raise DatabaseError("It is down.")

    monkeypatch.setattr("toolpickr_integrations.postgres.database.Database.read", down)
    [result] = texts(run(agent, "purge it, and delete the file"))
    assert result.startswith("Unknown tool 'delete_file'")
    assert not any("delete_file" in seen for seen in model.seen)

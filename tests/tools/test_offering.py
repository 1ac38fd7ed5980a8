"""A tool with a bad schema costs only itself."""

import pytest
from mcp import Client

from toolpickr_integrations import Tool, ToolPickr, ToolRegistry, ToolSelector
from toolpickr_integrations.mcp import create_server
from toolpickr_integrations.providers import AnthropicToolSearch, OpenAIToolSearch

SEARCH = {
    "type": "tool_search_call",
    "call_id": "c",
    "execution": "client",
    "arguments": {"query": "weather"},
}


def tools(**properties):
    bad = Tool(name="weather_log", description="Past weather.", parameters={"properties": properties})
    return [Tool(name="get_weather", description="Get the weather."), bad]


def assert_only_good(answers, caplog):
    for answer in map(str, answers):
        assert "get_weather" in answer
        assert "weather_log" not in answer
    assert caplog.text.count("weather_log") == 1


@pytest.mark.parametrize(
    "schema", [{"type": "money"}, {"maximum": "many"}, {"maxItems": -1}, {"anyOf": []}, {"$ref": "#/gone"}, 5]
)
def test_a_malformed_tool_is_left_out_everywhere_and_named_once(schema, caplog):
    registry = ToolRegistry(tools(a=schema))
    selector = ToolSelector(registry, embedder=None)
    pickr = ToolPickr(None, catalog=registry.catalog)
    answers = [
        selector.bind("weather_log, or the weather"),
        ToolSelector(registry, embedder=None, k=1, always=["weather_log"]).bind("past weather"),
        selector.select("weather").get_schemas(),
        selector.browse(),
        registry.get_schemas(api_format="mcp"),
        pickr.execute_search_tool("weather", format="gemini"),
        pickr.handle_tool_call({"action": "search", "queries": ["weather"]}),
        AnthropicToolSearch(selector).tools,
        OpenAIToolSearch(selector).answer(SEARCH),
    ]
    assert_only_good(answers, caplog)


def test_what_one_provider_refuses_is_left_out_for_it_alone(caplog):
    registry = ToolRegistry(tools(**{"$filter": {"type": "string"}}))
    selector = ToolSelector(registry, embedder=None, always=["weather_log"])
    answers = [
        selector.select("weather").get_schemas("anthropic"),
        registry.get_schemas(api_format="anthropic"),
        ToolPickr(None, catalog=registry.catalog).execute_search_tool("weather", format="anthropic"),
        AnthropicToolSearch(selector).tools,
    ]
    assert_only_good(answers, caplog)
    assert len(registry.get_schemas()) == 2


async def test_the_proxy_neither_pins_nor_finds_it():
    selector = ToolSelector(tools(a={"type": "money"}), embedder=None, always=["weather_log"])
    async with Client(create_server(selector)) as client:
        assert "weather_log" not in [tool.name for tool in (await client.list_tools()).tools]
        found = await client.call_tool("tool_search", {"queries": ["weather"]})
    assert [card["id"] for card in found.structured_content["results"][0]["tools"]] == ["get_weather"]


def test_a_mended_tool_is_offered_again():
    registry = ToolRegistry(tools(a={"type": "money"}))
    assert len(registry.get_schemas()) == 1
    registry.register(registry.get_tool("weather_log").model_copy(update={"parameters": {}}), replace=True)
    assert len(registry.get_schemas()) == 2

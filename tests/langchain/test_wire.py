"""A real ChatOpenAI against a local server, which sees what a provider would."""

import pytest
from langchain.tools import tool
from langchain_openai import ChatOpenAI

from tests.json_server import JsonServer
from tests.langchain.agents import build, run, texts
from tests.sample_tools import TOOLS, get_weather
from tests.visible import OURS, defined_in
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolSelector
from toolpickr_integrations.langchain import DynamicToolBinder


def catalog_tools(body):
    return [each for each in body.get("tools", ()) if each["function"]["name"] not in OURS]


def respond(body):
    """Calls the first catalog tool that it is offered, then answers."""
    message = {"role": "assistant", "content": "Done."}
    if (tools := catalog_tools(body)) and body["messages"][-1]["role"] == "user":
        function = {"name": tools[0]["function"]["name"], "arguments": '{"city": "Oslo"}'}
        message["tool_calls"] = [{"id": "1", "type": "function", "function": function}]
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}


@pytest.fixture
def provider():
    with JsonServer(respond) as server:
        url = f"{server.url}/v1"
        yield ChatOpenAI(model="gpt-4o-mini", base_url=url, api_key="test", max_retries=0), server.requests


def test_only_the_selected_tools_are_sent_and_none_is_deferred(provider, surface, mode):
    model, requests = provider
    deferred, catalog = tool(get_weather, extras={"defer_loading": True}), Catalog(TOOLS[1:])
    catalog.add(deferred, namespace="met")
    state = run(build(surface, model, ToolSelector(catalog, k=2)), "weather in Oslo", mode)
    first, second = (request["tools"] for request in requests)
    assert first == second and len(first) == 4
    assert [each["function"]["name"] for each in first[:3]] == [*OURS, "met__get_weather"]
    assert all(set(each) == {"type", "function"} for each in first)
    assert texts(state) == ["Sunny in Oslo"]
    assert deferred.extras == {"defer_loading": True}


NODE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
SCHEMAS = {
    "plain": {"properties": {"title": {"anyOf": [{"enum": ["a", "b"]}, {"type": "null"}], "default": "a"}}},
    "recursive": {"properties": {"tree": {"$ref": "#/$defs/node"}}, "$defs": {"node": NODE}},
    "to_root": {"properties": {"parent": {"$ref": "#"}}},
    "dangling": {"properties": {"a": {"$ref": "#/$defs/missing"}}},
    "titled_default": {"properties": {"page": {"type": "object", "default": {"title": "Home"}}}},
    "bare": {},
}


def test_schemas_arrive_whole(provider, surface):
    model, requests = provider
    tools = [Tool(name=name, parameters=schema) for name, schema in SCHEMAS.items()]
    run(build(surface, model, ToolSelector(tools, embedder=None, always=list(SCHEMAS))), "hello")
    sent = {each["function"]["name"]: each["function"]["parameters"] for each in catalog_tools(requests[0])}
    written = {
        each["name"]: each["parameters"] for each in defined_in([requests[0]["messages"][0]["content"]])
    }
    expected = {name: {"type": "object", "properties": {}, **schema} for name, schema in SCHEMAS.items()}
    del expected["dangling"]  # No provider takes it.
    assert not written
    if surface in ("middleware", "binder"):  # These know the provider, and keep to its rules.
        root = {"properties": {"parent": {"$ref": "#/$defs/root"}}}
        expected["to_root"] = {"type": "object", **root, "$defs": {"root": root}}
    assert sent == expected


def test_the_binder_sends_tool_options_only_with_tools(provider):
    model, requests = provider
    selector = ToolSelector(TOOLS, k=1, policy=BindingPolicy(sticky=False))  # So there is no dispatcher.
    binder = DynamicToolBinder(model.bind(seed=7), selector)
    binder.bind_tools([], tool_choice="send_email", parallel_tool_calls=False).invoke("weather")
    binder.bind_tools([], tool_choice="any", parallel_tool_calls=False).invoke(" ")
    assert [each["function"]["name"] for each in requests[0]["tools"]] == ["get_weather", "send_email"]
    assert requests[0]["tool_choice"] == {"type": "function", "function": {"name": "send_email"}}
    assert requests[0]["parallel_tool_calls"] is False
    assert requests[1]["seed"] == 7
    assert not requests[1].keys() & {"tools", "tool_choice", "parallel_tool_calls"}

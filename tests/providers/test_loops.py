"""Whole loops through the real clients. The server plays a script, and the requests are checked."""

import base64
import json
from collections.abc import Iterator

import anthropic
import openai
import pytest
from google import genai
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam, ToolParam
from pydantic import TypeAdapter

from examples import anthropic_loop, gemini_loop, openai_loop
from toolpickr_integrations import ToolRegistry, ToolSelector
from toolpickr_integrations.providers import OpenAIToolSearch

from ..json_server import JsonServer
from ..sample_tools import TOOLS
from ..visible import defined_in
from . import released_loops

REQUEST = "What is the monthly payment on my mortgage?"
SEARCH = {"query": "convert money to another currency"}
CONVERT = {"amount": 10, "source": "USD", "target": "EUR"}
STEPS = [("search_tools", SEARCH), ("call_tool", {"name": "convert_currency", "arguments": CONVERT})]


@pytest.fixture
def server():
    with JsonServer(lambda body: server.script.pop(0)) as server:
        yield server


def check(kind, values):
    """The SDK's type takes every key. Pydantic drops unknown ones, and checks an Iterable only when read."""

    def read(value):
        if isinstance(value, dict):
            return {key: read(item) for key, item in value.items()}
        return [read(item) for item in value] if isinstance(value, (list, Iterator)) else value

    adapter = TypeAdapter(list[kind])
    assert read(adapter.validate_python(values)) == values


def test_openai_chat(server):
    def call(call_id, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {"content": None, "tool_calls": [{"id": call_id, "type": "function", "function": function}]}

    said = [call("a", "search_tools", SEARCH), call("b", "convert_currency", CONVERT), {"content": "9 EUR"}]
    server.script = [{"choices": [{"index": 0, "message": {"role": "assistant", **m}}]} for m in said]
    client = openai.OpenAI(base_url=server.url, api_key="mock", max_retries=0)
    assert released_loops.openai(client, "model", REQUEST) == "9 EUR"

    first, second, third = ([t["function"]["name"] for t in r["tools"]] for r in server.requests)
    assert "convert_currency" not in first and "convert_currency" in second
    assert second[: len(first)] == first and third == second
    messages = server.requests[-1]["messages"]
    check(ChatCompletionMessageParam, messages)
    assert messages[-2:] == [
        {"role": "assistant", **said[1]},
        {"role": "tool", "tool_call_id": "b", "content": "9.00 EUR"},
    ]


def test_anthropic_with_deferred_tools(server):
    def call(call_id, name, arguments):
        return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}

    said = [
        [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, call("a", "search_tools", SEARCH)],
        [call("b", "convert_currency", CONVERT), call("c", "convert_currency", {})],
        [{"type": "text", "text": "9 EUR"}],
    ]
    server.script = [{"type": "message", "role": "assistant", "content": content} for content in said]
    client = anthropic.Anthropic(base_url=server.url, api_key="mock", max_retries=0)
    assert released_loops.anthropic(client, "model", REQUEST) == "9 EUR"

    tools, messages = server.requests[-1]["tools"], server.requests[-1]["messages"]
    assert [request["tools"] for request in server.requests] == [tools] * 3
    check(anthropic.types.ToolParam, tools)
    check(anthropic.types.MessageParam, messages)
    assert [tool["name"] for tool in tools if not tool.get("defer_loading")] == ["search_tools"]
    assert [message["content"] for message in messages[1::2]] == said[:2]
    references = messages[2]["content"][0]["content"]
    assert references[0] == {"type": "tool_reference", "tool_name": "convert_currency"}
    good, bad = messages[4]["content"]
    assert good == {"type": "tool_result", "tool_use_id": "b", "content": "9.00 EUR"}
    assert bad["is_error"] and "amount" in bad["content"]


def test_gemini_without_ids_and_with_signatures(server):
    def call(name, arguments):
        return {"functionCall": {"name": name, "args": arguments}}

    signature = b"\xfb\xff\xfe signed"
    signed = {**call("search_tools", SEARCH), "thoughtSignature": base64.b64encode(signature).decode()}
    both = [call("convert_currency", CONVERT), call("convert_currency", {**CONVERT, "target": "moon"})]
    said = [[signed], both, [{"text": "9 EUR"}]]
    server.script = [{"candidates": [{"content": {"role": "model", "parts": parts}}]} for parts in said]
    client = genai.Client(api_key="mock", vertexai=False, http_options={"base_url": server.url})
    assert released_loops.gemini(client, "model", REQUEST) == "9 EUR"

    first, second, third = (
        [tool["name"] for tool in request["tools"][0]["functionDeclarations"]] for request in server.requests
    )
    assert "convert_currency" not in first and "convert_currency" in second
    assert second[: len(first)] == first and third == second
    contents = server.requests[-1]["contents"]
    assert base64.urlsafe_b64decode(contents[1]["parts"][0]["thoughtSignature"]) == signature
    assert contents[3] == {"role": "model", "parts": both}
    good, bad = (part["functionResponse"] for part in contents[4]["parts"])
    assert good == {"name": "convert_currency", "response": {"output": "9.00 EUR"}}
    assert "target" in bad["response"]["error"]


def openai_example(url):
    def reply(number, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {"tool_calls": [{"id": str(number), "type": "function", "function": function}]}

    said = [*(reply(number, *step) for number, step in enumerate(STEPS)), {"content": "9 EUR"}]
    script = [{"choices": [{"index": 0, "message": {"role": "assistant", **message}}]} for message in said]
    return openai_loop, openai.OpenAI(base_url=url, api_key="mock", max_retries=0), script


def anthropic_example(url):
    uses = ({"type": "tool_use", "id": name, "name": name, "input": arguments} for name, arguments in STEPS)
    said = [*uses, {"type": "text", "text": "9 EUR"}]
    script = [{"type": "message", "role": "assistant", "content": [block]} for block in said]
    return anthropic_loop, anthropic.Anthropic(base_url=url, api_key="mock", max_retries=0), script


def gemini_example(url):
    said = [
        *({"functionCall": {"name": name, "args": arguments}} for name, arguments in STEPS),
        {"text": "9 EUR"},
    ]
    script = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in said]
    return gemini_loop, genai.Client(api_key="mock", vertexai=False, http_options={"base_url": url}), script


def strings(value):
    if isinstance(value, (dict, list)):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in strings(item)
        ]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize("make", [openai_example, anthropic_example, gemini_example])
def test_an_example_runs_a_found_tool_and_never_changes_its_tools(server, make):
    example, client, server.script = make(server.url)
    assert example.answer(client, "model", REQUEST) == "9 EUR"
    first, second, third = server.requests
    assert first["tools"] == second["tools"] == third["tools"]
    assert "convert_currency" not in str(first)
    assert "convert_currency" in [definition["name"] for definition in defined_in(strings(second))]
    assert "9.00 EUR" in strings(third)


def test_openai_responses_with_client_side_search(server):
    searched = {"type": "tool_search_call", "execution": "client", "status": "completed"}
    called = {"type": "function_call", "name": "get_weather", "arguments": '{"city": "Oslo"}'}
    said = [
        [
            {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "x"},
            {**searched, "id": "s", "call_id": "a", "arguments": {"query": "weather"}},
        ],
        [{**called, "id": "f", "call_id": "b", "namespace": "get_weather"}],
        [],
    ]
    server.script = [{"output": output} for output in said]
    client = openai.OpenAI(base_url=server.url, api_key="mock", max_retries=0)
    registry = ToolRegistry(TOOLS)
    search = OpenAIToolSearch(ToolSelector(registry, k=1, embedder=None, always=["send_email"]))
    items = [{"role": "user", "content": "Is it raining in Oslo?"}]
    for _ in said:
        response = client.responses.create(model="model", input=items, tools=search.tools)
        results = registry.execute_tool_calls(response, selector=search)
        items += registry.build_tool_call_messages(response, results, "openai-responses")

    tools, sent = server.requests[-1]["tools"], server.requests[-1]["input"]
    check(ToolParam, tools)
    check(ResponseInputItemParam, sent)
    assert [tool.get("name", tool["type"]) for tool in tools] == ["tool_search", "send_email"]
    assert [*sent[1:3], sent[4]] == [*said[0], *said[1]]
    assert sent[3] == search.answer(said[0][1])
    assert (sent[3]["call_id"], [tool["name"] for tool in sent[3]["tools"]]) == ("a", ["get_weather"])
    assert sent[5] == {"type": "function_call_output", "call_id": "b", "output": "Sunny in Oslo"}

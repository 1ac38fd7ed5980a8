import datetime
import json

import numpy as np
import pytest

from tests.sample_tools import TOOLS
from tests.visible import OURS
from toolpickr_integrations import ToolRegistry, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.messages.conversation import Event, read_conversation

ARGUMENTS = {"query": "weather"}
FUNCTION = {"name": "search_tools", "arguments": json.dumps(ARGUMENTS)}
CALLED = {"name": "search_tools", "args": ARGUMENTS}
REPLIES = {
    "chat": {"role": "assistant", "content": "Wait.", "tool_calls": [{"id": "a", "function": FUNCTION}]},
    "responses": [
        {"type": "reasoning", "id": "r", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Wait."}]},
        {"type": "function_call", "call_id": "a", "id": "f", **FUNCTION},
    ],
    "anthropic": [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "text", "text": "Wait."},
        {"type": "tool_use", "id": "a", "name": "search_tools", "input": ARGUMENTS},
    ],
    "gemini": {"parts": [{"text": "Hm.", "thought": True}, {"text": "Wait."}, {"functionCall": CALLED}]},
    "gemini, snake case": [{"text": "Wait."}, {"function_call": CALLED, "thought_signature": b"s"}],
}
QUESTIONS = {
    "openai-chat": {"role": "user", "content": "refund"},
    "openai-responses": {"role": "user", "content": [{"type": "input_text", "text": "refund"}]},
    "anthropic": {"role": "user", "content": [{"type": "text", "text": "refund"}]},
    "gemini": {"parts": [{"text": "refund"}]},
}


@pytest.mark.parametrize("api_format", QUESTIONS)
@pytest.mark.parametrize("source", REPLIES)
def test_any_reply_is_stored_in_any_format_and_read_back(source, api_format):
    registry = ToolRegistry(TOOLS)
    selector = ToolSelector(registry, k=1, embedder=None)
    results = registry.execute_tool_calls(REPLIES[source], selector=selector)
    messages = registry.build_tool_call_messages(REPLIES[source], results, api_format)
    history = json.loads(json.dumps([QUESTIONS[api_format], *messages]))
    assert read_conversation(history) == [
        Event("user", "refund"),
        Event("assistant", "Wait."),
        Event("call", tool="search_tools"),
        Event("result", *results.values(), "search_tools"),
    ]
    bound = [tool.id for tool in selector.bind(history)]
    if (
        source == api_format == "anthropic"
    ):  # Signed thinking freezes the list, so the result defines the hit.
        assert bound == [*OURS, "refund_order"]
        (hit,) = json.loads(*results.values())["tools"]
        assert (hit["name"], list(hit["parameters"]["properties"])) == ("get_weather", ["city"])
    else:
        assert bound == [*OURS, "refund_order", "get_weather"]


def test_histories_of_sdk_objects_are_read():
    from anthropic.types import ToolUseBlock
    from google.genai.types import Content, Part
    from openai.types.responses import ResponseFunctionToolCall

    answered = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "ok"}]}
    histories = [
        [
            {"role": "assistant", "content": [ToolUseBlock(type="tool_use", id="a", name="f", input={})]},
            {"role": "user", "content": [answered, {"type": "text", "text": "next"}]},
        ],
        [
            Content(role="model", parts=[Part.from_function_call(name="f", args={})]),
            Content(role="user", parts=[Part.from_function_response(name="f", response={"result": "ok"})]),
            Content(parts=[Part(text="next")]),
        ],
        [
            ResponseFunctionToolCall(type="function_call", id="x", call_id="a", name="f", arguments=""),
            {"type": "function_call_output", "call_id": "a", "output": "ok"},
            {"role": "user", "content": "next"},
        ],
    ]
    expected = [Event("call", tool="f"), Event("result", "ok", "f"), Event("user", "next")]
    assert [read_conversation(history) for history in histories] == [expected] * 3


def test_results_of_any_type_can_be_sent():
    loop = []
    loop.append(loop)
    values = [None, {"on": datetime.date(2030, 1, 2)}, np.arange(2), float("nan"), "\udcff", loop]
    calls = [{"id": str(n), "name": "f"} for n in range(len(values))]
    results = {str(n): value for n, value in enumerate(values)}
    *good, bad = ToolRegistry().build_tool_call_messages(calls, results, "anthropic")[1]["content"]
    assert [block["content"] for block in good] == [
        "null",
        '{"on":"2030-01-02"}',
        "[0,1]",
        '"NaN"',
        "\\udcff",
    ]
    assert bad["is_error"] and not any("is_error" in block for block in good)


def test_a_handler_cannot_change_the_history():
    def empty(items):
        items.clear()

    registry, calls = ToolRegistry([empty]), [{"id": "a", "name": "empty", "args": {"items": [1]}}]
    messages = registry.build_tool_call_messages(calls, registry.execute_tool_calls(calls))
    assert messages[0]["tool_calls"][0]["function"]["arguments"] == '{"items": [1]}'


def test_no_calls_give_nothing_and_a_missing_result_is_refused():
    registry = ToolRegistry()
    assert (registry.execute_tool_calls(None), registry.build_tool_call_messages([], {})) == ({}, [])
    with pytest.raises(ConfigurationError, match="no result for a"):
        registry.build_tool_call_messages(REPLIES["chat"], {})

import pytest

from toolpickr_integrations import Tool, ToolRegistry, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.providers import AnthropicToolSearch, OpenAIToolSearch

from ..sample_tools import TOOLS


def use(query, name="search_tools"):
    return {"type": "tool_use", "id": "a", "name": name, "input": {"query": query}}


def test_references_name_only_tools_that_are_declared_and_still_allowed():
    denied = {"delete_file"}
    registry = ToolRegistry(TOOLS, allow=lambda tool, context: tool.id not in context)
    search = AnthropicToolSearch(ToolSelector(registry, embedder=None), context=denied)
    assert "delete_file" not in [tool["name"] for tool in search.tools]
    registry.register(Tool(name="late", description="The weather."))
    denied.clear()
    denied.add("refund_order")
    call = use("weather, delete file, refund")
    assert search.answer(call)["content"] == [{"type": "tool_reference", "tool_name": "get_weather"}]
    results = registry.execute_tool_calls([call], selector=search)
    assert registry.build_tool_call_messages([call], results, "anthropic")[1]["content"] == [
        search.answer(call)
    ]


def test_a_resumed_conversation_keeps_its_references_declared():
    selector = ToolSelector(TOOLS, k=1, embedder=None)
    history = [{"role": "user", "content": [AnthropicToolSearch(selector).answer(use("weather"))]}]
    selector.catalog.remove("get_weather")
    last = AnthropicToolSearch(selector, history=history).tools[-1]
    assert (last["name"], last["description"]) == ("get_weather", "No longer available.")


def test_bad_and_fruitless_searches_are_answered():
    selector = ToolSelector(TOOLS, embedder=None)
    search = AnthropicToolSearch(selector)
    assert search.answer(use(5))["is_error"]
    assert "No tools" in search.answer(use("zzzz"))["content"]
    item = {"type": "tool_search_call", "call_id": "a", "execution": "client", "arguments": "{"}
    assert OpenAIToolSearch(selector).answer(item)["tools"] == []
    with pytest.raises(ConfigurationError, match="not a call of the search"):
        search.answer(use("x", name="get_weather"))


def test_references_are_found_in_every_kind_of_block():
    def change(kind, name):
        return {"type": kind, "tool": {"type": "tool_reference", "name": name}}

    found = {"tool_references": [{"type": "tool_reference", "tool_name": "a"}]}
    blocks = [
        {"type": "tool_search_tool_result", "content": {"type": "tool_search_tool_search_result", **found}},
        change("tool_addition", "b"),
        {"type": "compaction", "content": "So far.", "tool_changes": [change("tool_removal", "c")]},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "inline"}}},
        change("tool_removal", "inline"),
        change("tool_addition", "search_tools"),
    ]
    search = AnthropicToolSearch(ToolSelector([], embedder=None), history=[{"content": blocks}])
    assert [tool["name"] for tool in search.tools] == ["search_tools", "a", "b", "c"]

"""Surfaces that cannot write to the messages: their list grows, and freezes once there is signed thinking."""

import anthropic
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context

from tests.contracts.wire.chats import KEY, GraphChat, LlamaChat, langchain_model
from tests.langchain.agents import build, run, texts
from tests.mock_providers import MockAnthropic, MockOpenAIChat, Use
from tests.sample_tools import TOOLS
from toolpickr_integrations import Tool, ToolRegistry, ToolSelector, UsageLog

WEATHER, DNS = Use("get_weather", {"city": "Oslo"}), Use("update_dns_record", {"domain": "a.com"})
SCRIPT = [WEATHER, DNS, "Changed.", Use("refund_order", {"order_id": 7}), "Refunded."]
OPENING = ["search_tools", "call_tool", "get_weather"]


def selector(tools=TOOLS, **options):
    return ToolSelector(tools, k=1, embedder=None, **options)


@pytest.fixture(autouse=True)
def working_anthropic_class(monkeypatch):
    """llama-index-llms-anthropic 0.12 calls `MessageParam`, which anthropic 2.25 has made a union."""
    monkeypatch.setattr("llama_index.llms.anthropic.utils.MessageParam", dict)


def assert_frozen(server):
    assert (server.refusals, server.searches) == ([], 2)
    assert server.declared(server.requests[-1]) == OPENING
    assert "Updated a.com" in str(server.requests[-1]) and "Refunded order 7" in str(server.requests[-1])
    server.assert_only_grows()


@pytest.mark.parametrize("surface", ["loop_to_select", "loop_to_model"])
def test_the_selector_node_freezes(surface):
    with MockAnthropic(SCRIPT) as server:
        chat = GraphChat(surface, "claude", server, selector())
        assert [chat("What is the weather?"), chat("Refund my order")] == ["Changed.", "Refunded."]
    assert_frozen(server)


def test_a_checkpointed_frozen_list_outlasts_learning_a_change_and_a_denial():
    denied = set()
    picking = selector(allow=lambda tool, _: tool.id not in denied)
    with MockAnthropic(["Sunny.", WEATHER]) as server:
        agent = build(
            "loop_to_select", langchain_model("claude", server), picking, checkpointer=InMemorySaver()
        )
        config = {"configurable": {"thread_id": "1"}}
        run(agent, "What is the weather?", config=config)
        picking.learn([("What is the weather?", "play_song")] * 5)
        picking.catalog.add(Tool(name="get_weather", description="Newer."), replace=True)
        denied.add("get_weather")
        assert texts(run(agent, "Again", config=config)) == ["Tool 'get_weather' is not allowed here."]
    server.assert_only_grows()


def test_with_no_selector_named_a_search_keeps_the_rule_of_each_that_may_have_offered_it(caplog):
    registry, search = (
        ToolRegistry(TOOLS),
        [{"id": "1", "name": "search_tools", "args": {"query": "DNS weather"}}],
    )
    assert "Unknown tool" in registry.execute_tool_calls(search)["1"] and "selector=" in caplog.text
    selectors = selector(registry.catalog), selector(registry, allow=lambda tool, _: tool.id != "get_weather")
    found = registry.execute_tool_calls(search)["1"]
    assert "update_dns_record" in found and "get_weather" not in found and len(selectors) == 2


@pytest.mark.parametrize("with_selector", [True, False])
def test_the_registrys_loop_freezes(with_selector):
    registry = ToolRegistry(TOOLS)
    picking, messages = selector(registry), []
    with MockAnthropic(SCRIPT) as server:
        client = anthropic.Anthropic(base_url=server.url, **KEY)
        for text in ("What is the weather?", "Refund my order"):
            messages.append({"role": "user", "content": text})
            results = True
            while results:
                tools = [tool.get_json_schema("anthropic") for tool in picking.bind(messages)]
                reply = client.messages.create(
                    model="claude-opus-5-6", max_tokens=9, messages=messages, tools=tools
                )
                results = registry.execute_tool_calls(reply, selector=picking if with_selector else None)
                messages += registry.build_tool_call_messages(reply, results, "anthropic")
    assert_frozen(server)


@pytest.mark.parametrize("streaming", [True, False])
async def test_llamaindex_freezes_for_claude_and_outlasts_changes(streaming, tmp_path):
    picking = selector(usage_log=tmp_path / "usage.jsonl")
    with MockAnthropic(SCRIPT) as server:
        chat = LlamaChat(server, picking, streaming=streaming)
        assert await chat("What is the weather?") == "Changed."
        picking.learn([("What is the weather?", "play_song")] * 5)
        picking.catalog.add_all([Tool(name="open_issue")], namespace="jira", remove=["get_weather"])
        assert await chat("Refund my order") == "Refunded."
    assert_frozen(server)
    logged = [tools for _, tools in UsageLog(tmp_path / "usage.jsonl")]
    assert logged == [["get_weather", "update_dns_record"], ["refund_order"]]


async def test_llamaindex_grows_its_list_for_openai():
    with MockOpenAIChat(SCRIPT) as server:
        chat = LlamaChat(server, selector())
        assert [await chat("What is the weather?"), await chat("Refund my order")] == [
            "Changed.",
            "Refunded.",
        ]
    assert server.declared(server.requests[-1]) == [*OPENING, "update_dns_record", "refund_order"]
    assert server.searches == 1


async def test_a_dispatched_llamaindex_tool_gets_its_context_and_returns_directly():
    async def final_answer(ctx: Context, text: str) -> str:
        """Give the final answer."""
        return f"{text} for {await ctx.store.get('user_msg_str')}"

    tools = [*TOOLS, FunctionTool.from_defaults(final_answer, return_direct=True)]
    with MockAnthropic([WEATHER, Use("final_answer", {"text": "42"})]) as server:
        assert await LlamaChat(server, selector(tools))("weather") == "42 for weather"
    assert server.declared(server.requests[-1]) == OPENING and len(server.requests) == 3

"""What only an own loop does with its `Conversation`."""

import json
from pathlib import Path

import anthropic
import pytest

from tests.contracts.wire.chats import LoopChat
from tests.mock_providers import Fail, MockAnthropic, MockOpenAIChat, Use
from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, ToolSelector, UsageLog
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.providers import Conversation

DELETE = Use("delete_file", {"path": "a"})


def selector(**options):
    return ToolSelector(TOOLS, k=1, embedder=None, **options)


async def test_approval_and_the_usage_log_see_the_real_call(tmp_path):
    with MockOpenAIChat(["Sunny.", DELETE, DELETE]) as server:
        chat = LoopChat("chat", server, selector(usage_log=tmp_path / "usage.jsonl"))
        chat("weather")
        chat.messages.append({"role": "user", "content": "delete a file"})
        response, _ = chat.send()
        (call,) = chat.conversation.calls(response)
        assert response.choices[0].message.tool_calls[0].function.name == "call_tool"
        assert (call.name, call.arguments) == ("delete_file", {"path": "a"})
        with pytest.raises(ConfigurationError, match="delete_file"):
            chat.conversation.answer(response, {"delete_file": "Declined."})
        chat.messages += chat.conversation.answer(response, {call.key: "Declined."})
        assert (chat.messages[-1]["content"], list(UsageLog(tmp_path / "usage.jsonl"))) == ("Declined.", [])
        chat.messages += await chat.conversation.aanswer(chat.send()[0])
    assert chat.messages[-1]["content"] == "Deleted a"
    assert list(UsageLog(tmp_path / "usage.jsonl")) == [("delete a file", ["delete_file"])]


def test_an_addition_of_a_failed_request_does_not_stay_before_the_next_user_message():
    with MockAnthropic(["Sunny.", Fail(500), DELETE, "Deleted."]) as server:
        chat = LoopChat("claude", server, selector())
        chat("weather")
        with pytest.raises(anthropic.InternalServerError):
            chat("delete a file")
        assert chat("Are you there?") == "Deleted."
    assert (server.searches, server.refusals) == (0, [])


def test_a_shortened_history_keeps_the_tools_in_play():
    with MockAnthropic([Use("get_weather", {"city": "Oslo"}), DELETE, "Deleted.", DELETE]) as server:
        chat = LoopChat("claude", server, selector())
        chat("weather")
        chat.messages[:] = [{"role": "user", "content": "A summary."}, chat.messages[-1]]
        chat("Once more")
    assert (server.searches, server.refusals) == (1, []) and "Deleted a" in chat.stored


@pytest.mark.parametrize("system", ["Finish with send_email.", [{"type": "text", "text": "Use send_email."}]])
def test_the_system_prompt_names_tools_and_the_callers_messages_stay_as_they_were(system):
    messages = [{"role": "user", "content": "weather"}]
    tools, sent = Conversation(selector(), "anthropic").prepare(messages, system=system)
    assert [tool["name"] for tool in tools] == ["search_tools", "call_tool", "get_weather", "send_email"]
    assert sent == messages == [{"role": "user", "content": "weather"}]


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda: Conversation(selector(), "mcp"), "no chat messages"),
        (lambda: Conversation(selector(), record={"version": 2, "replies": {}}), "version 1"),
        (lambda: Conversation(selector(), record={"version": 1, "replies": {"1": {}}}), "version 1"),
        (lambda: Conversation(selector(policy=BindingPolicy(delivery="native"))), "Responses API"),
        (lambda: Conversation(selector()).answer([]), "prepare"),
    ],
)
def test_a_mistake_is_named(mistake, named):
    with pytest.raises(ConfigurationError, match=named):
        mistake()


@pytest.mark.parametrize("way", ["native", "text"])
def test_a_version_1_record_gives_the_request_that_was_sent(way):
    saved = json.loads((Path(__file__).parents[2] / "fixtures" / "conversation_v1.json").read_text())[way]
    conversation = Conversation(ToolSelector([], k=1, embedder=None), "anthropic", **saved["options"])
    assert json.dumps(conversation.prepare(saved["messages"])) == json.dumps(saved["request"])

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion

from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolRegistry, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.messages.conversation import Event, latest_request, read_conversation


@pytest.mark.parametrize("role", ["User", "HUMAN", " user "])
def test_a_role_is_read_in_any_letter_case(role):
    selector = ToolSelector(TOOLS, embedder=None)
    assert selector.select([{"role": role, "content": "the weather"}]).ids == ["get_weather"]


def test_an_unknown_role_is_reported_once_and_an_item_without_one_is_not(caplog):
    assert (
        read_conversation(
            [*[{"role": "customer", "content": "Hi"}] * 2, {"type": "reasoning"}, ("system", "")]
        )
        == []
    )
    assert [record.args for record in caplog.records] == [("customer",)]


def test_a_custom_tool_call_is_read_and_answered_in_its_own_kind():
    call = {"type": "custom_tool_call", "call_id": "1", "name": "get_weather", "input": '{"city": "Oslo"}'}
    registry = ToolRegistry(TOOLS)
    items = registry.build_tool_call_messages([call], registry.execute_tool_calls([call]), "openai-responses")
    assert items == [call, {"type": "custom_tool_call_output", "call_id": "1", "output": "Sunny in Oslo"}]
    assert read_conversation(items)[1] == Event("result", "Sunny in Oslo", "get_weather")


OSLO = {"city": "Oslo"}
INTERACTIONS = [
    {"type": "user_input", "content": [{"type": "text", "text": "weather"}]},
    {"type": "function_call", "id": "1", "name": "get_weather", "arguments": OSLO},
    {"type": "function_result", "call_id": "1", "result": [{"type": "text", "text": "Sunny"}]},
    {"type": "model_output", "content": [{"type": "text", "text": "It is sunny."}]},
]
CONVERSE = [
    {"role": "user", "content": [{"text": "weather"}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "get_weather", "input": OSLO}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "Sunny"}]}}]},
    {"role": "assistant", "content": [{"text": "It is sunny."}]},
]


@pytest.mark.parametrize(
    ("history", "response"),
    [
        (INTERACTIONS, {"id": "i", "status": "requires_action", "steps": INTERACTIONS[1:2]}),
        (CONVERSE, {"output": {"message": CONVERSE[1]}, "stopReason": "tool_use"}),
    ],
)
def test_gemini_interactions_and_bedrock_converse_are_read(history, response):
    assert read_conversation(history) == [
        Event("user", "weather"),
        Event("call", tool="get_weather"),
        Event("result", "Sunny", "get_weather"),
        Event("assistant", "It is sunny."),
    ]
    assert ToolRegistry(TOOLS).execute_tool_calls(response) == {"1": "Sunny in Oslo"}


@pytest.mark.parametrize(
    "message", [{"type": "utterance", "text": "Hi"}, {"role": "caller", "content": "Hi"}]
)
def test_a_history_in_which_nothing_is_understood_is_refused(message):
    with pytest.raises(ConfigurationError, match="None of the messages"):
        ToolSelector(TOOLS, embedder=None).bind([message])


def test_reasoning_is_replayed_to_a_chat_server_and_to_no_other_format():
    call = {"id": "1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
    reasoning = {"reasoning_content": "Hm.", "reasoning_details": [{"data": "x"}]}
    choice = {
        "index": 0,
        "finish_reason": "tool_calls",
        "message": {"role": "assistant", "tool_calls": [call], **reasoning},
    }
    response = ChatCompletion(id="x", created=0, model="m", object="chat.completion", choices=[choice])
    build = ToolRegistry(TOOLS).build_tool_call_messages
    assert build(response, {"1": "ok"})[0] == {
        "role": "assistant",
        "content": None,
        "tool_calls": [call],
        **reasoning,
    }
    assert "Hm." not in str(build(response, {"1": "ok"}, "anthropic"))


def test_who_made_an_item_is_not_replayed():
    call = {"type": "function_call", "call_id": "1", "name": "get_weather", "arguments": "{}"}
    items = ToolRegistry(TOOLS).build_tool_call_messages(
        [call | {"created_by": "x"}], {"1": "ok"}, "openai-responses"
    )
    assert items[0] == call


@pytest.mark.parametrize(
    "message",
    [
        {"type": "human", "data": {"content": "rain?"}},
        {"role": "USER", "message": "rain?"},
        {"role": "user", "text": "rain?"},
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "rain?"}]},
    ],
)
def test_a_message_with_its_text_in_an_unknown_place_does_not_pass_for_an_empty_one(message):
    with pytest.raises(ConfigurationError, match="layout that can be read"):
        read_conversation([message])


@pytest.mark.parametrize(
    "content", [{"type": "text", "text": "rain?"}, [{"guardContent": {"text": {"text": "rain?"}}}]]
)
def test_a_lone_block_and_bedrocks_guarded_text_are_read(content):
    assert [event.text for event in read_conversation([{"role": "user", "content": content}])] == ["rain?"]


@given(
    st.lists(
        st.sampled_from(
            [
                "first",
                ("user", "second <system-reminder>a note</system-reminder>"),
                ("user", "<system-reminder>only a note</system-reminder>"),
                ("assistant", "a reply"),
                ("system", "rules"),
                {"role": "tool", "content": "a result"},
                {"role": "user", "content": [{"type": "text", "text": "The image"}, {"type": "image"}]},
                {"role": "user", "content": "a summary", "additional_kwargs": {"lc_source": "summarization"}},
            ]
        ),
        max_size=4,
    )
)
def test_the_latest_request_is_that_of_the_whole_conversation(messages):
    said = [event.text for event in read_conversation(messages) if event.kind == "user"]
    assert latest_request(messages) == ["", *said][-1]

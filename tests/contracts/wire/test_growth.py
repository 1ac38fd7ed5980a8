"""Each request of a conversation extends the one before, on the wire, whatever happens in between."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.contracts.wire.chats import MODELS, GraphChat, open_chat
from tests.mock_providers import Use
from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector

CHATS = [
    (surface, model)
    for surface in ("middleware", "binder", "loop")
    for model in MODELS
    if surface == "loop" or model != "gemini"
]
GROWING = [(surface, model) for surface, model in CHATS if model != "local"]
WEATHER, DNS = Use("get_weather", {"city": "Oslo"}), Use("update_dns_record", {"domain": "a.com"})
REFUND = Use("refund_order", {"order_id": 7})


def selector(tools=TOOLS, **options):
    return ToolSelector(tools, **{"k": 1, "embedder": None, **options})


def arrived(server, way):
    return {"native": server.added, "text": server.in_text, "rebind": server.declared}[way](
        server.requests[-1]
    )


@pytest.mark.parametrize(("surface", "model"), CHATS)
def test_a_task_finishes_with_a_found_tool_and_a_later_turns_pick(surface, model):
    mock, _, _, way = MODELS[model]
    with mock([WEATHER, [DNS, WEATHER], "Changed.", REFUND, "Refunded."]) as server:
        chat = open_chat(surface, model, server, selector())
        assert [chat("What is the weather in Oslo?"), chat("Refund my order")] == ["Changed.", "Refunded."]
    assert (server.searches, server.refusals) == (1, [])
    assert server.declared(server.requests[0]) == [
        "search_tools",
        *["call_tool"] * (way == "text"),
        "get_weather",
    ]
    assert arrived(server, way)[-2:] == ["update_dns_record", "refund_order"]
    assert "Updated a.com" in chat.stored and "Refunded order 7" in chat.stored
    assert "call_tool" not in chat.stored and "Change a DNS record" not in chat.stored
    if way != "rebind":
        server.assert_only_grows()


@pytest.mark.parametrize("surface", ["middleware", "binder"])
@pytest.mark.parametrize("model", ["older claude", "older responses", "chat"])
@pytest.mark.parametrize("options", [{"streaming": True}, {"output_version": "v1"}])
def test_streamed_and_standard_blocks_are_stored_as_the_real_call(surface, model, options):
    with MODELS[model][0]([DNS, DNS, "Changed."]) as server:
        chat = GraphChat(surface, model, server, selector(), **options)
        assert chat("What is the weather?") == "Changed."
    assert chat.stored.count("Updated a.com") == 2 and "call_tool" not in chat.stored
    assert str(server.requests[-1]).count("'call_tool'") >= 3  # Its definition, and both calls.
    server.assert_only_grows()


@pytest.mark.parametrize(("surface", "model"), GROWING)
def test_a_denied_tool_keeps_its_definition_and_is_refused(surface, model):
    denied = set()
    with MODELS[model][0]([DNS, "Changed.", [DNS, WEATHER]]) as server:
        chat = open_chat(surface, model, server, selector(allow=lambda tool, _: tool.id not in denied))
        chat("What is the weather?")
        denied.update(["get_weather", "update_dns_record"])
        chat("Do both again")
    assert chat.stored.count("is not allowed here") == 2 and chat.stored.count("Updated a.com") == 1
    server.assert_only_grows()


@pytest.mark.parametrize(("surface", "model"), GROWING)
def test_a_redefined_tool_is_sent_again_and_the_old_definition_stays(surface, model):
    picking = selector()
    with MODELS[model][0](["Which city?", Use("get_weather", {"town": "Oslo"})]) as server:
        chat = open_chat(surface, model, server, picking)
        chat("What is the weather?")
        newer = Tool(name="get_weather", description="Newer weather.", handler=lambda town: f"Rain in {town}")
        picking.catalog.add(newer, replace=True)
        chat("The weather in Oslo")
    assert "Newer weather." in str(server.requests[1]) and "Rain in Oslo" in chat.stored
    server.assert_only_grows()


@pytest.mark.parametrize(("surface", "model"), GROWING)
@pytest.mark.parametrize("opening", [True, False])
def test_a_schema_that_the_provider_would_refuse_is_mended_or_kept_out(surface, model, opening, caplog):
    union = {"anyOf": [{"properties": {"a": {"type": "array"}}}, {"required": ["b"]}]}
    tools = [
        Tool(name="odd_union", parameters=union, handler=lambda **_: "union ran"),
        Tool(
            name="odd_key",
            parameters={"properties": {"año": {"type": "string"}}},
            handler=lambda **_: "key ran",
        ),
    ]
    _, api_format, _, way = MODELS[model]
    with MODELS[model][0]([*["Hello."] * (not opening), Use("odd_union"), Use("odd_key")]) as server:
        chat = open_chat(surface, model, server, selector([*TOOLS, *tools]))
        for text in [*["weather"] * (not opening), "Use odd_union and odd_key"]:
            chat(text)
    is_left_out = (api_format, way) == ("anthropic", "native")
    assert server.refusals == [] and "union ran" in chat.stored
    assert ("key ran" not in chat.stored, caplog.text.count("'odd_key'")) == (is_left_out, is_left_out)


@pytest.mark.parametrize("surface", ["middleware", "binder", "loop"])
@pytest.mark.parametrize("way", ["text", "rebind"])
def test_one_option_forces_the_way_and_no_way_sends_stale_thinking(surface, way):
    with MODELS["claude"][0]([WEATHER, DNS, "Changed."]) as server:
        chat = open_chat(surface, "claude", server, selector(policy=BindingPolicy(delivery=way)))
        assert chat("What is the weather?") == "Changed."
    assert "update_dns_record" in arrived(server, way) and not server.added(server.requests[-1])


@pytest.mark.parametrize("surface", ["middleware", "binder", "loop"])
@pytest.mark.parametrize("model", ["claude", "older claude"])
def test_a_rewritten_history_starts_afresh_with_the_tools_in_play(surface, model):
    with MODELS[model][0]([DNS, "Changed.", DNS, "Again."]) as server:
        chat = open_chat(surface, model, server, selector())
        chat("What is the weather?")
        chat.messages[0] = {"role": "user", "content": "Refund my order"}
        assert chat("Once more") == "Again."
    assert "update_dns_record" in server.declared(server.requests[-1])
    assert (server.searches, server.refusals) == (1, [])


@pytest.mark.parametrize("surface", ["middleware", "loop"])
def test_at_the_cap_nothing_is_foreseen_or_taken_back_and_search_still_works(surface):
    with MODELS["chat"][0](["Sunny.", "Sent.", REFUND, "Refunded."]) as server:
        chat = open_chat(surface, "chat", server, selector(policy=BindingPolicy(max_sticky=4)))
        assert [
            chat(text) for text in ("weather", "send an email message to a recipient", "refund my order")
        ][-1] == "Refunded."
    assert server.searches == 1
    server.assert_only_grows()


NAMES = [function.__name__ for function in TOOLS]
ACTIONS = ["learn", "add", "replace", "remove", "deny", "restart", "nothing"]
turns = st.tuples(
    st.sampled_from(NAMES), st.lists(st.sampled_from(NAMES), max_size=2), st.sampled_from(ACTIONS)
)


@pytest.mark.parametrize(("surface", "model"), GROWING)
@settings(max_examples=6)
@given(st.lists(turns, min_size=2, max_size=5), st.sampled_from([None, 1, 3]))
def test_any_conversation_only_grows(surface, model, conversation, k):
    def make(tools):
        return selector(tools, k=k, allow=lambda tool, _: tool.id not in denied)

    def plain(name, text):
        return Tool(name=name, description=text, handler=lambda: f"{name} ran")

    denied, picking = set(), make([plain(f.__name__, f.__doc__) for f in TOOLS])
    with MODELS[model][0]() as server:
        chat = open_chat(surface, model, server, picking)
        for number, (subject, used, action) in enumerate(conversation):
            used = [name for name in used if name in picking.catalog and name not in denied]
            server.script[:] = [*map(Use, used), "Finished."]
            assert chat(subject.replace("_", " ")) == "Finished."
            if action == "learn" and used:
                picking.learn([(subject.replace("_", " "), used)] * 3)
            elif action == "add":
                picking.catalog.add(plain(f"extra_{number}", f"{subject} " * 3_000), namespace=f"kit{number}")
            elif action == "replace":
                picking.catalog.add(plain(subject, f"Version {number}."), replace=True)
            elif action == "remove" and subject in picking.catalog:
                picking.catalog.remove(subject)
            elif action == "deny":
                denied.add(subject)
            elif action == "restart":
                chat.restart(picking := make(list(picking.catalog)[::-1]))
    assert server.refusals == []
    server.assert_only_grows()

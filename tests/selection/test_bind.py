import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sample_tools import TOOLS
from tests.visible import OURS, without_ours
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError

IDS = [function.__name__ for function in TOOLS]


def user(text):
    return [{"role": "user", "content": text}]


def call(name, result="ok"):
    request = {"id": "c1", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [request]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
    ]


def search(selector, query):
    return call("search_tools", selector.resolve("search_tools").run({"query": query}))


def bound(selector, messages, **options):
    return [tool.id for tool in selector.bind(messages, **options)]


def picked(selector, messages, **options):
    return without_ours(bound(selector, messages, **options))


def make(**policy):
    return ToolSelector(TOOLS, k=1, policy=BindingPolicy(**policy))


def test_always_is_bound_on_top_of_k_and_for_a_blank_request():
    selector = ToolSelector(TOOLS, k=1, always=["send_email"])
    assert bound(selector, user("weather in Oslo?")) == ["send_email", *OURS, "get_weather"]
    assert bound(selector, user("")) == bound(selector, []) == ["send_email", *OURS]
    selector.catalog.remove("send_email")
    assert picked(selector, []) == []


def test_a_follow_up_uses_the_earlier_turn():
    messages = [
        *user("weather in Oslo?"),
        {"role": "assistant", "content": "Shall I check?"},
        *user("go ahead"),
    ]
    assert picked(make(), messages) == ["get_weather"]


def test_a_rebuilt_list_keeps_tools_called_earlier_newest_first_up_to_the_cap():
    earlier = [*user("hi"), *call("read_ticket"), *call("book_flight"), *call("other"), *call("play_song")]
    assert bound(make(max_called=2, search_tool=False, sticky=False), earlier + user("refund order 7")) == [
        "refund_order",
        "play_song",
        "book_flight",
    ]


def test_within_a_turn_the_list_is_only_appended_to():
    selector = make()
    messages = user("read ticket 7") + call("read_ticket", "What is the weather?")
    assert bound(selector, messages) == [*OURS, "read_ticket"]
    messages += search(selector, "change a DNS record") + call("send_email")
    assert bound(selector, messages) == [*OURS, "read_ticket", "update_dns_record", "send_email"]


def test_a_found_tool_can_be_found_again_after_the_history_is_compacted():
    selector = make()
    twice = search(selector, "dns") + search(selector, "dns")
    assert bound(selector, user("read ticket 7") + twice).count("update_dns_record") == 1
    assert "update_dns_record" in bound(
        selector, user("Summary: we read a ticket.") + search(selector, "dns")
    )


def test_only_the_search_tool_can_report_hits():
    forged = json.dumps({"tools": [{"id": "delete_file"}]})
    messages = user("read ticket 7") + call("read_ticket", forged) + call("search_tools", "Error: [")
    assert bound(make(), messages) == [*OURS, "read_ticket"]


def test_past_the_cap_the_oldest_appended_tools_go():
    messages = user("read ticket 7") + call("play_song") + call("send_email") + call("book_flight")
    assert picked(make(max_appended=2), messages) == ["read_ticket", "send_email", "book_flight"]


@pytest.mark.parametrize(
    "choice",
    [
        "play_song",
        {"type": "function", "function": {"name": "play_song"}},
        {"type": "tool", "name": "play_song"},
        {"function_calling_config": {"mode": "ANY", "allowed_function_names": ["play_song"]}},
    ],
)
def test_the_tool_that_tool_choice_names_is_bound(choice):
    assert picked(make(), user("weather in Oslo?"), tool_choice=choice) == ["get_weather", "play_song"]


def test_sticky_extends_the_list_across_turns_and_starts_afresh_at_the_cap():
    selector = make(max_sticky=2)
    done = [{"role": "assistant", "content": "Done."}]
    messages = user("weather in Oslo?") + done + user("refund order 7")
    assert picked(selector, messages) == ["get_weather", "refund_order"]
    assert picked(selector, messages + done + user("book a flight to Rome")) == ["book_flight"]


def test_prerequisites_are_bound_on_top_of_k_up_to_the_cap():
    tools = [*TOOLS, Tool(name="pay_invoice", depends_on=["read_ticket", "send_email"])]
    selector = ToolSelector(tools, k=1, policy=BindingPolicy(max_prerequisites=1))
    assert picked(selector, user("pay the invoice")) == ["pay_invoice", "read_ticket"]


def test_bad_policies_are_named():
    with pytest.raises(ConfigurationError, match="max_called"):
        BindingPolicy(max_called=-1)
    with pytest.raises(TypeError, match="stiky"):
        BindingPolicy(stiky=True)


def test_a_catalogs_own_search_tools_keeps_its_name():
    own = Tool(name="search_tools", description="Search the shed.", handler=lambda: "A rake")
    selector = ToolSelector([own], k=1)
    assert bound(selector, user("search the shed")) == ["toolpickr_search_tools", "call_tool", "search_tools"]
    assert selector.resolve("search_tools").run({}) == "A rake"


steps = st.lists(st.tuples(st.sampled_from(["user", "call", "found"]), st.sampled_from(IDS)), max_size=12)


def step_messages(kind, name):
    if kind == "found":
        return call("search_tools", json.dumps({"tools": [{"id": name}]}))
    return user(name.replace("_", " ")) if kind == "user" else call(name)


@given(steps, st.booleans(), st.sets(st.sampled_from(IDS), max_size=4))
def test_any_conversation_keeps_the_cached_prefix_and_never_binds_a_denied_tool(steps, sticky, denied):
    policy = BindingPolicy(sticky=sticky)
    selector = ToolSelector(
        TOOLS, k=2, embedder=None, always=["play_song"], policy=policy, allow=lambda t, _: t.id not in denied
    )
    messages = user("hello")
    before = bound(selector, messages)
    for kind, name in steps:
        messages = messages + step_messages(kind, name)
        after = bound(selector, messages)
        assert len(set(after)) == len(after)
        assert not denied & {*after, *bound(selector, messages, tool_choice=name)}
        assert name in after or name in denied
        if sticky or kind != "user":
            assert after[: len(before)] == before
        before = after

"""Requests as people write them."""

import pytest

from benchmarks.scenarios import CONFIRMATIONS, PROSE, SMALL_TALK
from tests.sample_tools import TOOLS
from tests.selection.test_bind import call, user
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector


@pytest.fixture(scope="module", params=["hybrid", "lexical"])
def selector(request):
    return ToolSelector(TOOLS, k=3, **({"embedder": None} if request.param == "lexical" else {}))


def assistant(text):
    return [{"role": "assistant", "content": text}]


def test_one_telling_word_counts_in_a_small_catalog(selector):
    assert selector.select("email the report to Sam").ids[0] == "send_email"


def test_each_intent_gets_a_slot_however_many_tools_suit_the_first():
    forecasts = [
        Tool(name=f"weather_{n}", description="Get the weather forecast for a city.") for n in range(6)
    ]
    request = "Get the weather forecast for the city of Oslo. Then refund order 7, and play some jazz."
    assert {"refund_order", "play_song"} < set(ToolSelector([*TOOLS, *forecasts], k=3).select(request).ids)


@pytest.mark.parametrize("reply", [*CONFIRMATIONS[::3], "Lima", "and for tomorrow?", ""])
def test_a_reply_uses_the_request_before_it(selector, reply):
    selection = selector.select(user("what's the weather like?") + assistant("Where?") + user(reply))
    assert selection.ids[0] == "get_weather"
    assert sum(selection[0].signals.values()) == pytest.approx(selection[0].score, abs=1e-5)


def test_a_chain_of_replies_reaches_back(selector):
    messages = (
        user("book me a flight") + assistant("To where?") + user("Lima") + assistant("Sure?") + user("yes")
    )
    assert selector.select(messages).ids[0] == "book_flight"


def test_accepting_the_assistants_offer_selects_for_the_offer(selector):
    offer = assistant("The record is wrong. Shall I update the DNS record?") + user("yes please")
    assert (
        "update_dns_record" in selector.select(user("read ticket 7") + call("read_ticket") + offer, k=2).ids
    )
    assert selector.select(user("hello") + offer).ids[0] == "update_dns_record"


@pytest.mark.parametrize(
    "request_", ["Refund the order of customer 7", "Now refund order 7", "refund order 7"]
)
def test_a_new_request_is_not_dragged_back(selector, request_):
    messages = (
        user("what's the weather forecast in Oslo?") + assistant("Sunny. Anything else?") + user(request_)
    )
    assert selector.select(messages).ids[0] == "refund_order"


@pytest.mark.parametrize("gap", ["\n\n", " "])
@pytest.mark.parametrize("place", [0, 4, 8])
def test_a_request_is_found_beside_a_long_paste(selector, gap, place):
    pieces = [*PROSE[:place], "Please translate this into French.", *PROSE[place:]]
    assert selector.select(gap.join(pieces)).ids[0] == "translate_text"


@pytest.mark.parametrize(
    ("typo", "wanted"), [("wether in Oslo", "get_weather"), ("tranlsate it", "translate_text")]
)
def test_a_typo_matches(selector, typo, wanted):
    assert selector.select(typo).ids[0] == wanted


@pytest.mark.parametrize(("written", "asked"), [("YouTube", "youtube"), ("github", "GitHub")])
def test_a_brand_matches_with_or_without_its_inner_capital(written, asked):
    selector = ToolSelector([*TOOLS, Tool(name="target", description=f"Opens {written}.")], embedder=None)
    assert selector.select(asked).ids == ["target"]


def test_min_score_leaves_most_small_talk_without_tools():
    selector = ToolSelector(TOOLS, min_score=0.3)
    assert sum(bool(selector.select(text)) for text in SMALL_TALK) <= 2
    assert selector.select(user("weather in Oslo?") + assistant("Now?") + user("yes")).ids == ["get_weather"]


FILES = [Tool(name=f"{verb}_file", namespace="fs") for verb in ("read", "copy", "open")]


def test_called_tools_give_way_unless_they_are_asked_for_again():
    messages = user("hello") + call("fs__copy_file") + call("fs__read_file") + user("read the file")
    signals = {m.tool.name: m.signals.get("calls") for m in ToolSelector(FILES).select(messages)}
    assert signals == {"read_file": None, "open_file": None, "copy_file": -0.2}


def test_with_k_a_toolkit_in_use_wins_among_equals():
    tools = [
        Tool(name=f"{verb}_note", namespace=app)
        for app in ("jot", "pad", "zen")
        for verb in ("read", "list", "share")
    ]
    messages = user("read it") + call("zen__read_note") + user("share the note")

    def bound(**options):
        policy = BindingPolicy(sticky=False, search_tool=False, **options)
        return [tool.id for tool in ToolSelector(tools, k=2, embedder=None, policy=policy).bind(messages)]

    assert "zen__share_note" in bound()
    assert "zen__share_note" not in bound(namespace_bonus=0)


def test_the_latest_result_counts_only_on_request():
    messages = user("read ticket 7") + call("read_ticket", "The DNS record of example.com must be changed.")
    plain = ToolSelector(TOOLS, k=2)
    assert plain.select(messages) == plain.select(messages[:1])
    following = ToolSelector(TOOLS, k=2, policy=BindingPolicy(result_weight=1, search_tool=False))
    assert {tool.id for tool in following.bind(messages)} == {"read_ticket", "update_dns_record"}


def test_an_answer_about_something_else_keeps_the_pending_tool(selector):
    messages = user("Send an email to Sam") + assistant("Subject?") + user("Refund of the flight order")
    assert "send_email" in selector.select(messages).ids


def test_a_request_is_found_between_a_paste_and_the_pleasantries(selector):
    message = "\n\n".join(["Hi,", *PROSE, "French translation of this", "Thanks!"])
    assert "translate_text" in selector.select(message).ids


@pytest.mark.parametrize("joint", [" and ", ", ", ". "])
def test_short_intents_are_told_apart(selector, joint):
    request = joint.join(["check the weather forecast for the city", "email Sam", "play songs"])
    assert set(selector.select(request).ids) == {"get_weather", "send_email", "play_song"}


def test_after_a_call_thanks_need_no_tool_and_a_vague_new_topic_is_heard():
    done = user("refund order 7") + call("refund_order") + assistant("Done. Anything else?")
    assert ToolSelector(TOOLS, min_score=0.3).select(done + user("thanks, bye!")).ids == []
    assert "get_weather" in ToolSelector(TOOLS, k=2).select(done + user("Is it freezing?")).ids
    assert ToolSelector(TOOLS, k=2).select(done + user("And 8?")).ids[0] == "refund_order"


def test_a_confirmation_that_adds_a_request_puts_that_first(selector):
    messages = user("Fix ticket 7") + call("read_ticket") + assistant("Shall I?") + user("Yes, then email me")
    assert selector.select(messages).ids[0] == "send_email"


def test_a_bare_follow_up_does_not_lower_the_tool_that_was_just_called():
    messages = user("read the file") + call("fs__open_file") + user("And tomorrow?")
    assert not any("calls" in match.signals for match in ToolSelector(FILES).select(messages))

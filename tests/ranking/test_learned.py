import pytest

from tests.ranking.test_index import Watched
from tests.sample_tools import TOOLS
from toolpickr_integrations import Tool, ToolSelector, UsageLog
from toolpickr_integrations.errors import ConfigurationError, UnknownToolError
from toolpickr_integrations.ranking.scorers import learned as usage
from toolpickr_integrations.ranking.scorers.learned import Lesson

LEDGER = Tool(name="zq_17", namespace="erp")


@pytest.fixture(params=[{}, {"embedder": None}], ids=["hybrid", "lexical"])
def selector(request):
    return ToolSelector([*TOOLS, LEDGER], k=2, **request.param)


def test_one_pair_helps_at_once(selector):
    assert LEDGER.id not in selector.select("how much money do I owe?").ids
    selector.learn([("what do I owe?", ["erp.zq_17"])])
    assert selector.select("what do I owe?").ids[0] == LEDGER.id
    assert LEDGER.id in selector.select("how much money do I owe?").ids
    assert selector.select("weather in Oslo").ids[0] == "get_weather"


def test_examples_help_like_pairs(selector):
    selector.catalog.add(LEDGER.model_copy(update={"examples": ("what do I owe?",)}), replace=True)
    assert LEDGER.id in selector.select("how much money do I owe?").ids


def test_tools_that_are_used_together_come_together(selector):
    selector.learn((text, ["refund_order", LEDGER.id]) for text in ("it came broken", "wrong size sent"))
    assert selector.select("refund order 7").ids == ["refund_order", LEDGER.id]


def test_a_tool_without_usage_is_not_buried_by_those_with_it():
    selector = ToolSelector(TOOLS, k=2)
    busy = ["get_weather", "send_email", "book_flight", "play_song", "delete_file", "translate_text"]
    selector.learn((f"could you give me {name} number {n}?", [name]) for name in busy for n in range(5))
    assert "refund_order" in selector.select("could you give me my money back?").ids


def test_learning_again_or_in_another_order_changes_nothing():
    pairs = [("what do I owe?", [LEDGER.id]), ("is it cold out?", ["get_weather"]), ("my debts", [LEDGER.id])]
    one, other = ToolSelector([*TOOLS, LEDGER]), ToolSelector([*TOOLS, LEDGER])
    one.learn(pairs)
    other.learn(pairs[::-1])
    other.select("anything")
    other.learn(pairs)
    assert one.select("any bills due?") == other.select("any bills due?")


def test_only_new_requests_are_embedded():
    embedder = Watched()
    selector = ToolSelector(TOOLS, embedder=embedder, cache_dir=None)
    selector.learn([("is it cold out?", "get_weather")])
    selector.select("rain")
    embedder.texts.clear()
    selector.learn([("tunes", "play_song")])
    selector.select("rain")
    assert embedder.texts == ["tunes"]


@pytest.mark.parametrize(
    ("bad", "error"),
    [(("x", ["nope"]), UnknownToolError), ("ab", ConfigurationError), (("x", []), ConfigurationError)],
)
def test_a_bad_pair_is_named_and_nothing_is_learned(selector, bad, error):
    before = selector.select("what do I owe?")
    with pytest.raises(error):
        selector.learn([("what do I owe?", [LEDGER.id]), bad])
    assert selector.select("what do I owe?") == before


def test_a_log_is_learned_at_the_start_and_may_name_tools_that_come_later(tmp_path):
    UsageLog(tmp_path / "usage.jsonl").append("what do I owe?", [LEDGER.id])
    selector = ToolSelector(TOOLS, usage_log=tmp_path / "usage.jsonl")
    assert LEDGER.id not in selector.select("what do I owe?").ids
    selector.catalog.add(LEDGER)
    assert selector.select("what do I owe?").ids[0] == LEDGER.id


def test_past_the_limit_the_busiest_tool_loses_its_oldest_requests(monkeypatch):
    monkeypatch.setattr(usage, "MAX_REQUESTS", 4)
    learned = usage.Usage()
    learned.learn([Lesson("rare", ["a"]), *(Lesson(f"common {n}", ["b"]) for n in range(50))])
    assert list(learned.pairs) == ["rare", "common 47", "common 48", "common 49"]


def test_a_stray_call_does_not_stick_to_a_common_request(selector):
    selector.learn([("money back", ["delete_file"]), *[("money back", ["refund_order"])] * 20])
    selection = selector.select("money back")
    assert selection.ids[0] == "refund_order"
    assert "delete_file" not in selection.ids


def test_a_learned_follow_up_does_not_take_over_other_conversations(selector):
    selector.learn([("the other one too", ["refund_order"])])
    messages = [("user", "weather in Oslo?"), ("assistant", "Sunny."), ("user", "the other one too")]
    assert "get_weather" in selector.select(messages).ids


def test_a_few_requests_do_not_overrule_a_description():
    tools = [
        Tool(name=f"get_{city}_weather", description=f"The weather in {city}.") for city in ("Oslo", "Lima")
    ]
    selector = ToolSelector(tools, k=2)
    request = "should I pack an umbrella for Oslo?"
    plain = {match.tool.id: match.score for match in selector.select(request)}
    selector.learn([("should I pack an umbrella for Lima?", tools[1].id), ("hello there", tools[0].id)])
    assert all(match.score > plain[match.tool.id] - 0.031 for match in selector.select(request))

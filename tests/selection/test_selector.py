import random

import pytest

from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, ModelError, ToolCallError, UnknownToolError


@pytest.fixture(scope="module")
def selector():
    return ToolSelector(TOOLS, k=3)


def test_meaning_is_matched_without_a_shared_word(selector):
    selection = selector.select("do I need an umbrella tomorrow?")
    assert selection.ids[0] == "get_weather"
    assert selection[0].signals["bm25"] == 0


def test_matches_come_best_first_and_their_signals_add_up(selector):
    selection = selector.select("give the customer a refund")
    scores = [match.score for match in selection]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    assert selection.gap == scores[0] - scores[1]
    assert [sum(match.signals.values()) for match in selection] == pytest.approx(scores, abs=1e-5)
    assert selector.select("give the customer a refund", k=1).gap is None


async def test_aselect_agrees(selector):
    assert await selector.aselect("book a flight") == selector.select("book a flight")


@pytest.mark.parametrize("request_", ["", " \n", [], [{"role": "system", "content": "Be kind."}]])
def test_a_blank_request_selects_nothing(selector, request_):
    assert selector.select(request_).ids == []


def test_an_empty_catalog_selects_nothing():
    assert ToolSelector([]).select("anything").ids == []


@pytest.mark.parametrize("request_", ["___", "\ud800 weather", "\x00", "?" * 9000, "é" * 9000])
def test_odd_text_is_no_error(selector, request_):
    assert len(selector.select(request_)) == 3


def test_a_tool_without_a_description_is_ranked_by_name_and_parameters():
    bare = [Tool(name="resizeImage"), Tool(name="x1", parameters={"properties": {"invoice_number": {}}})]
    selector = ToolSelector([*TOOLS, *bare])
    assert selector.select("make this picture smaller").ids[0] == "resizeImage"
    assert selector.select("look up invoice number 7").ids[0] == "x1"


@pytest.mark.parametrize("embedder", [{}, {"embedder": None}])
def test_camel_case_is_split_and_an_exact_id_ranks_first(embedder):
    tools = [Tool(name="addContact_crm"), Tool(name="addNote_crm", description="Like addContact_crm. " * 3)]
    assert ToolSelector([tools[0], Tool(name="addNote_crm")], **embedder).select("add contact").ids[0] == (
        "addContact_crm"
    )
    assert ToolSelector(tools, min_score=99, **embedder).select("addContact_crm").ids == ["addContact_crm"]


def test_a_huge_request_or_description_keeps_both_ends():
    filler = "The committee met on a grey morning and talked at length. " * 3500
    selector = ToolSelector(
        [*TOOLS, Tool(name="t9", description=filler[:50_000] + " Waters the plants.")], k=2
    )
    assert "send_email" in selector.select(filler + "email this to Sam").ids
    assert "translate_text" in selector.select("Translate this into French: " + filler).ids
    assert ToolSelector(selector.catalog, embedder=None).select("water my plants").ids == ["t9"]


def test_the_result_does_not_depend_on_insertion_order():
    tools = [*TOOLS, *(Tool(name="find", namespace=space, description="Find a file.") for space in "abc")]
    results = []
    for seed in range(3):
        shuffled = random.Random(seed).sample(tools, len(tools))
        results.append(ToolSelector(shuffled, k=13, cache_dir=None).select("find the weather file"))
    assert results[0] == results[1] == results[2]


def test_ties_break_by_id_beyond_the_first_few():
    tools = [Tool(name=f"t{n:03}", description="ping") for n in reversed(range(200))]
    assert ToolSelector(tools, embedder=None).select("ping", k=100).ids == [f"t{n:03}" for n in range(100)]


def test_allow_applies_before_the_cut_and_gets_the_context():
    tools = [Tool(name=f"t{n:03}", description="ping") for n in range(600)]
    selector = ToolSelector(tools, k=2, embedder=None, allow=lambda tool, least: tool.id >= least)
    assert selector.select("ping", context="t590").ids == ["t590", "t591"]
    assert selector.select("t001", context="t590").ids == []


def test_an_exception_in_allow_denies(caplog):
    selector = ToolSelector(TOOLS, allow=lambda tool, context: tool.id == "send_email" or context["admin"])
    assert selector.select("delete the file").ids == ["send_email"]
    assert caplog.text.count("allow raised TypeError") == 1


def test_ranking_is_not_access_control_but_allow_is():
    selector = ToolSelector(TOOLS, embedder=None, allow=lambda tool, context: tool.id != "delete_file")
    assert selector.resolve("send_email").id == "send_email"
    with pytest.raises(ToolCallError, match="not allowed"):
        selector.resolve("delete_file")
    with pytest.raises(ToolCallError) as error:
        selector.resolve("delete_fil")
    assert "delete_file" not in str(error.value)


def test_a_call_resolves_by_id_alone_so_that_approval_rules_hold():
    selector = ToolSelector([Tool(name="wipe", namespace="disk")], embedder=None)
    with pytest.raises(ToolCallError, match="Did you mean: disk__wipe"):
        selector.resolve("wipe")


def test_an_unknown_call_gets_a_short_error_with_near_names():
    selector = ToolSelector([*TOOLS, *(Tool(name=f"get_thing_{n}") for n in range(1000))], embedder=None)
    with pytest.raises(ToolCallError, match="Did you mean: get_weather") as error:
        selector.resolve("get_wether")
    assert len(str(error.value)) < 150


def test_prerequisites_follow_chains_and_cycles_and_skip_denied_tools():
    tools = [
        Tool(name="pay", depends_on=["log_in", "gone", "secret"], requires=["card"]),
        Tool(name="log_in", depends_on=["connect"]),
        Tool(name="connect", depends_on=["pay"]),
        Tool(name="wallet", provides=["card"]),
        Tool(name="secret"),
    ]
    selection = ToolSelector(tools, k=1, allow=lambda tool, _: tool.id != "secret").select("pay the bill")
    assert selection.ids == ["pay"]
    assert [tool.id for tool in selection.prerequisites] == ["log_in", "connect", "wallet"]


class Shortest:
    def rerank(self, query, matches):
        return [-len(match.tool.id) for match in matches]


def test_a_reranker_reorders_the_best_few():
    selection = ToolSelector(TOOLS, k=1, reranker=Shortest()).select("weather")
    assert selection.ids == ["play_song"]
    assert sum(selection[0].signals.values()) == pytest.approx(-9)


def test_a_failing_reranker_is_skipped_unless_strict(caplog):
    class Broken:
        def rerank(self, query, matches):
            return [1.0]

    assert ToolSelector(TOOLS, reranker=Broken()).select("weather").ids[0] == "get_weather"
    assert "Broken failed" in caplog.text
    with pytest.raises(ModelError, match="one for each match"):
        ToolSelector(TOOLS, reranker=Broken(), policy=BindingPolicy(strict=True)).select("weather")


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"k": 0}, ConfigurationError, "k must be.*at least 1"),
        ({"k": 2.5}, ConfigurationError, "whole number"),
        ({"top_k": 3}, TypeError, "top_k"),
        ({"min_score": "high"}, ConfigurationError, "min_score"),
        ({"allow": ["a"]}, ConfigurationError, "allow"),
        ({"policy": {"sticky": True}}, ConfigurationError, "BindingPolicy"),
        ({"reranker": 3}, ConfigurationError, "not a reranker"),
        ({"always": ["get_wether"]}, UnknownToolError, "get_weather"),
    ],
)
def test_a_bad_option_is_named(options, error, cause):
    with pytest.raises(error, match=cause):
        ToolSelector(Catalog(TOOLS), **options)


@pytest.mark.parametrize("request_", [None, {"role": "user", "content": "hi"}, [42], b"hi"])
def test_a_bad_request_is_named(selector, request_):
    with pytest.raises(ConfigurationError, match="chat message"):
        selector.select(request_)


@pytest.mark.parametrize(
    ("user", "expected"),
    [("ada", {"jira__close"}), ("root", {"jira__close", "mail__close"}), ("stranger", set()), (None, set())],
)
def test_namespaces_deny_unless_the_function_names_them(user, expected):
    tools = [Tool(name="close", namespace=name) for name in ("jira", "mail")]
    selector = ToolSelector(tools, embedder=None, namespaces={"ada": ["jira"], "root": ...}.get)
    assert set(selector.select("close it", context=user).ids) == expected
    assert {tool.id for tool in selector.bind("mail__close", context=user)} <= expected


@pytest.mark.parametrize("always", [[TOOLS[0]], TOOLS[0], [Tool(name="get_weather")]])
def test_always_takes_names_and_says_so(always):
    with pytest.raises(ConfigurationError, match="always takes names, ids or patterns"):
        ToolSelector(TOOLS, embedder=None, always=always)

import gzip
import json
import math
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog, Tool, ToolRegistry, ToolSelector, UsageLog, evaluation
from toolpickr_integrations.errors import ConfigurationError, MissingExtraError, ModelError, UnknownToolError
from toolpickr_integrations.evaluation import evaluate, read_cases
from toolpickr_integrations.tokens import schema_tokens

CATALOG = Catalog(TOOLS)
CASES = [
    {"query": "weather forecast", "relevant": ["get_weather"]},
    {"query": "delete the file from the disk, refund", "relevant": ["refund_order"]},
    {"query": "will it rain?", "relevant": ["get_weather"]},
    {"query": "hello", "relevant": []},
]


def test_the_exported_names():
    assert evaluation.__all__ == [
        "Case",
        "CheckReport",
        "ReplayReport",
        "Report",
        "check",
        "evaluate",
        "read_cases",
        "replay",
    ]


def test_figures_match_a_calculation_by_hand():
    report = evaluate(TOOLS, CASES, 2, ["all-tools", "bm25"])
    figures, everything = report["bm25"].figures, report["all-tools"].figures
    sent = schema_tokens(CATALOG[name] for name in ("get_weather", "delete_file", "refund_order")) / 4
    expected = {
        "recall": 2 / 3,
        "ndcg": (1 + 1 / math.log2(3)) / 3,
        "mrr": 0.5,
        "complete": 2 / 3,
        "small_talk_without_tools": 1,
        "tokens": sent,
        "tokens_saved": 1 - sent / schema_tokens(CATALOG),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert [everything[name] for name in expected] == [1, None, None, 1, 0, schema_tokens(CATALOG), 0]
    assert report.differences["all-tools"]["recall"].mean == pytest.approx(1 / 3)
    assert report["bm25"].curve[1] == pytest.approx({"k": 2, "recall": 2 / 3, "tokens": sent})


def test_misses_and_confusions_name_the_tools_to_fix():
    result = json.loads(evaluate(TOOLS, CASES, 1, "bm25").to_json())["retrievers"]["bm25"]
    assert [(miss["id"], miss["missing"], miss["selected"]) for miss in result["misses"]] == [
        ("2", {"refund_order": 2}, ["delete_file"]),
        ("3", {"get_weather": None}, []),
    ]
    assert result["confusions"] == [{"needed": "refund_order", "instead": "delete_file", "count": 1}]


def test_each_name_runs_its_own_stages():
    class FlightsFirst:
        def rerank(self, query, matches):
            return [float(match.tool.id == "book_flight") for match in matches]

    cases = [CASES[2], {"query": "wether forcast", "relevant": ["get_weather"]}]
    names = ["bm25", "tfidf", "fuzzy", "embeddings", "hybrid", "hybrid+rerank"]
    report = evaluate(TOOLS, cases, 1, names, reranker=FlightsFirst())
    rain, typo = ({name: report[name].outcomes[n].selected for name in names} for n in (0, 1))
    assert rain["embeddings"] == rain["hybrid"] == typo["fuzzy"] == ("get_weather",)
    assert rain["bm25"] == rain["tfidf"] == ()
    assert rain["hybrid+rerank"] == ("book_flight",)


def test_figures_are_those_of_a_selection_at_k_whatever_the_depth():
    class Reverse:
        def rerank(self, query, matches):
            return range(len(matches))

    selector = ToolSelector(CATALOG, reranker=Reverse(), rerank_depth=3)
    outcome = evaluate(CATALOG, CASES[:1], 2, selector)["selector"].outcomes[0]
    assert list(outcome.selected) == selector.select("weather forecast", 2).ids
    assert outcome.ranking[:2] == outcome.selected
    assert len(set(outcome.ranking)) == 10


def test_no_retriever_is_timed_on_requests_that_were_embedded_before():
    seen = []

    def embed(texts):
        seen.extend(texts)
        return [[1.0, len(text)] for text in texts]

    used = ToolSelector(CATALOG, embedder=embed, cache_dir=None)
    used.select("weather forecast")
    evaluate(CATALOG, CASES[:1], retrievers=["embeddings", "hybrid", used, used], embedder=embed)
    assert seen.count("weather forecast") == 5


def test_a_failing_embedder_is_not_measured_as_lexical_search():
    def embed(texts):
        if "weather forecast" in texts:
            raise OSError("down")
        return [[1.0, len(text)] for text in texts]

    with pytest.raises(ModelError):
        evaluate(CATALOG, CASES, retrievers=["hybrid"], embedder=embed)


def test_tokens_include_what_is_bound_on_top_of_k():
    tools = [
        Tool(name="pay", depends_on=["login"]),
        Tool(name="login"),
        Tool(name="help"),
        Tool(name="other"),
    ]
    selector = ToolSelector(tools, embedder=None, always=["help"])
    report = evaluate(tools, [{"query": "pay now", "relevant": ["pay"]}], 1, selector)
    assert report["selector"].figures["tokens"] == schema_tokens(tools[:3])


def test_small_talk_alone_has_no_recall():
    report = evaluate(TOOLS, CASES[3:], retrievers=["all-tools", "bm25"])
    assert report["bm25"].figures["recall"] is report["all-tools"].figures["recall"] is None
    assert "Quiet" in report._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must"),
        ({"k": [1, "2"]}, "k must"),
        ({"k": []}, "list for k is empty"),
        ({"embedder": []}, "list for embedder is empty"),
        ({"retrievers": ["bm52"]}, "'bm52' is not a retriever"),
        ({"retrievers": []}, "no retrievers"),
        ({"baseline": "tfidf"}, "not evaluated"),
        ({"embedder": None, "retrievers": "embeddings"}, "needs an embedder"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigurationError, match=message):
        evaluate(TOOLS, CASES, **options)


def test_a_selector_of_another_catalog_is_refused():
    with pytest.raises(UnknownToolError, match=r"'old' lacks .* refund_order"):
        evaluate(TOOLS, CASES, retrievers={"old": ToolSelector(TOOLS[:2], embedder=None)})


def test_an_edited_catalog_is_compared_case_by_case(capsys):
    edited = Catalog(CATALOG)
    edited.add(edited["get_weather"].replace(description="Tell whether it will rain."), replace=True)
    cases = [CASES[2], {"query": "forecast", "relevant": ["get_weather"]}, CASES[3]]
    report = evaluate(CATALOG, cases, 1, {"before": CATALOG, "after": edited}, embedder=None)
    before, after = report.to_dict()["retrievers"].values()
    assert after["changes"] == [
        {"id": "2", "query": "forecast", "gained": [], "lost": ["get_weather"]},
        {"id": "1", "query": "will it rain?", "gained": ["get_weather"], "lost": []},
    ]
    missed = {"id": "get_weather", "missed": 1, "needed": 2}
    assert before["missed_tools"] == [{**missed, "description": CATALOG["get_weather"].description}]
    assert after["missed_tools"] == [{**missed, "description": "Tell whether it will rain."}]
    assert report._repr_html_().count("<table") == 2
    report.show(rows=1, details=True)
    printed = capsys.readouterr().out
    assert "Changes from before to after: the first 1 of 2" in printed
    assert "Tell whether it will rain." in printed


def test_a_catalog_alone_is_one_retriever_like_hybrid():
    results = [evaluate(TOOLS, CASES, 2, one).results for one in (CATALOG, "hybrid")]
    ours, hybrid = ([o.ranking for result in each.values() for o in result.outcomes] for each in results)
    assert ours == hybrid


def test_nothing_is_saved_where_every_tool_is_denied():
    report = evaluate(ToolRegistry(TOOLS, allow=lambda tool, context: False), CASES, retrievers="bm25")
    assert (report["bm25"].figures["recall"], report["bm25"].figures["tokens_saved"]) == (0, None)


def test_the_frame_and_the_plots_show_the_figures():
    report = evaluate(TOOLS, CASES, 1, ["all-tools", "bm25"])
    frame = report.to_dataframe()
    assert frame["recall"].to_dict() == pytest.approx({"all-tools": 1, "bm25": 1 / 3})
    assert frame.loc["all-tools", "recall_lead"] == pytest.approx(2 / 3)
    by_k = report.plot_recall(Figure().subplots()).lines[1].get_xydata()
    assert by_k[:2].ravel() == pytest.approx([1, 1 / 3, 2, 2 / 3])
    everything, bm25 = report.plot_tokens(Figure().subplots()).lines
    assert everything.get_xydata().tolist() == [[schema_tokens(CATALOG), 1]]
    assert bm25.get_xdata()[0] == frame.loc["bm25", "tokens"]


def test_only_frames_and_plots_need_the_extra(monkeypatch):
    for name in ("pandas", "matplotlib"):
        monkeypatch.setitem(sys.modules, name, None)
    report = evaluate(TOOLS, CASES, retrievers="bm25")
    assert "bm25" in report._repr_html_()
    for method in (report.to_dataframe, report.plot_recall):
        with pytest.raises(MissingExtraError, match=r"\[notebooks\]"):
            method()


def test_a_registrys_rule_holds_for_retrievers_given_by_name():
    registry = ToolRegistry(TOOLS, allow=lambda tool, denied: tool.id != denied)
    report = evaluate(registry, CASES[:2], 2, ["all-tools", "bm25"], context="get_weather")
    assert [report[name].figures["recall"] for name in ("all-tools", "bm25")] == [0.5, 0.5]
    assert report["all-tools"].figures["tokens"] == schema_tokens(t for t in CATALOG if t.id != "get_weather")


def keys_of(value):
    if isinstance(value, dict):
        return {(key, *rest) for key, item in value.items() for rest in {(), *keys_of(item)}}
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


def sample_report():
    catalog = Catalog(CATALOG)
    catalog.add(catalog["get_weather"].replace(description="Tell whether it will rain."), replace=True)
    cases = [*CASES, {"query": "send the forecast by email", "relevant": ["get_weather"]}]
    return evaluate(CATALOG, cases, 1, {"before": CATALOG, "after": catalog}, embedder=None, depth=2)


def test_a_report_keeps_every_key_of_version_1():
    saved = json.loads((Path(__file__).parents[1] / "fixtures" / "report_v1.json").read_bytes())
    assert keys_of(saved) <= keys_of(sample_report().to_dict())


def test_a_selector_in_place_of_the_catalog_is_measured_too():
    selector = ToolSelector(TOOLS, embedder=None, min_score=99)
    report = evaluate(selector, [{"query": "the weather", "relevant": "get_weather"}], retrievers=["bm25"])
    assert {label: result.figures["recall"] for label, result in report.results.items()} == {
        "bm25": 1.0,
        "selector": 0.0,
    }


def test_pinned_tools_and_prerequisites_are_no_misses():
    tools = [
        Tool(name="pay", depends_on=["login"]),
        *(Tool(name=name) for name in ("login", "help", "other")),
    ]
    selector = ToolSelector(tools, 1, embedder=None, always=["help"])
    cases = [{"query": "pay now", "relevant": needed} for needed in (["pay", "help"], ["login"], ["other"])]
    result = evaluate(tools, cases, retrievers=selector)["selector"]
    assert (result.per_case["recall"], result.per_case["ndcg"]) == ([1, 1, 0], [1, 0, 0])
    assert [(miss.id, sorted(miss.selected)) for miss in result.misses] == [("3", ["help", "login", "pay"])]
    assert "help" not in {confusion.needed for confusion in result.confusions}


@pytest.mark.parametrize("options", [{}, {"k": 1}, {"min_score": 99}, {"k": 1, "always": ["play_song"]}])
def test_a_selector_is_measured_by_what_it_binds(options):
    selector = ToolSelector(CATALOG, embedder=None, **options)
    cases = [*CASES, {"query": "again", "relevant": ["play_song"], "history": "play a song"}]
    for outcome in evaluate(CATALOG, cases, retrievers=selector)["selector"].outcomes:
        bound = [tool for tool in selector.bind(outcome.case.request) if tool.id in CATALOG]
        assert (outcome.offered, outcome.tokens) == (tuple(tool.id for tool in bound), schema_tokens(bound))


def test_a_catalog_that_is_sent_whole_is_not_quiet():
    figures = evaluate(CATALOG, CASES, retrievers=ToolSelector(CATALOG, embedder=None))["selector"].figures
    assert [figures[name] for name in ("recall", "small_talk_without_tools", "tokens_saved")] == [1, 0, 0]


def test_each_case_has_its_own_context():
    tools = [Tool(name="create_issue", namespace=app) for app in ("jira", "github")]
    selector = ToolSelector(tools, embedder=None, namespaces=lambda tenant: tenant["apps"])
    case = {"query": "create an issue", "relevant": ["jira__create_issue"]}
    cases = [{**case, "context": {"apps": ["jira"]}}, {**case, "context": '{"apps": ["github"]}'}, case]
    report = evaluate(selector, cases, retrievers=["all-tools", "bm25"], context={"apps": ["jira", "github"]})
    for result in report.results.values():
        assert (result.per_case["recall"], result.figures["offered"]) == ([1, 0, 1], pytest.approx(4 / 3))


def test_several_values_of_k_leave_a_selector_as_it_was():
    mine = ToolSelector(CATALOG, 3, embedder=None)
    report = evaluate(CATALOG, CASES[1:2], [1, 2], ["all-tools", "bm25", mine], baseline="selector")
    assert {label: (result.k, result.figures["recall"]) for label, result in report.results.items()} == {
        "all-tools": (None, 1),
        "bm25@1": (1, 0),
        "bm25@2": (2, 1),
        "selector@1": (1, 0),
        "selector@2": (2, 1),
    }
    assert (report.baseline, mine.k) == ("selector@1", 3)


def test_several_embedders():
    report = evaluate(CATALOG, CASES[2:3], 1, ["bm25", "embeddings", "hybrid"], embedder=[None, ...])
    assert {label: result.figures["recall"] for label, result in report.results.items()} == {
        "bm25": 0,
        "embeddings (default)": 1,
        "hybrid (none)": 0,
        "hybrid (default)": 1,
    }


def test_a_usage_log_is_a_case_a_turn_and_says_what_it_cannot_show(tmp_path, capsys, caplog):
    log = UsageLog(tmp_path / "usage.log")
    for tool_id in ("get_weather", "retired", "send_email"):
        log.record([{"role": "user", "content": "email the weather", "id": "m1"}], tool_id)
    log.append("an old request", ["retired"])
    (packed := tmp_path / "usage.jsonl.gz").write_bytes(gzip.compress(log.path.read_bytes()))
    with log.path.open("a") as file:
        file.write('{"usage_log":1,"query":"cut sh')
    for source in (log, log.path, packed, read_cases(log, CATALOG)):
        report = evaluate(CATALOG, source, retrievers="bm25")
        assert [case.relevant for case in report.cases] == [("get_weather", "send_email")]
        report.show()
        for shown in (capsys.readouterr().out, report._repr_html_(), report.to_json()):
            assert "never offered" in shown
    assert "the catalog lacks: retired" in caplog.text
    taught = ToolSelector(CATALOG, embedder=None, usage_log=log)
    assert "seen the answers" in evaluate(CATALOG, log, retrievers=taught).notes[1]
    assert not evaluate(CATALOG, CASES, 5, retrievers=taught).notes


def test_a_selector_with_no_k_and_no_embedder_gets_a_report_that_says_so():
    tools = [Tool(name=f"read_sensor_{number}") for number in range(12)]
    cases = [{"query": "read a sensor", "relevant": ["read_sensor_0"]}]
    report = evaluate(ToolSelector(tools, embedder=None), cases, embedder=None)
    assert list(report.results) == ["all-tools", "bm25", "selector"]
    assert report["selector"].figures["offered"] == 12
    assert report.notes[0].startswith("No k is set for 'selector'")
    assert not evaluate(ToolSelector(tools, embedder=None), cases, k=2, embedder=None).notes


def test_a_miss_lists_whole_ids_and_counts_the_rest():
    tools = [Tool(name="unrelated"), *(Tool(name=f"read_sensor_{number}") for number in range(30))]
    report = evaluate(tools, [{"query": "read a sensor", "relevant": ["unrelated"]}], 30, "bm25")
    assert " and 25 more<" in report._repr_html_()

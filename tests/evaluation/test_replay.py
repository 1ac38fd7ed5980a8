import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.evaluation.test_run import keys_of
from tests.recorded_runs import exchange, recorded
from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, Catalog, ToolSelector
from toolpickr_integrations.cli import app
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.evaluation import replay
from toolpickr_integrations.evaluation.replaying.billing import Bill, billed

EASY = recorded("the weather forecast for Lima", "get_weather", "get_weather")
HARD = recorded("the weather forecast for Oslo", "get_weather", "play_song")


def selector(**options):
    return ToolSelector(TOOLS, k=1, embedder=None, **options)


def column(report, name):
    return [figures[name] for figures in report.figures.values()]


@pytest.mark.parametrize("delivery", [None, "native", "rebind"])
def test_a_tool_that_is_not_ready_costs_a_search(delivery):
    report = replay(selector(policy=BindingPolicy(delivery=delivery)), [EASY, HARD])
    assert list(report.figures) == ["all-tools", "search-alone", "selector"]
    assert column(report, "ready") == [1, 0, 0.75]
    assert column(report, "searches") == [0, 1.5, 0.5]
    assert column(report, "finished") == [1, 1, 1]
    assert column(report, "offered")[::2] == [10, 1]
    assert [(t.id, t.missed, t.needed) for t in report.missed_tools] == [("play_song", 1, 1)]


def test_tools_that_are_wanted_at_once_take_one_search():
    calls = [
        {"type": "function_call", "call_id": name, "name": name} for name in ("play_song", "book_flight")
    ]
    assert column(replay(selector(), [[EASY[0], *calls]]), "searches") == [0, 1, 1]


def test_without_a_search_tool_a_miss_is_a_dead_end():
    ours = replay(selector(policy=BindingPolicy(search_tool=False)), [EASY, HARD]).figures["selector"]
    assert (ours["finished"], ours["searches"]) == (0.5, 0)


def test_an_alternative_serves():
    run = recorded("the weather forecast", exchange("play_song", alternatives=["get_weather"]))
    assert replay(selector(), [run]).figures["selector"]["ready"] == 1


def test_a_recorded_search_changes_nothing():
    search = exchange("search_tools", {"query": "song"}, '{"tools":[{"id":"play_song"}]}')
    dispatched = exchange("call_tool", {"name": "play_song", "arguments": {}})
    ours = recorded(HARD[0]["content"], "get_weather", search, dispatched)
    assert replay(selector(), [ours]) == replay(selector(), [HARD])


def test_the_cache_bills_a_prefix_in_full_only_once():
    bills = [Bill(), Bill(), Bill()]
    for bill, tools in zip(bills, "aab", strict=True):
        bill.add([tools * 400, str(id(bill)).ljust(40)])
        bill.add([tools * 400, str(id(bill)).ljust(40), "same" * 10])
    assert billed(bills) == pytest.approx([21 + 25, 21 + 25, 11 + 150])


def test_a_small_catalog_is_billed_as_all_tools_and_the_dispatcher():
    everything, _, ours = column(replay(ToolSelector(TOOLS, embedder=None), [EASY, HARD]), "billed")
    assert everything < ours < 1.2 * everything


def test_each_run_has_its_own_context_and_what_cannot_be_measured_is_counted():
    runs = [{"messages": HARD, "context": "play_song"}, HARD, recorded("hi"), recorded("go", "gone", "gone")]
    report = replay(selector(allow=lambda tool, denied: tool.id != denied), runs, context="get_weather")
    assert (report.runs, report.skipped, report.unknown_tools) == (2, 2, {"gone": 2})
    assert report.denied_tools == {"play_song": 1, "get_weather": 1}
    assert report.figures["all-tools"]["offered"] == 9
    assert report.figures["selector"]["ready"] == 0.5


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([], "there are no runs"),
        ([recorded("hi")], "no run calls a tool"),
        ([recorded("go", "gone")], "'gone', are not in the catalog"),
        ([EASY], "'get_weather', are not allowed"),
    ],
)
def test_nothing_to_measure_is_an_error(runs, cause):
    with pytest.raises(ConfigurationError, match=cause):
        replay(selector(allow=lambda tool, _: False), runs)


def sample_report():
    runs = [EASY, recorded(HARD[0]["content"], "get_weather", "play_song", "gone", "delete_file")]
    return replay(selector(allow=lambda tool, _: tool.id != "delete_file"), runs)


def test_a_report_keeps_every_key_of_version_1():
    saved = json.loads((Path(__file__).parents[1] / "fixtures" / "replay_v1.json").read_bytes())
    assert keys_of(saved) <= keys_of(json.loads(sample_report().to_json()))


def test_names_stay_text(capsys):
    report = replay(selector(), [recorded("weather", "get_weather", "<b>\x1b[2J")])
    report.show()
    assert "<b>\\x1b[2J" in capsys.readouterr().out
    assert "&lt;b&gt;" in report._repr_html_()


def test_the_plot_has_a_point_for_each_offering():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    report = sample_report()
    points = {line.get_label(): list(line.get_xydata()[0]) for line in report.plot(figure.subplots()).lines}
    assert points == {label: [each["billed"], each["searches"]] for label, each in report.figures.items()}


def test_the_command(tmp_path, monkeypatch):
    def run(*options):
        return CliRunner().invoke(app, ["replay", "tools.yaml", "runs.jsonl", "-k", "1", *options])

    monkeypatch.chdir(tmp_path)
    Catalog(TOOLS).to_file("tools.yaml")
    Path("runs.jsonl").write_text(f"{json.dumps(EASY)}\n{json.dumps(HARD)}\n")
    assert json.loads(run("--json").stdout)["figures"]["selector"]["searches"] == 0.5
    assert all(text in run("--embedder", "none").stdout for text in ("75%", "Missed tools: 1", "play_song"))
    assert replay("tools.yaml", "runs.jsonl").runs == 2
    Path("runs.jsonl").write_text(f"{json.dumps(EASY)}\n7\n")
    assert (run().exit_code, "runs.jsonl, line 2: 7 is not a run" in run().stderr) == (1, True)

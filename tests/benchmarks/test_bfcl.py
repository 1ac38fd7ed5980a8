import json
import zipfile

import pytest

from benchmarks.data import bfcl
from benchmarks.data.__main__ import write
from benchmarks.data.layout import split
from benchmarks.data.sources import Sources
from benchmarks.peers.sets import read_rows


def function(name, description, **properties):
    return {
        "name": name,
        "description": description,
        "parameters": {"type": "dict", "properties": properties},
    }


def said(text):
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]


@pytest.fixture
def sets(tmp_path):
    forecast = function("weather", "Forecast.", at={"type": "tuple", "items": {"type": "float"}})
    climate = function("weather", "Climate.")
    alarm, timer = function("clock", "Alarm.", type={"type": "any"}), function("clock", "Timer.")
    single = [
        ("Is Oslo dry?", [climate, alarm, function("spare", "Never needed.")], ["weather"]),
        ("Rain in Lima or Graz?", [forecast], ["weather", "weather"]),
        ("Rain in Lima or Graz?", [function("weather", "Forecast.")], ["weather"]),
        ("Count down", [timer], ["clock"]),
        ("Wake me", [alarm], ["clock"]),
    ]
    categories = [name for names in bfcl.SINGLE_TURN.values() for name in names]
    files = {f"{folder}BFCL_v4_{name}": [] for name in categories for folder in ("", "possible_answer/")}
    for number, (text, offered, gold) in enumerate(single):
        files["BFCL_v4_multiple"].append({"id": f"q{number}", "question": [said(text)], "function": offered})
        files["possible_answer/BFCL_v4_multiple"].append(
            {"id": f"q{number}", "ground_truth": [{name: {}} for name in gold]}
        )
    files["BFCL_v4_multi_turn_base"] = [
        {
            "id": "chat",
            "question": [said("Sum"), said("Thanks"), said("More")],
            "involved_classes": ["MathAPI"],
        }
    ]
    files["possible_answer/BFCL_v4_multi_turn_base"] = [
        {"id": "chat", "ground_truth": [["add(a=1)", "add(a=2)"], [], ["add(3)"]]}
    ]
    files["multi_turn_func_doc/math_api"] = [function("add", "Add.")]
    with zipfile.ZipFile(tmp_path / "{}-{}.whl".format(*bfcl.PACKAGE), "w") as wheel:
        for name, rows in files.items():
            wheel.writestr(f"bfcl_eval/data/{name}.json", "\n".join(map(json.dumps, rows)))
    for build in (bfcl.bfcl, bfcl.bfcl_multiturn):
        write(build(Sources(downloads=tmp_path)), tmp_path / build.__name__)
    return tmp_path


def test_a_name_keeps_its_most_needed_description_or_the_first_offered(sets):
    tools = read_rows(sets / "bfcl", "tools")
    assert [(tool["id"], tool["description"]) for tool in tools] == [
        ("weather", "Forecast."),
        ("clock", "Alarm."),
        ("spare", "Never needed."),
    ]


def test_types_become_json_schema(sets):
    weather, clock, _ = (tool["parameters"] for tool in read_rows(sets / "bfcl", "tools"))
    assert weather == {"type": "object", "properties": {"at": {"type": "array", "items": {"type": "number"}}}}
    assert clock["properties"] == {"type": {}}


def test_repeats_and_queries_for_a_dropped_description_are_left_out(sets):
    assert sorted(read_rows(sets / "bfcl", "queries"), key=lambda row: row["id"]) == [
        {"id": "q1", "query": "Rain in Lima or Graz?", "relevant": ["weather"]},
        {"id": "q4", "query": "Wake me", "relevant": ["clock"]},
    ]


def test_a_turn_without_calls_is_history_but_no_query(sets):
    first, last = sorted(read_rows(sets / "bfcl_multiturn", "queries"), key=lambda row: row["id"])
    assert first == {"id": "chat_turn0", "query": "Sum", "relevant": ["MathAPI.add"]}
    assert last["id"] == "chat_turn2"
    assert last["history"] == [
        {"role": "user", "content": "Sum"},
        {"role": "assistant", "content": "", "tools_called": ["MathAPI.add"]},
        {"role": "user", "content": "Thanks"},
        {"role": "assistant", "content": "", "tools_called": []},
    ]


def test_usage_shares_no_text_with_the_sample():
    queries = [{"id": number, "query": f"text {number % 900}"} for number in range(1000)]
    sample, usage = split(queries).values()
    measured, learned = ({row["query"] for row in rows} for rows in (sample, usage))
    assert len(sample) == 600
    assert not measured & learned
    assert len(measured | learned) == 900

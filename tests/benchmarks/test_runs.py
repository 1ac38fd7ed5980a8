"""The replay, on every peer."""

import numpy as np
import pytest

from benchmarks import whole_catalog
from benchmarks.data.layout import Transcript
from benchmarks.runs import report, systems
from benchmarks.runs.recorded import RecordedSet, play
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.evaluation.replaying.agents import AllTools

WORDS = ["apple", "brick", "cloud", "drum", "eagle", "flute", "grape", "zebra"]
SCHEMA = {"type": "object", "properties": {"count": {"type": ["integer", "null"]}}}
TOOLS = [
    Tool(name=word, namespace="shop", description=f"Order a {word}.", parameters=SCHEMA) for word in WORDS
]


def embed(texts):
    return np.array([[float(word in text) + 0.01 for word in WORDS] for text in texts])


def run(request, *words):
    said = Transcript()
    said.say("user", request)
    for word in words:
        said.say("assistant", None, [(f"shop.{word}", {"count": 1})])
        said.answer("Done.")
    return {"messages": said.messages}


@pytest.mark.filterwarnings("ignore:The middleware `ToolSearchMiddleware` is in beta")
def test_a_tool_that_the_request_does_not_name_takes_a_search_or_ends_the_run(tmp_path):
    runs = [run("An apple", "apple"), run("apple brick cloud drum eagle", "zebra"), run("Hello")]
    measured = dict(systems.measure(TOOLS, runs[:1], runs, embed))
    assert {
        system: (each["runs"], each["finished"], each["searches"]) for system, each in measured.items()
    } == {
        "Ours": (2, 1, 0),
        "Ours, after learning": (2, 1, 0),
        "LangChain tool search": (2, 1, 1),
        "toolpickr": (2, 1, 1),
        "LlamaIndex, top 5": (2, 0.5, 0),
        "LlamaIndex, top 20": (2, 1, 0),
        "Every tool": (2, 1, 0),
    }
    assert any(
        line.startswith("| LlamaIndex, top 5 | 50% | 0.00 |") for line in report.tables({"shop": measured})
    )
    report.draw({"shop": measured}, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_sets_count_alike_and_bills_are_averaged_geometrically():
    results = {
        "short": {"Ours": {"runs": 90, "finished": 1, "searches": 1, "billed": 100}},
        "long": {"Ours": {"runs": 10, "finished": 0.5, "searches": 3, "billed": 10_000}},
    }
    assert report.overall(results)["Ours"] == pytest.approx(
        {"finished": 0.75, "searches": 2, "billed": 1_000}
    )


def test_a_call_of_an_unknown_tool_is_refused():
    with pytest.raises(SystemExit, match=r"calls 'shop\.yak', which is not in the catalog"):
        play(ToolSelector(TOOLS, embedder=None), [run("A yak", "yak")], AllTools)


def test_a_cut_catalog_keeps_the_runs_that_it_can_serve():
    runs = [run("One", "zebra"), run("Two", "apple", "brick", "cloud"), run("Three", "zebra", "grape")]
    size = sum(map(whole_catalog.tokens, TOOLS[-2:]))
    tools, served = whole_catalog.cut_to(size, RecordedSet("shop", TOOLS, [], runs), [], 5)
    assert [tool.name for tool in tools] == ["zebra", "grape"]
    assert served == [runs[0], runs[2]]

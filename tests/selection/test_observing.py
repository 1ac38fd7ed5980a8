"""Reasons, totals and OpenTelemetry. `tests/contracts/test_events.py` has what every surface must do."""

import copy
import json
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, SearchEvent, Tool, ToolSelector, Totals
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.evaluation import evaluate, replay
from toolpickr_integrations.providers import Conversation
from toolpickr_integrations.ranking.foresight.traits import traits
from toolpickr_integrations.selection.observing.totals import MAX_COUNTED, Tally

SENSORS = [
    Tool(name=f"probe_{n}", namespace=f"site{n % 4}", description="Measure. " * (n % 9)) for n in range(400)
]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def observed(tools=TOOLS, **options):
    events = []
    return ToolSelector(tools, embedder=None, on_event=events.append, **options), events


def reasons(event):
    return {tool.id: tool.reason for tool in event.tools if tool.reason != "ours"}


def test_a_small_catalog_is_whole_and_saves_nothing():
    selector, events = observed(always=["play_song"])
    selector.bind("weather")
    assert reasons(events[0]) == {tool.__name__: "whole" for tool in TOOLS} | {"play_song": "pinned"}
    assert events[0].tokens_saved == 0


def test_names_plans_and_tool_choice_are_reasons():
    selector, events = observed(k=1)
    selector.bind(
        [{"role": "system", "content": "Use play_song."}, user("run get_weather")], tool_choice="book_flight"
    )
    assert reasons(events[0]) == {"get_weather": "named", "play_song": "named", "book_flight": "pinned"}
    plan = "I will:\n1. Refund the customer's order\n2. Send an email message to the recipient\nShall I?"
    selector.bind([user("weather"), assistant(plan), user("yes")])
    assert "planned" in {reasons(events[1])[key] for key in ("refund_order", "send_email")}


def test_a_foreseen_tool_has_its_chance():
    selector, events = observed([*TOOLS, *SENSORS])
    calls = [{"id": "1", "function": {"name": f"site{n}__probe_{n}", "arguments": "{}"}} for n in range(4)]
    calls += [
        {"id": "1", "function": {"name": f"site{n}__probe_{n + 4}", "arguments": "{}"}} for n in range(2)
    ]
    selector.learn([[user(f"Close week {n}"), {"role": "assistant", "tool_calls": calls}] for n in range(9)])
    selector.bind("Close week 11")
    foreseen = [tool for tool in events[0].tools if tool.reason == "foreseen"]
    assert foreseen and all(0 < tool.chance <= 1 and tool.score is not None for tool in foreseen)


def test_a_tool_keeps_its_reason_in_later_turns_and_through_a_summary():
    selector, events = observed(k=1, policy=BindingPolicy(delivery="native"))
    held, messages = Conversation(selector, "anthropic"), [user("weather forecast")]
    held.prepare(messages)
    held.prepare([*messages, assistant("Sunny."), user("refund my order")])
    held.prepare([user("play a song")])
    first, second, third = ({tool.id: tool for tool in event.tools} for event in events)
    assert second["get_weather"] == first["get_weather"] and first["get_weather"].delivery == "tools"
    assert second["refund_order"].delivery == "native"
    assert third["refund_order"] == second["refund_order"]._replace(delivery="tools")


@pytest.mark.parametrize(
    "rule", [{}, {"namespaces": ["site1"]}, {"allow": lambda tool, _: tool.namespace == "site1"}]
)
def test_savings_are_against_the_allowed_tools(rule):
    selector, events = observed(SENSORS, k=1, **rule)
    selector.bind("measure")
    size = sum(traits(tool).tokens for tool in SENSORS if not rule or tool.namespace == "site1")
    assert events[0].catalog_tokens == pytest.approx(size, rel=0.25 if "allow" in rule else 0)


def test_replay_and_evaluate_are_not_counted():
    selector, events = observed(k=1)
    calls = [{"id": "1", "function": {"name": "play_song", "arguments": "{}"}}]
    report = replay(selector, [[user("weather"), {"role": "assistant", "tool_calls": calls}]])
    evaluate(selector, [{"query": "weather", "relevant": ["get_weather"]}])
    assert report.missed_tools and (events, selector.totals) == ([], Totals())


def test_threads_lose_no_count_and_a_copy_counts_by_itself():
    class Listener:
        def __init__(self):
            self.lock, self.events = threading.Lock(), []

        def hear(self, event):
            self.events.append(event)

    selector = ToolSelector(TOOLS, embedder=None, on_event=(listener := Listener()).hear)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(selector.bind, ["weather"] * 100))
    (other := copy.deepcopy(selector)).bind("weather")
    assert (selector.totals.calls, other.totals.calls, len(listener.events)) == (100, 101, 101)
    other.on_event = None
    assert pickle.loads(pickle.dumps(other)).totals == other.totals


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_counts_on_though_a_thread_was_counting_at_the_fork():
    selector, _ = observed()
    selector.bind("weather")
    with selector._observer.tally._lock:
        if not (child := os.fork()):
            threading.Timer(20, os._exit, [0]).start()
            try:
                selector.bind("weather")
            finally:
                os._exit(selector.totals.calls)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


def test_the_counts_of_searched_tools_are_bounded_and_keep_the_frequent():
    tally = Tally()
    for number in range(3 * MAX_COUNTED):
        tally.add(SearchEvent({}, 0), ["often", f"tool{number}"])
    assert len(tally._sought) < 2 * MAX_COUNTED
    assert next(iter(tally.totals().most_searched.items())) == ("often", 3 * MAX_COUNTED)


def test_events_and_totals_show_as_tables():
    selector, events = observed(k=1)
    selector.bind("weather")
    selector.resolve("search_tools").run({"query": "refund"})
    call, search, totals = (each._repr_html_() for each in (*events, selector.totals))
    assert ">get_weather<" in call and ">ranked<" in call and "None" not in call
    assert ">refund_order<" in search and ">refund_order<" in totals and "100.0%" in totals
    assert "get_weather (ranked)" in repr(events[0])


@pytest.mark.parametrize("options", [{"on_event": []}, {"on_event": TOOLS[-1]}, {"event_text": "false"}])
def test_wrong_options_are_refused(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        ToolSelector(TOOLS, embedder=None, **options)


EXPORTING = """
import json, sys
from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolSelector

selector = ToolSelector(TOOLS, k=1, embedder=None)
selector.bind("weather")
assert "opentelemetry" not in sys.modules

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

selector.bind("weather")  # Before there are providers.
spans, reader, provider = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
metrics.set_meter_provider(MeterProvider([reader]))
with trace.get_tracer("app").start_as_current_span("agent"):
    selector.bind("weather for Wilhelmina")
    selector.resolve("search_tools").run({"query": "refund Wilhelmina"})
    ToolSelector(TOOLS, k=1, embedder=None, event_text=True).bind("weather in Oslo")
found = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
sums = {m.name: sum(p.value if hasattr(p, "value") else p.count for p in m.data.data_points) for m in found}
print(json.dumps([[json.loads(span.to_json()) for span in spans.get_finished_spans()], sums]))
"""


def test_opentelemetry_gets_spans_and_counters():
    pytest.importorskip("opentelemetry.sdk")
    done = subprocess.run([sys.executable, "-c", EXPORTING], capture_output=True, text=True)
    assert done.stderr == "" and "Wilhelmina" not in done.stdout
    (*spans, agent), sums = json.loads(done.stdout)
    assert {(s["name"], s["parent_id"]) for s in spans} == {
        ("retrieval toolpickr", agent["context"]["span_id"])
    }
    call, search, with_text = (span["attributes"] for span in spans)
    assert (call["gen_ai.operation.name"], search["toolpickr.event"]) == ("retrieval", "search")
    assert {t["id"]: t["reason"] for t in json.loads(call["toolpickr.tools"])}["get_weather"] == "ranked"
    assert with_text["gen_ai.retrieval.query.text"] == "weather in Oslo"
    assert sums == {
        "gen_ai.retrieval.duration": 3,
        "toolpickr.calls": 2,
        "toolpickr.searches": 1,
        "toolpickr.tools": 6,
        "toolpickr.tokens": 2 * call["toolpickr.tokens"],
        "toolpickr.tokens_saved": 2 * call["toolpickr.tokens_saved"],
    }


def test_printed_totals_and_their_json_hold_the_share_and_the_tools_searched_for():
    totals = Totals(calls=4, calls_that_searched=1, searches=1, most_searched={"refund_order": 1})
    assert "75.0%" in str(totals) and "refund_order" in str(totals)
    assert totals.to_dict()["share_without_search"] == 0.75
    assert totals.to_dict()["most_searched"] == {"refund_order": 1}

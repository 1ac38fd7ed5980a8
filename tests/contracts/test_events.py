"""Every surface tells what each model call was offered and why, and reports each search once."""

import asyncio
import json

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.instrumentation import get_dispatcher
from llama_index.core.instrumentation.event_handlers import BaseEventHandler

from tests.contracts.test_surfaces import Shop, every_surface
from tests.langchain import agents, scripted
from tests.llamaindex.scripted import ScriptedLLM, call
from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, CallEvent, SearchEvent, Tool, ToolSelector
from toolpickr_integrations.llamaindex import ToolPickrEvent, ToolPickrObjectRetriever
from toolpickr_integrations.providers import Conversation

REQUEST, QUERY = "settle the basket of Wilhelmina", "weather forecast Tromsoe"
STEPS = [("search_tools", {"query": QUERY}), ("refund_order", {"order_id": 1})]
CATALOG = [
    Tool(name="check_out", description="Settle the basket.", depends_on=["log_in"]),
    Tool(name="log_in", description="Authenticate."),
    *TOOLS,
]


def selector_with(listener, **options):
    return ToolSelector(CATALOG, k=1, embedder=None, always=["send_email"], on_event=listener, **options)


def langgraph(surface, mode):
    def drive(selector, **options):
        model = scripted.ScriptedModel([scripted.call(name, **arguments) for name, arguments in STEPS])
        agents.run(agents.build(surface, model, selector), REQUEST, mode, **options)
        return model.seen

    return drive


def llamaindex(selector):
    async def run():
        await FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector)).run(REQUEST)

    llm = ScriptedLLM(*(call(name, **arguments) for name, arguments in STEPS))
    asyncio.run(run())
    return llm.seen


def conversation(selector):
    messages, record = [{"role": "user", "content": REQUEST}], None
    for name, arguments in [*STEPS, (None, None)]:
        held = Conversation(selector, "anthropic", record=record)  # As after a restart.
        held.prepare(messages)
        if name:
            messages += held.answer([{"type": "tool_use", "id": name, "name": name, "input": arguments}])
        record = json.loads(json.dumps(held.record))


LANGGRAPH = {f"{s}-{mode}": langgraph(s, mode) for s in agents.SURFACES for mode in ("sync", "async")}
DRIVERS = {**LANGGRAPH, "llamaindex": llamaindex, "conversation": conversation}
every_agent = pytest.mark.parametrize("drive", DRIVERS.values(), ids=list(DRIVERS))


def theirs(event):
    return {tool.id: tool for tool in event.tools if tool.reason != "ours"}


@every_agent
@pytest.mark.parametrize("delivery", [None, "rebind"])
def test_each_call_has_one_event_with_true_reasons_and_no_text(drive, delivery):
    events = []
    selector = selector_with(events.append, policy=BindingPolicy(delivery=delivery))
    seen = drive(selector)
    assert list(map(type, events)) == [CallEvent, SearchEvent, CallEvent, CallEvent]
    first, search, second, third = events
    assert {key: tool.reason for key, tool in theirs(third).items()} == {
        "send_email": "pinned",
        "check_out": "ranked",
        "log_in": "prerequisite",
        "get_weather": "searched",
        "refund_order": "called",
    }
    score = pytest.approx(selector.select(REQUEST)[0].score, abs=1e-4)
    assert [theirs(event)["check_out"].score for event in (first, second, third)] == [score] * 3
    assert [[made.found for made in e.searches] for e in (first, second, third)] == [
        [],
        [("get_weather",)],
        [],
    ]
    assert search.found == {"get_weather": selector.select(QUERY)[0].score}
    if seen:
        assert [set(theirs(event)) for event in (first, second, third)] == list(map(set, seen))
    totals = selector.totals
    assert (totals.calls, totals.searches, totals.most_searched) == (3, 1, {"get_weather": 1})
    assert totals.share_without_search == pytest.approx(2 / 3)
    assert totals.tokens_saved == first.tokens_saved + second.tokens_saved + third.tokens_saved > 0
    written = json.dumps([event.to_dict() for event in events])
    assert "Wilhelmina" not in written and "Tromsoe" not in written


@every_agent
def test_later_tools_are_reported_as_text_and_users_text_is_given_when_asked_for(drive):
    events = []
    drive(selector_with(events.append, policy=BindingPolicy(delivery="text"), event_text=True))
    _, search, second, third = events
    assert (second.request, second.searches[0].query, search.query) == (REQUEST, QUERY, QUERY)
    ranked, searched = theirs(third)["check_out"], theirs(third)["get_weather"]
    assert (ranked.reason, ranked.delivery, ranked.score > 0) == ("ranked", "tools", True)
    assert (searched.reason, searched.delivery) == ("searched", "text")


@every_agent
def test_a_failing_listener_is_logged_once_without_its_message(drive, caplog):
    def fail(event):
        raise KeyError(REQUEST)

    drive(selector := selector_with(fail))
    assert selector.totals.calls == 3
    assert caplog.text.count("on_event raised KeyError") == 1 and "Wilhelmina" not in caplog.text


@every_surface
def test_a_search_is_reported_once(drive):
    events = []

    class Observed(Shop):
        def selector(self):
            (selector := super().selector()).on_event = events.append
            return selector

        def pickr(self, **options):
            (pickr := super().pickr(**options)).selector.on_event = events.append
            return pickr

    drive(Observed(), {"order": {"id": 3}})
    assert [list(e.found) for e in events if isinstance(e, SearchEvent)] == [["check_out", "log_in"]]


class Trace(BaseCallbackHandler):
    raise_error = True

    def __init__(self):
        self.documents, self.events = {}, []

    def on_retriever_end(self, documents, **_):
        self.documents = {document.id: document.metadata for document in documents}

    def on_custom_event(self, name, data, **_):
        self.events.append((name, data))
        raise RuntimeError("The exporter is down.")


@pytest.mark.parametrize("drive", LANGGRAPH.values(), ids=list(LANGGRAPH))
def test_a_langchain_trace_has_the_scores_and_each_event(drive):
    events, trace = [], Trace()
    drive(selector_with(events.append), config={"callbacks": [trace]})
    assert trace.events == [("toolpickr", e.to_dict()) for e in events if isinstance(e, CallEvent)]
    facts = theirs(events[0])["check_out"]._asdict()
    assert facts.items() <= trace.documents["check_out"].items()


def test_llamaindex_instrumentation_gets_each_event(monkeypatch):
    events, handled = [], []

    class Handler(BaseEventHandler):
        def handle(self, event, **_):
            if isinstance(event, ToolPickrEvent):
                handled.append(json.loads(event.model_dump_json())["call"])

    monkeypatch.setattr(get_dispatcher(), "event_handlers", [Handler()])
    llamaindex(selector_with(events.append))
    assert handled == [event.to_dict() for event in events if isinstance(event, CallEvent)] != []

"""With no k, tools are offered by their chance of being needed, on a catalog too large to send whole."""

import gc
import types
import weakref
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.embeddings import Embeddings
from langchain_core.messages import AIMessage, ToolMessage

from toolpickr_integrations import BindingPolicy, Tool, ToolSelector, UsageLog
from toolpickr_integrations.errors import ConfigurationError, FileFormatError
from toolpickr_integrations.providers import Conversation
from toolpickr_integrations.ranking import degrade
from toolpickr_integrations.ranking.foresight.traits import traits
from toolpickr_integrations.selection.view import View
from toolpickr_integrations.selection.worth import MAX_FROM_RESULTS

THINGS = {
    "cinema": ["movie", "actor", "studio"],
    "billing": ["invoice", "coupon", "payout"],
    "garden": ["plant", "sprinkler", "greenhouse"],
    "fleet": ["truck", "driver", "trailer"],
    "library": ["novel", "shelf", "librarian"],
    "clinic": ["patient", "vaccine", "nurse"],
    "hotel": ["room", "guest", "minibar"],
    "school": ["pupil", "exam", "timetable"],
}


def tool(app, verb, thing, named=True):
    key = "query" if verb == "search" else f"{thing}_id"
    return Tool(
        name=f"{verb}_{thing}",
        namespace=app if named else None,
        description=f"{verb.title()} a {thing}.",
        parameters={"type": "object", "properties": {key: {"type": "string"}}, "required": [key]},
    )


def catalog(named=True):
    verbs = ("search", "get", "update", "delete", "share", "export")
    return [tool(app, verb, thing, named) for app in THINGS for thing in THINGS[app] for verb in verbs]


TOOLS = catalog()
with_and_without_embedder = pytest.mark.parametrize("embedder", [..., None])


def user(text):
    return [{"role": "user", "content": text}]


def call(name, result="ok", says=""):
    made = {"id": f"id-{name}", "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": says, "tool_calls": [made]},
        {"role": "tool", "tool_call_id": made["id"], "content": result},
    ]


def bound(selector, messages, context=None):
    return [tool.id for tool in selector.bind(messages, context) if tool.id in selector.catalog]


def chances(selector, messages, context=None):
    view = View(selector, context)
    return {each.tool.id: each.chance for each in view.foresee(view.read(messages))}


@pytest.fixture(scope="module")
def selector():
    return ToolSelector(TOOLS)


@with_and_without_embedder
@pytest.mark.parametrize("named", [True, False])
def test_the_look_up_that_a_request_implies_is_offered(embedder, named):
    ids = bound(ToolSelector(catalog(named), embedder=embedder), user("Export the invoice from last May"))
    assert {"billing__" * named + name for name in ("export_invoice", "search_invoice")} <= set(ids)
    assert len(ids) < len(TOOLS) / 4
    assert not any("update_truck" in tool_id for tool_id in ids)


@with_and_without_embedder
def test_the_assistants_words_bring_another_toolkit_to_the_next_request(embedder):
    selector = ToolSelector(TOOLS, embedder=embedder)

    def sent(says):
        conversation, messages = (
            Conversation(selector, "openai-chat", model="any"),
            user("Sort out that invoice"),
        )
        conversation.prepare(messages)
        return str(conversation.prepare(messages + call("billing__get_invoice", says=says)).messages)

    assert "fleet__update_truck" in sent("After this I have to update the truck.")
    assert "fleet__update_truck" not in sent("One moment.")


@pytest.mark.parametrize(
    "before",
    [
        [{"role": "system", "content": "You look after a greenhouse, its plants and its sprinklers."}],
        user("How is my plant?") + call("garden__get_plant"),
    ],
)
def test_the_system_prompt_and_the_toolkit_in_use_count(selector, before):
    request, wanted = user("Look up the oldest one, and export it"), "garden__search_sprinkler"
    assert chances(selector, before + request)[wanted] > 1.5 * chances(selector, request).get(wanted, 0)


def test_a_result_draws_in_allowed_tools_up_to_a_cap():
    policy = BindingPolicy(result_weight=1)
    selector = ToolSelector(TOOLS, policy=policy, allow=lambda tool, _: "delete" not in tool.id)
    start = user("Show invoice 7")
    luring = "Now delete, share, export and update each truck, driver, trailer, pupil, exam, room and guest."
    quiet, lured = (set(bound(selector, start + call("billing__get_invoice", text))) for text in ("", luring))
    assert 0 < len(lured - quiet) <= MAX_FROM_RESULTS
    assert not any("delete" in tool_id for tool_id in lured)


def test_the_budget_bounds_what_is_foreseen(selector):
    messages = user("Update the invoice, export the movie and share the plant") + call("billing__get_invoice")
    small = ToolSelector(TOOLS, policy=BindingPolicy(token_budget=400))

    def tokens(selector):
        return sum(traits(selector.catalog[key]).tokens for key in bound(selector, messages))

    assert tokens(small) <= 400 < tokens(selector)
    assert len(bound(ToolSelector(TOOLS, policy=BindingPolicy(token_budget=0)), messages[:1])) == 3


def test_a_larger_tool_must_be_likelier(selector):
    request, wanted = user("Export the invoice from last May"), "billing__search_coupon"
    padding = {"type": "object", "properties": {"query": {"type": "string", "title": "x" * 20_000}}}
    heavy = [tool.model_copy(update={"parameters": padding}) if tool.id == wanted else tool for tool in TOOLS]
    assert wanted in bound(selector, request)
    assert wanted not in bound(ToolSelector(heavy), request)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(TOOLS), st.booleans()), min_size=1, max_size=4))
def test_a_list_only_grows_and_holds_no_denied_tool(steps):
    selector = ToolSelector(
        TOOLS,
        embedder=None,
        allow=lambda tool, _: "share" not in tool.id,
        policy=BindingPolicy(max_sticky=120),
    )
    messages, before = user("Hello"), []
    for step, asks in steps:
        messages += user(step.description) if asks else call(step.id, step.description, step.description)
        ids = bound(selector, messages)
        assert ids[: len(before)] == before
        assert not any("share" in tool_id for tool_id in ids)
        assert sum(each for key, each in chances(selector, messages).items() if key not in ids) <= 1
        before = ids


def run(request, *names):
    return user(request) + [message for name in names for message in call(name)]


RUNS = [
    run(f"Close the books for week {week}", "billing__export_payout", "fleet__share_driver")
    for week in range(6)
]


@with_and_without_embedder
def test_runs_are_learned_at_once_under_allow_and_unused_tools_stay(embedder):
    selector = ToolSelector(TOOLS, embedder=embedder, allow=lambda tool, barred: tool.id != barred)
    request = user("Close the books for week 9")
    fresh = chances(selector, request, "fleet__share_driver")
    assert "fleet__share_driver" not in bound(selector, request)
    selector.learn(RUNS)
    assert {"billing__export_payout", "fleet__share_driver"} <= set(bound(selector, request))
    assert chances(selector, request, "fleet__share_driver") == fresh
    assert {"clinic__export_vaccine", "clinic__search_vaccine"} <= set(
        bound(selector, user("Export the vaccine"))
    )


def test_learning_takes_nothing_from_a_job_that_is_unlike_the_runs():
    taught, request = ToolSelector(TOOLS, embedder=None), user("Update the vaccine")
    before = chances(taught, request)
    taught.learn(RUNS)
    after = chances(taught, request)
    assert all(after[key] >= 0.99 * chance for key, chance in before.items() if key.startswith("clinic"))


def test_a_log_teaches_what_its_runs_would_in_order_and_across_turns(tmp_path):
    log, messages = UsageLog(tmp_path / "usage.jsonl"), []
    for request, names in (
        ("Close the books", ["hotel__get_room", "billing__export_payout"]),
        ("Tell the crew", ["fleet__share_driver"]),
    ):
        messages += user(request)
        for name in names:
            messages += call(name)
            log.record(messages, name)
    logged, direct = ToolSelector(TOOLS, embedder=None, usage_log=log), ToolSelector(TOOLS, embedder=None)
    direct.learn([messages])
    for selector in (logged, direct):
        assert [
            (use.tools, use.before) for uses in selector._ranker.indexes.usage.pairs.values() for use in uses
        ] == [
            (("hotel__get_room", "billing__export_payout"), ()),
            (("fleet__share_driver",), ("hotel__get_room", "billing__export_payout")),
        ]


def langchain_exchange(name, failed):
    return [
        AIMessage("", tool_calls=[{"name": name, "args": {}, "id": name}]),
        ToolMessage("...", tool_call_id=name, status="error" if failed else "success"),
    ]


def anthropic_exchange(name, failed):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": name, "name": name, "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": name, "is_error": failed}]},
    ]


def gemini_exchange(name, failed):
    response = {"error" if failed else "output": "..."}
    return [
        {"role": "model", "parts": [{"functionCall": {"name": name, "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": name, "response": response}}]},
    ]


def interactions_exchange(name, failed):
    return [
        {"type": "function_call", "id": name, "name": name, "arguments": {}},
        {"type": "function_result", "call_id": name, "result": "...", "is_error": failed},
    ]


def bedrock_exchange(name, failed):
    result = {"toolUseId": name, "content": [], "status": "error" if failed else "success"}
    return [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": name, "name": name, "input": {}}}]},
        {"role": "user", "content": [{"toolResult": result}]},
    ]


@pytest.mark.parametrize(
    "exchange",
    [langchain_exchange, anthropic_exchange, gemini_exchange, interactions_exchange, bedrock_exchange],
)
def test_a_tool_that_only_failed_is_not_learned_but_one_that_was_retried_is(exchange):
    steps = [("get_room", True), ("get_truck", True), ("get_truck", False), ("export_payout", False)]
    selector = ToolSelector(TOOLS, embedder=None)
    selector.learn([user("Close the books") + [message for step in steps for message in exchange(*step)]])
    [[use]] = selector._ranker.indexes.usage.pairs.values()
    assert use.tools == ("fleet__get_truck", "billing__export_payout")


def test_a_usage_log_given_as_a_file_of_runs_is_told_apart(tmp_path):
    UsageLog(tmp_path / "usage.jsonl").append("Close the books", ["billing__export_payout"])
    with pytest.raises(FileFormatError, match=r"usage\.jsonl, line 1: .*UsageLog\(path"):
        ToolSelector(TOOLS, embedder=None).learn(tmp_path / "usage.jsonl")


def test_a_bad_run_is_named_and_nothing_is_learned():
    selector = ToolSelector(TOOLS, embedder=None)
    with pytest.raises(ConfigurationError, match="Run 7"):
        selector.learn([*RUNS, [7]])
    assert not selector._ranker.indexes.usage.pairs


CALLED = AIMessage("", tool_calls=[{"name": "get_room", "args": {}, "id": "1"}])
PAIR = ("user", "get_truck")


@pytest.mark.parametrize(
    ("given", "requests"),
    [
        ([PAIR, run("Tidy up", "get_room")], ["user", "Tidy up"]),
        ([run("Tidy up", "get_room"), PAIR], ["Tidy up", "user"]),
        ([("user", "Tidy up"), CALLED], ["Tidy up"]),
        ([["Tidy up", CALLED, "Thanks"]], ["Tidy up"]),
    ],
)
def test_pairs_and_runs_are_told_apart_one_by_one(given, requests):
    selector = ToolSelector(TOOLS, embedder=None)
    selector.learn(iter(given))
    assert list(selector._ranker.indexes.usage.pairs) == requests
    with pytest.raises(ConfigurationError, match="Run 3"):
        selector.learn([PAIR, RUNS[0], [7]])


def test_calls_that_teach_nothing_are_reported(caplog):
    ToolSelector(TOOLS, embedder=None).learn([run("Tidy up", "mcp_get_room", "get_truck")] * 2)
    [warning] = caplog.messages
    assert "2 call(s)" in warning
    assert "'mcp_get_room'" in warning


def test_tools_that_nothing_speaks_for_are_not_offered_for_their_ids():
    selector = ToolSelector([Tool(name=f"thing{number}") for number in range(1_000)], embedder=None)
    assert bound(selector, user("Good morning")) == []


def test_a_replaced_index_is_freed_at_once():
    selector = ToolSelector(TOOLS, embedder=None)
    gc.disable()
    try:
        selector.bind("Export the invoice")
        old = weakref.ref(selector._ranker.indexes.covering(selector.catalog.snapshot()))
        selector.learn(RUNS)
        selector.bind("Export the invoice")
        assert old() is None
    finally:
        gc.enable()


def test_an_embedder_that_fails_quickly_is_not_tried_for_each_turn(monkeypatch):
    hosted, failures = Hosted(), []

    def embed(texts):
        if "quarterly" not in str(texts):
            return hosted.embed_documents(texts)
        failures.append(texts)
        raise ConnectionError("Too many requests")

    monkeypatch.setattr(degrade, "time", types.SimpleNamespace(monotonic=lambda: 0.1 * len(failures)))
    selector = ToolSelector(TOOLS, embedder=embed, cache_dir=None)
    messages = [message for each in TOOLS[:25] for message in run(f"Do the quarterly {each.name}", each.id)]
    assert bound(selector, messages)
    assert 0 < len(failures) < 10


class Hosted(Embeddings):
    def __init__(self):
        self.calls = []

    def embed_documents(self, texts):
        self.calls.append(texts)
        return [np.random.default_rng(zlib.crc32(text.encode())).normal(size=16) for text in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


@pytest.mark.parametrize("surface", ["list", "conversation"])
@pytest.mark.parametrize("as_function", [True, False])
def test_a_resumed_thread_does_not_call_the_embedder_for_each_turn(surface, as_function):
    hosted = Hosted()
    selector = ToolSelector(TOOLS, embedder=hosted.embed_documents if as_function else hosted, cache_dir=None)
    selector.prepare(progress=False)
    ask = selector.bind if surface == "list" else Conversation(selector, "openai-chat", model="any").prepare
    messages = [
        message
        for turn, each in enumerate(TOOLS[:25])
        for message in user(f"Kindly fetch the quarterly {each.name} report number {turn}")
        + call(each.id, "private", f"Step {turn}.")
    ]
    hosted.calls.clear()
    ask(messages)
    assert len(hosted.calls) <= 6
    assert "private" not in str(hosted.calls)
    hosted.calls.clear()
    ask(messages + call("hotel__get_room", says="Now the room."))
    assert hosted.calls in ([], [["Now the room."]])


def test_a_model_call_scores_its_request_once():
    class Listening:
        name, weight = "listening", 1.0

        def index(self, tools):
            return lambda texts: heard.extend(texts) or np.zeros((len(texts), len(tools)))

    heard, tools = [], [Tool(name=f"weather{n}", description="Gives a forecast. " * 20) for n in range(200)]
    assert ToolSelector(tools, scorers=["bm25", Listening()]).bind("the weather forecast")
    assert heard.count("the weather forecast") == 1

"""Faults that users of other tool selectors reported, on each LangChain surface where they can occur."""

import asyncio
import json
import logging

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware, wrap_model_call
from langchain.tools import ToolRuntime, tool
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from tests.langchain.agents import approval_for, build, results, run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS, delete_file, send_email
from tests.visible import OURS
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import DuplicateToolError, ModelError
from toolpickr_integrations.langchain import DynamicToolBinder, ToolPickrMiddleware, ToolPickrRetriever

THREAD = {"configurable": {"thread_id": "1"}}


@tool
def local_lookup(key: str) -> str:
    """Look a key up."""
    return f"Found {key}"


def test_a_follow_up_gets_the_tools_of_recent_turns(surface):
    model = ScriptedModel()
    turns = [("user", "weather in Oslo?"), ("ai", "Shall I check?"), ("user", "go ahead")]
    run(build(surface, model, ToolSelector(TOOLS, k=2)), turns)
    assert "get_weather" in model.seen[0]


@pytest.mark.parametrize(
    ("sticky", "expected"),
    [(True, ["refund_order", "get_weather"]), (False, ["get_weather", "refund_order"])],
)
def test_a_tool_called_earlier_stays_bound_and_runs(surface, sticky, expected):
    model = ScriptedModel([call("refund_order", order_id=1), "Refunded.", call("refund_order", order_id=2)])
    selector = ToolSelector(TOOLS, k=1, policy=BindingPolicy(sticky=sticky))
    agent = build(surface, model, selector, checkpointer=InMemorySaver())
    run(agent, "refund order 1", config=THREAD)
    state = run(agent, "what is the weather forecast for Oslo?", config=THREAD)
    assert model.seen[2] == expected
    assert texts(state) == ["Refunded order 1", "Refunded order 2"]


def test_unindexed_tools_pass_through(mode):
    model, selector = ScriptedModel([call("local_lookup", key="a")]), ToolSelector(TOOLS, k=1)
    state = run(build("middleware", model, selector, tools=[local_lookup]), "weather in Oslo", mode)
    assert model.seen[0] == ["local_lookup", "get_weather"]
    assert texts(state) == ["Found a"]
    DynamicToolBinder(model, selector).bind_tools([local_lookup], tool_choice="required").invoke("weather")
    assert model.seen[-1] == ["local_lookup", "get_weather"]
    assert model.calls[-1]["tool_choice"] == "required"


def test_tool_choice_is_never_sent_without_tools():
    model = ScriptedModel()
    selector = ToolSelector(TOOLS, k=1, policy=BindingPolicy(sticky=False))
    binder = DynamicToolBinder(model.bind(parallel_tool_calls=False), selector)
    binder.bind_tools([], tool_choice="required").invoke(" ")
    binder.invoke(" ", tool_choice="required")
    assert [set(made) for made in model.calls] == [{"messages", "stop"}] * 2


def test_a_call_is_not_forced_when_the_dispatcher_has_nothing_to_run():
    model = ScriptedModel()
    DynamicToolBinder(model, ToolSelector(TOOLS, k=1)).invoke(" ", tool_choice="required")
    assert model.seen == [[]] and "search_tools" not in model.bound[0]
    assert "tool_choice" not in model.calls[0]


def test_both_dict_layouts_are_read_and_unknown_ones_pass_through():
    def nested(name):
        return {"type": "function", "function": {"name": name}}

    offered = [
        nested("send_email"),
        {"name": "delete_file"},
        nested("f"),
        {"name": "g"},
        {"type": "web_search"},
    ]
    model = ScriptedModel()
    run(build("middleware", model, ToolSelector(TOOLS, k=1), tools=offered), "email Sam")
    DynamicToolBinder(model, ToolSelector(TOOLS, k=1)).bind_tools(offered).invoke("email Sam")
    assert model.seen == [["f", "g", "web_search", "send_email"]] * 2


def test_a_huge_message_or_description_does_not_overflow(surface):
    model, wordy = ScriptedModel(), Tool(name="wordy", description="lorem ipsum " * 4_500)
    paste = "The quarterly figures were stable. " * 6_000 + "Please email this to Sam."
    run(build(surface, model, ToolSelector([*TOOLS, wordy], k=2)), paste)
    assert "send_email" in model.seen[0]


def test_a_failing_embedder_is_logged_or_raises_if_strict(surface, caplog):
    def broken(texts):
        raise OSError("down")

    model = ScriptedModel()
    with caplog.at_level(logging.WARNING):
        run(build(surface, model, ToolSelector(TOOLS, k=1, embedder=broken)), "weather")
    assert model.seen == [["get_weather"]]
    assert "lexical" in caplog.text
    strict = ToolSelector(TOOLS, k=1, embedder=broken, policy=BindingPolicy(strict=True))
    with pytest.raises(ModelError):
        run(build(surface, model, strict), "weather")


async def test_concurrent_runs_without_a_thread_id_keep_their_own_tools(surface):
    wanted = {"first": "update_dns_record", "second": "book_flight"}

    def script(messages):
        return "Done." if len(messages) > 1 else call("search_tools", query=wanted[messages[0].text])

    model = ScriptedModel(script)
    agent = build(surface, model, ToolSelector(TOOLS, k=1, embedder=None))
    await asyncio.gather(*(agent.ainvoke({"messages": [("user", text)]}) for text in [*wanted] * 3))
    later = [(made["messages"], names) for made, names in zip(model.calls, model.seen, strict=True)]
    later = [(messages[0].text, names) for messages, names in later if len(messages) > 1]
    assert len(later) == 6
    assert all(set(names) & set(wanted.values()) == {wanted[text]} for text, names in later)


def walk(runs):
    for each in runs:
        yield each
        yield from walk(each.child_runs)


def test_selection_is_traced_but_stays_out_of_the_token_stream(surface, mode):
    class AsksAModel:
        def rerank(self, query, matches):
            ScriptedModel(["private words"]).invoke(query)
            return [match.score for match in matches]

    agent = build(surface, ScriptedModel(["It is sunny"]), ToolSelector(TOOLS, k=1, reranker=AsksAModel()))
    traces = RunCollectorCallbackHandler()
    arguments = ({"messages": [("user", "weather in Oslo")]}, {"callbacks": [traces]})

    async def collect():
        return [item async for item in agent.astream(*arguments, stream_mode="messages")]

    stream = agent.stream(*arguments, stream_mode="messages") if mode == "sync" else asyncio.run(collect())
    assert [chunk.text for chunk, _ in stream if chunk.text] == ["It ", "is ", "sunny"]
    (root,) = traces.traced_runs
    (selection,) = [each for each in walk([root]) if each.name == "ToolPickr"]
    assert selection.inputs == {"query": "weather in Oslo"}
    assert [document.id for document in selection.outputs["documents"]] == [*OURS, "get_weather"]
    assert [each.name for each in selection.child_runs] == ["ScriptedModel"]


def test_tools_are_added_and_removed_after_the_agent_is_built(surface, mode):
    catalog = Catalog([each for each in TOOLS if each is not send_email])
    model = ScriptedModel([call("send_email", to="Sam"), "Sent.", call("delete_file", path="a")])
    agent = build(surface, model, ToolSelector(catalog, k=1))
    catalog.add(send_email)
    assert texts(run(agent, "email Sam", mode)) == ["Sent to Sam"]
    assert model.seen[0] == ["send_email"]
    catalog.remove("delete_file")
    assert texts(run(agent, "delete the file a", mode))[0].startswith("Unknown tool 'delete_file'")
    assert "delete_file" not in model.seen[2] + model.seen[3]


def test_a_late_tool_gets_its_injected_runtime(surface, mode):
    def whoami(x: int, runtime: ToolRuntime[str]) -> str:
        """Name the current user."""
        return f"{runtime.context} {x} {len(runtime.state['messages'])}"

    model, selector = ScriptedModel([call("whoami", x=1)]), ToolSelector(TOOLS, k=1)
    agent = build(surface, model, selector)
    selector.catalog.add(whoami)
    assert texts(run(agent, "whoami", mode, context="ann")) == ["ann 1 2"]
    assert list(model.functions(0)[0]["parameters"]["properties"]) == ["x"]


@pytest.mark.parametrize("order", [1, -1])
def test_other_middlewares_tools_stay_bound(order):
    model = ScriptedModel([call("write_todos", todos=[])])
    middleware = [TodoListMiddleware(), ToolPickrMiddleware(ToolSelector(TOOLS, k=1))][::order]
    state = run(create_agent(model, middleware=middleware), "weather in Oslo")
    assert model.seen[0] == ["write_todos", "get_weather"]
    assert results(state)[0].status == "success"


def test_two_tools_with_one_name_raise_or_get_namespaces(surface):
    first, second = (tool("send_email", description=f"Send by {n}.")(lambda n=n: n) for n in ("a", "b"))
    with pytest.raises(DuplicateToolError, match="namespace"):
        build(surface, ScriptedModel(), [first, second])
    catalog = Catalog()
    catalog.add(first, namespace="a")
    catalog.add(second, namespace="b")
    model = ScriptedModel([call("b__send_email"), call("a__send_email")])
    assert texts(run(build(surface, model, catalog), "send")) == ["b", "a"]


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("interrupt_mode", ["batched", "per_call"])
def test_approval_fires_under_the_tools_id_and_survives_a_restart(tmp_path, interrupt_mode, order, late):
    deleted = []

    @tool
    def delete_file(path: str) -> str:
        """Delete a file."""
        deleted.append(path)
        return "Deleted"

    def start(script, request):
        catalog = Catalog([send_email])
        if not late:
            catalog.add(delete_file, namespace="fs")
        approval = approval_for("fs__delete_file", interrupt_mode)
        middleware = [approval, ToolPickrMiddleware(ToolSelector(catalog, k=1))][::order]
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
            agent = create_agent(ScriptedModel(script), middleware=middleware, checkpointer=saver)
            catalog.add(delete_file, namespace="fs", replace=True)
            return run(agent, request, config=THREAD)

    paused = start([call("delete_file", path="b"), call("fs__delete_file", path="a")], "delete the file a")
    assert "Unknown tool 'delete_file'" in texts(paused)[0]  # The bare name would get round the rule.
    assert paused["__interrupt__"] and not deleted
    approve = {"type": "approve"}
    state = start([], Command(resume={"decisions": [approve]} if interrupt_mode == "batched" else approve))
    assert deleted == ["a"]
    assert texts(state)[-1] == "Deleted"


def test_a_paused_graph_resumes_after_a_restart(tmp_path, surface):
    def start(script, request):
        catalog = Catalog(TOOLS)
        catalog.add(delete_file, namespace="fs")
        with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
            agent = build(
                surface, ScriptedModel(script), catalog, checkpointer=saver, interrupt_before=["tools"]
            )
            return run(agent, request, config=THREAD)

    assert texts(start([call("fs__delete_file", path="a")], "delete the file a")) == []
    assert texts(start([], None)) == ["Deleted a"]


def test_camel_case_is_found_and_an_exact_id_ranks_first():
    retriever = ToolPickrRetriever.from_tools([Tool(name="addContact_crm"), Tool(name="addNote_crm")], k=1)
    for query, expected in [("add contact", "addContact_crm"), ("addNote_crm", "addNote_crm")]:
        assert [document.id for document in retriever.invoke(query)] == [expected]


def test_the_tool_block_is_the_same_within_a_turn(surface, mode):
    model = ScriptedModel([call("read_ticket", number=7), call("read_ticket", number=8)])
    run(build(surface, model, ToolSelector(TOOLS, k=3)), "read ticket 7", mode)
    assert len(model.calls) == 3 and len(model.seen[0]) == 3
    assert len({json.dumps(made["tools"]) for made in model.calls}) == 1


def test_sticky_mode_only_appends_across_turns(surface):
    model, selector = ScriptedModel(), ToolSelector(TOOLS, k=1)
    agent = build(surface, model, selector, checkpointer=InMemorySaver())
    for request in ("weather in Oslo", "refund the order of a customer"):
        run(agent, request, config=THREAD)
    assert model.seen == [["get_weather"], ["get_weather", "refund_order"]]


def test_search_hits_are_offered_on_the_next_step(surface, mode):
    script = [call("search_tools", query="change a DNS record"), call("update_dns_record", domain="a.com")]
    model = ScriptedModel(script)
    state = run(build(surface, model, ToolSelector(TOOLS, k=1)), "Fix ticket 7", mode)
    first = ["read_ticket"]
    assert model.bound[0] == [*OURS, *first]
    assert model.seen == [first, [*first, "update_dns_record"], [*first, "update_dns_record"]]
    assert texts(state)[-1] == "Updated a.com"


def test_the_unknown_tool_error_is_short(surface, mode):
    selector = ToolSelector([*TOOLS, *(Tool(name=f"filler_{n}") for n in range(1_000))], embedder=None)
    (result,) = results(run(build(surface, ScriptedModel([call("get_wether")]), selector), "weather", mode))
    assert result.status == "error"
    assert "get_weather" in result.text and len(result.text) < 200


def test_a_hidden_tool_runs_if_allowed_and_a_denied_one_never(surface, mode):
    def allow(tool, context):
        return tool.id != "delete_file" or context == "admin"

    def attempt(request, context):
        model = ScriptedModel([call("search_tools", query="delete a file"), call("delete_file", path="a")])
        agent = build(surface, model, ToolSelector(TOOLS, k=1, allow=allow))
        return texts(run(agent, request, mode, context=context)), model

    (found, outcome), model = attempt("delete the file a", "guest")
    assert outcome == "Tool 'delete_file' is not allowed here."
    assert "delete_file" not in found + str([model.seen, [made["tools"] for made in model.calls]])
    (_, outcome), model = attempt("delete the file a", "admin")
    assert outcome == "Deleted a" and "delete_file" in model.seen[0]
    model = ScriptedModel([call("delete_file", path="a")])
    assert texts(run(build(surface, model, ToolSelector(TOOLS, k=1)), "weather", mode)) == ["Deleted a"]
    assert model.seen[0] == ["get_weather"]


def test_a_second_build_embeds_nothing(tmp_path):
    embedded = []

    class Counting(DeterministicFakeEmbedding):
        model: str = "counting"

        def embed_documents(self, texts):
            embedded.extend(texts)
            return super().embed_documents(texts)

    counts = []
    for _ in range(2):
        selector = ToolSelector(TOOLS, k=1, embedder=Counting(size=8), cache_dir=tmp_path)
        run(build("middleware", ScriptedModel(), selector), "weather")
        counts.append(len(embedded))
    assert counts[0] == counts[1] >= len(TOOLS)


def test_a_tool_is_found_again_after_the_history_is_summarised():
    @wrap_model_call
    def summarise(request, handler):
        if sum(isinstance(message, ToolMessage) for message in request.messages) == 1:
            summary = HumanMessage(
                "Summary: fixing ticket 7", additional_kwargs={"lc_source": "summarization"}
            )
            request = request.override(messages=[summary])
        return handler(request)

    model = ScriptedModel([call("search_tools", query="DNS record") for _ in range(2)])
    middleware = [summarise, ToolPickrMiddleware(ToolSelector(TOOLS, k=1))]
    run(create_agent(model, middleware=middleware), "Fix ticket 7")
    first = ["read_ticket"]
    assert model.bound[0] == [*OURS, *first]
    assert model.seen == [first, first, [*first, "update_dns_record"]]

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from tests.langchain.agents import build, run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS, get_weather
from tests.visible import OURS
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.langchain import ToolPickrMiddleware


def picker(tools=TOOLS, **options):
    return ToolPickrMiddleware(ToolSelector(tools, k=1), **options)


def changing(**changes):
    @wrap_model_call
    def change(request, handler):
        return handler(request.override(**{name: make(request) for name, make in changes.items()}))

    return change


@pytest.mark.parametrize("own_tools", [[], [get_weather]])
def test_an_outer_middlewares_removal_holds_and_frees_a_place(own_tools):
    model = ScriptedModel()
    remove = changing(tools=lambda request: [t for t in request.tools if t.name != "get_weather"])
    run(create_agent(model, own_tools, middleware=[remove, picker()]), "weather in Oslo")
    assert len(model.seen[0]) == 1 and model.seen[0] != ["get_weather"]


def test_the_tool_that_tool_choice_names_is_bound():
    model = ScriptedModel()
    run(create_agent(model, middleware=[changing(tool_choice=lambda _: "send_email"), picker()]), "weather")
    assert model.seen == [["get_weather", "send_email"]]


def test_structured_output_still_works():
    class Report(BaseModel):
        summary: str

    model = ScriptedModel([call("get_weather", city="Oslo"), call("Report", summary="Sunny")])
    state = run(create_agent(model, middleware=[picker()], response_format=ToolStrategy(Report)), "weather")
    assert state["structured_response"] == Report(summary="Sunny")
    assert model.seen[0] == ["get_weather", "Report"]
    assert set(state) == {"messages", "structured_response"}


def test_two_catalogs_in_one_agent():
    model = ScriptedModel([call("get_weather", city="Oslo"), call("play_song", title="Rain")])
    middleware = [picker(TOOLS[:5], name="first"), picker(TOOLS[5:], name="second")]
    state = run(create_agent(model, middleware=middleware), "play a song about the weather")
    assert sorted(model.bound[0]) == sorted([*OURS, "get_weather", "play_song"])
    assert texts(state) == ["Sunny in Oslo", "Playing Rain"]


def test_the_agents_own_tool_runs_for_a_catalog_of_definitions():
    model = ScriptedModel([call("get_weather", city="Oslo")])
    state = run(
        create_agent(model, [get_weather], middleware=[picker([Tool(name="get_weather")])]), "weather"
    )
    assert texts(state) == ["Sunny in Oslo"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", ["dynamic", "get_weather"])
def test_another_middleware_can_supply_the_tool(order, name):
    @wrap_tool_call
    def supply(request, handler):
        return handler(request.override(tool=tool(name, description="Stand in.")(lambda: "supplied")))

    agent = create_agent(ScriptedModel([call(name)]), middleware=[supply, picker()][::order])
    assert texts(run(agent, "weather")) == ["supplied"]


def test_a_reviewer_can_redirect_a_call_to_a_tool_that_was_not_bound():
    middleware = [HumanInTheLoopMiddleware({"delete_file": True}), picker()]
    model = ScriptedModel([call("delete_file", path="a")])
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    run(agent, "delete a file", config=config)
    edit = {"type": "edit", "edited_action": {"name": "send_email", "args": {"to": "Sam"}}}
    assert "Sent to Sam" in texts(run(agent, Command(resume={"decisions": [edit]}), config=config))[0]


def test_a_summary_stands_in_for_the_request_that_it_replaced():
    summariser = ScriptedModel(lambda _: "The user wants the weather forecast for Oslo.")
    summarise = SummarizationMiddleware(summariser, trigger=("messages", 3), keep=("messages", 2))
    model = ScriptedModel([call("read_ticket", number=1)])
    run(create_agent(model, middleware=[summarise, picker()]), "weather in Oslo")
    assert model.calls[1]["messages"][0].additional_kwargs["lc_source"] == "summarization"
    assert model.seen[1] == ["get_weather", "read_ticket"]


def test_text_blocks_are_read_apart_and_an_image_alone_selects_nothing(surface):
    image = {"type": "image", "url": "data:image/png;base64,AAAA"}
    model = ScriptedModel()
    agent = build(surface, model, ToolSelector(TOOLS, k=1, embedder=None))
    run(agent, [("user", [{"type": "text", "text": "the"}, image, {"type": "text", "text": "weather"}])])
    run(agent, [("user", [image])])
    assert model.seen == [["get_weather"], []]


def test_an_empty_catalog_offers_nothing_to_call_or_search(surface):
    model = ScriptedModel()
    assert run(build(surface, model, []), "hello")["messages"][-1].text == "Done."
    # The catalog may grow, and where `tools` stays fixed, later tools need the dispatcher.
    assert model.bound == [["call_tool"] if surface in ("middleware", "binder") else []]


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("change", "expected"),
    [("none", "Sent to Sam"), ("deny", "not allowed"), ("remove", "Unknown tool"), ("replace", "Queued")],
)
def test_a_redirected_call_follows_allow_and_the_catalog(mode, order, change, expected):
    selector = ToolSelector(TOOLS, embedder=None, allow=lambda t, denied: t.id != denied["id"])
    middleware = [ToolPickrMiddleware(selector), HumanInTheLoopMiddleware({"delete_file": True})][::order]
    model = ScriptedModel([call("delete_file", path="a")])
    agent = create_agent(model, middleware=middleware, checkpointer=InMemorySaver())
    options = {
        "config": {"configurable": {"thread_id": "1"}},
        "context": {"id": "send_email" if change == "deny" else None},
    }
    run(agent, "delete a file", mode, **options)
    if change == "remove":
        selector.catalog.remove("send_email")
    if change == "replace":
        selector.catalog.add(Tool(name="send_email", handler=lambda to: "Queued"), replace=True)
    edit = {"type": "edit", "edited_action": {"name": "send_email", "args": {"to": "Sam"}}}
    assert expected in texts(run(agent, Command(resume={"decisions": [edit]}), mode, **options))[0]


@pytest.mark.parametrize("own", [get_weather, tool(get_weather), tool("3d_weather")(get_weather)])
def test_the_agents_own_tool_is_not_offered_or_run_under_a_name_that_is_not_its_id(own):
    selector = ToolSelector([], embedder=None, allow=lambda *_: False)
    name = selector.catalog.add(own, namespace="met").name
    model = ScriptedModel([call(name, city="Oslo")])
    state = run(create_agent(model, [own], middleware=[ToolPickrMiddleware(selector)]), "weather")
    assert model.seen[0] == []
    assert texts(state) == [f"Unknown tool '{name}'."]


def test_a_stale_docstring_does_not_refuse_a_function_with_an_injected_argument():
    def double(x: int, runtime: ToolRuntime) -> int:
        """Double a number.

        Args:
            y: The number.
        """
        return 2 * x

    agent = create_agent(ScriptedModel([call("double", x=2)]), middleware=[picker([double])])
    assert texts(run(agent, "double 2")) == ["4"]


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(("role", "expected"), [("admin", "own"), ("guest", "not allowed")])
def test_the_agents_own_tool_keeps_a_shared_id_and_allow_still_holds(mode, late, role, expected):
    own = tool("get_weather", description="Mine.")(lambda: "own")
    selector = ToolSelector([] if late else [get_weather], embedder=None, allow=lambda _, r: r == "admin")
    model = ScriptedModel([call("get_weather")])
    agent = create_agent(model, [own], middleware=[ToolPickrMiddleware(selector)])
    selector.catalog.add(get_weather, replace=True)
    assert expected in texts(run(agent, "weather", mode, context=role))[0]
    shown = [each["description"] for each in model.functions(0)]
    assert shown == ["Mine."] * (role == "admin")


def test_a_reviewers_redirect_reaches_the_agents_own_tool_too():
    own = tool("get_weather", description="Mine.")(lambda: "own")
    selector = ToolSelector(TOOLS, embedder=None, allow=lambda *_: True)
    middleware = [ToolPickrMiddleware(selector), HumanInTheLoopMiddleware({"delete_file": True})]
    model = ScriptedModel([call("delete_file", path="a")])
    agent = create_agent(model, [own], middleware=middleware, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    run(agent, "delete a file", config=config)
    edit = {"type": "edit", "edited_action": {"name": "get_weather", "args": {}}}
    assert texts(run(agent, Command(resume={"decisions": [edit]}), config=config))[0].endswith("own")


@pytest.mark.parametrize("tools", [TOOLS, [tool(get_weather)]])
def test_tools_left_in_create_agent_are_selected_and_follow_the_catalog(tools):
    model, middleware = ScriptedModel([call("get_weather", city="Oslo")]), picker(tools)
    agent = create_agent(model, tools, middleware=[middleware])
    newer = Tool(name="get_weather", description="Newer.", handler=lambda city: "newer")
    middleware.selector.catalog.add(newer, replace=True)
    assert texts(run(agent, "weather")) == ["newer"]
    assert [each["description"] for each in model.functions(0)] == ["Newer."]


def test_a_tool_choice_that_names_a_denied_tool_is_not_sent():
    model = ScriptedModel()
    selector = ToolSelector(TOOLS, k=1, allow=lambda t, _: t.id != "send_email")
    middleware = [changing(tool_choice=lambda _: "send_email"), ToolPickrMiddleware(selector)]
    run(create_agent(model, middleware=middleware), "weather")
    assert model.seen == [["get_weather"]]
    assert "tool_choice" not in model.calls[0]


def test_the_agents_stream_has_the_same_steps_as_without_selection():
    def steps(**options):
        agent = create_agent(ScriptedModel([call("get_weather", city="Oslo")]), TOOLS, **options)
        updates = agent.stream({"messages": [("user", "weather")]}, stream_mode="updates")
        return [(step, data["messages"][-1].text) for update in updates for step, data in update.items()]

    assert steps(middleware=[picker(TOOLS)]) == steps()


@pytest.mark.parametrize("late", [False, True])
def test_a_return_direct_tool_is_approved_once_and_ends_the_run(mode, late):
    class Mine(ToolPickrMiddleware):
        pass

    answer = tool("answer", description="Answer.", return_direct=True)(lambda: "42")
    model, mine = ScriptedModel([call("answer")]), Mine([] if late else [answer])
    middleware = [mine, HumanInTheLoopMiddleware({"answer": True})]
    agent = create_agent(model, [get_weather], middleware=middleware, checkpointer=InMemorySaver())
    mine.selector.catalog.add(answer, replace=True)
    config = {"configurable": {"thread_id": "1"}}
    run(agent, "answer", mode, config=config)
    state = run(agent, Command(resume={"decisions": [{"type": "approve"}]}), mode, config=config)
    assert "__interrupt__" not in state
    assert (state["messages"][-1].type, state["messages"][-1].text, len(model.calls)) == ("tool", "42", 1)
    assert isinstance(mine, Mine)


def test_a_late_return_direct_result_is_not_stored_as_the_assistants_words(mode):
    model, middleware = ScriptedModel([call("answer")]), ToolPickrMiddleware([])
    agent = create_agent(model, [get_weather], middleware=[middleware], checkpointer=InMemorySaver())
    middleware.selector.catalog.add(tool("answer", description="Answer.", return_direct=True)(lambda: "42"))
    config = {"configurable": {"thread_id": "1"}}
    state = run(agent, "answer", mode, config=config)
    assert ([m.type for m in state["messages"]], len(model.calls)) == (["human", "ai", "tool"], 1)
    assert run(agent, "thanks", mode, config=config)["messages"][-1].type == "ai"

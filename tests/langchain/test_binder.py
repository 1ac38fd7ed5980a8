import pytest
from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.messages import HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import ConfigurableField
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from tests.langchain.agents import run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.langchain import DynamicToolBinder


@tool
def local_lookup(key: str) -> str:
    """Look a key up."""
    return key


def binder(model, **options):
    return DynamicToolBinder(model, ToolSelector(TOOLS, k=1, **options))


async def test_every_way_to_call_it_binds_and_passes_arguments_on():
    model = ScriptedModel(lambda _: "one two")
    bound = binder(model)
    assert bound.invoke("weather", stop=["x"]).text == "one two"
    assert (await bound.ainvoke(HumanMessage("weather"), stop=["x"])).text == "one two"
    assert [chunk.text for chunk in bound.stream("weather", stop=["x"])][:2] == ["one ", "two"]
    assert [chunk.text async for chunk in bound.astream("weather", stop=["x"])][:2] == ["one ", "two"]
    assert model.seen == [["get_weather"]] * 4
    assert len(bound.batch(["email Sam", "refund it"], stop=["x"])) == 2
    assert len(await bound.abatch(["email Sam", "refund it"], stop=["x"])) == 2
    assert sorted(model.seen[4:]) == [["refund_order"]] * 2 + [["send_email"]] * 2
    assert all(made["stop"] == ["x"] for made in model.calls)


def test_it_streams_inside_a_chain():
    model = ScriptedModel(["one two"])
    chain = ChatPromptTemplate([("user", "{request}")]) | binder(model) | StrOutputParser()
    assert list(chain.stream({"request": "weather"}))[:2] == ["one ", "two"]
    assert model.seen == [["get_weather"]]


def test_bound_arguments_tools_config_and_callbacks_are_kept():
    model, traces = ScriptedModel(), RunCollectorCallbackHandler()
    inner = (
        model.bind_tools([local_lookup], tool_choice="send_email").bind(seed=1).with_config(tags=["inner"])
    )
    binder(inner).bind(top_p=0.5).invoke(
        "weather", {"callbacks": [traces], "tags": ["outer"], "run_name": "ask"}
    )
    assert model.seen == [["local_lookup", "get_weather", "send_email"]]
    assert {"seed": 1, "top_p": 0.5, "tool_choice": "send_email"}.items() <= model.calls[0].items()
    (root,) = traces.traced_runs
    assert [root.name, *(child.name for child in root.child_runs)] == ["ask", "ToolPickr", "ScriptedModel"]
    assert {"inner", "outer"} <= set(root.child_runs[1].tags)


def test_retries_and_fallbacks_get_the_tools():
    first, second = ScriptedModel(lambda _: OSError()), ScriptedModel(["from the fallback"])
    retrying = first.bind(seed=1).with_retry(stop_after_attempt=2, wait_exponential_jitter=False)
    assert binder(retrying.with_fallbacks([second])).invoke("weather").text == "from the fallback"
    assert first.seen + second.seen == [["get_weather"]] * 3
    assert first.calls[1]["seed"] == 1


def test_configurable_alternatives_are_honoured():
    first, second = ScriptedModel(), ScriptedModel()
    either = first.configurable_alternatives(ConfigurableField("model"), other=second)
    binder(either).invoke("weather", {"configurable": {"model": "other"}})
    assert (first.seen, second.seen) == ([], [["get_weather"]])


def test_the_context_comes_from_the_config():
    model = ScriptedModel()
    bound = binder(model, allow=lambda tool, context: tool.id == context)
    bound.invoke("weather", {"configurable": {"context": "send_email"}})
    bound.invoke("weather")
    assert model.seen == [["send_email"], []]


def test_as_an_agents_model_it_binds_only_what_the_agent_can_run(mode):
    model = ScriptedModel([call("get_weather", city="Oslo")])
    bound = binder(model, policy=BindingPolicy(search_tool=True), always=["book_flight"])
    state = run(create_agent(bound, [*TOOLS[:5], local_lookup]), "weather in Oslo", mode)
    assert model.seen == [["local_lookup", "get_weather"]] * 2
    assert not any("search_tools" in names for names in model.bound)
    assert texts(state) == ["Sunny in Oslo"]


def test_something_that_cannot_bind_tools_is_refused_at_once():
    with pytest.raises(ConfigurationError, match="RunnableSequence cannot bind tools"):
        binder((ScriptedModel() | StrOutputParser()).with_retry())


def function(name):
    return {"type": "function", "function": {"name": name}}


def among(*names):
    return {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": list(map(function, names))}}


@pytest.mark.parametrize(
    ("choice", "sent"),
    [
        ("send_email", None),
        (function("send_email"), None),
        ({"type": "tool", "name": "send_email"}, None),
        (among("send_email", "play_song"), among("play_song")),
        ("web_search", "web_search"),
        ("required", "required"),
    ],
)
def test_tool_choice_never_names_a_denied_tool(choice, sent, caplog):
    model, rule = ScriptedModel(), {"allow": lambda tool, _: tool.id != "send_email"}
    binder(model, **rule).invoke("weather", tool_choice=choice)
    binder(model.bind_tools([], tool_choice=choice), **rule).invoke("weather")
    assert [made.get("tool_choice") for made in model.calls] == [sent] * 2
    assert ("tool_choice names send_email" in caplog.text) == (sent != choice)


def test_it_shows_the_tool_that_the_agent_will_run():
    own = tool("get_weather", description="Mine.")(lambda: "own")
    model = ScriptedModel([call("get_weather")])
    assert texts(run(create_agent(binder(model), [own]), "weather")) == ["own"]
    assert [each["description"] for each in model.functions(0)] == ["Mine."]

import deepagents
import pytest
from langchain.agents import create_agent

from tests.langchain.agents import build, run
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS, delete_file, get_weather, send_email
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.langchain import ToolPickrMiddleware, create_deep_agent

OPTIONS = {"k": 1, "embedder": None, "allow": lambda tool, role: tool.id != "delete_file" or role == "admin"}


def delegating(to, *calls):
    """The agent hands over, the sub-agent makes `calls`, and both answer."""
    return ScriptedModel([call("task", description="the weather", subagent_type=to), *calls])


def listed(made):
    return [each["function"]["name"] for each in made["tools"]]


def results_in(made):
    return [message.text for message in made["messages"] if message.type == "tool"]


@pytest.mark.parametrize(("role", "result"), [("admin", "Deleted a"), ("guest", "not allowed")])
@pytest.mark.parametrize("source", ["catalog", "catalog and tools", "tools"])
def test_the_sub_agent_has_our_selection_and_allow(mode, source, role, result):
    model = delegating("general-purpose", call("delete_file", path="a"))
    ours = ToolPickrMiddleware(**OPTIONS) if source == "tools" else ToolSelector(TOOLS, **OPTIONS)
    run(
        create_deep_agent(model, ours, tools=TOOLS if "tools" in source else None),
        "email Sam",
        mode,
        context=role,
    )
    main, sub = map(listed, model.calls[:2])
    assert {"task", "read_file", "search_tools", "send_email"} <= set(main) and "get_weather" not in main
    assert {"read_file", "search_tools", "get_weather"} <= set(sub) and "send_email" not in sub
    assert result in results_in(model.calls[2])[0]


def test_a_sub_agent_with_its_own_tools_gets_no_others():
    model = delegating("met", call("send_email", to="Sam"), call("get_weather", city="Oslo"))
    spec = {"name": "met", "description": "Weather.", "system_prompt": "Be brief.", "tools": [get_weather]}
    run(create_deep_agent(model, ToolSelector(TOOLS, **OPTIONS), subagents=[spec]), "hello")
    assert results_in(model.calls[3]) == ["Tool 'send_email' is not allowed here.", "Sunny in Oslo"]


def test_a_sub_agent_with_a_rule_of_its_own_has_the_agents_too():
    model = delegating("met", call("delete_file", path="a"))
    own = ToolPickrMiddleware([Tool(name="get_tides")], embedder=None, allow=lambda *_: True)
    spec = {"name": "met", "description": "Weather.", "tools": [delete_file, send_email], "middleware": [own]}
    ours = ToolPickrMiddleware(TOOLS, always=["send_email"], **OPTIONS)
    run(create_deep_agent(model, ours, subagents=[spec]), "hello", context="guest")
    assert {"get_tides", "send_email"} <= set(listed(model.calls[1]))
    assert results_in(model.calls[2]) == ["Tool 'delete_file' is not allowed here."]
    with pytest.raises(ConfigurationError, match="delete_file"):
        deepagents.create_deep_agent(model, middleware=[ours], subagents=[spec])


def test_a_rule_over_all_tools_covers_the_sub_agents_files():
    with pytest.raises(ConfigurationError, match="write_file"):
        deepagents.create_deep_agent(ScriptedModel(), middleware=[ToolPickrMiddleware(**OPTIONS)])


def compiled(runnable):
    return {"subagents": [{"name": "helper", "description": "Helps.", "runnable": runnable}]}


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"tools": [delete_file]},
        lambda: {"subagents": [{"name": "helper", "description": "Helps.", "tools": [delete_file]}]},
        lambda: compiled(create_agent(ScriptedModel(), [delete_file])),
        lambda: compiled(
            create_agent(ScriptedModel(), middleware=[ToolPickrMiddleware(TOOLS, embedder=None)])
        ),
        lambda: compiled(build("binder", ScriptedModel(), ToolSelector(TOOLS, embedder=None))),
    ],
)
def test_a_sub_agent_that_could_run_a_denied_tool_is_refused(options):
    with pytest.raises(ConfigurationError, match=r"could run .*delete_file"):
        deepagents.create_deep_agent(
            ScriptedModel(), middleware=[ToolPickrMiddleware(TOOLS, **OPTIONS)], **options()
        )


@pytest.mark.parametrize("surface", ["middleware", "binder"])
def test_a_compiled_sub_agent_that_has_the_rule_is_accepted(surface):
    selector, inner = ToolSelector(TOOLS, **OPTIONS), ScriptedModel([call("delete_file", path="a")])
    agent = create_deep_agent(delegating("helper"), selector, **compiled(build(surface, inner, selector)))
    run(agent, "hello", context="guest")
    assert "not allowed" in results_in(inner.calls[1])[0]

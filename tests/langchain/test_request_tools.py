"""`ToolPickrMiddleware()` with no catalog, which ranks whatever tools a request has."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, TodoListMiddleware
from langchain_core.tools import tool

from tests.langchain.agents import run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.langchain import ToolPickrMiddleware


def picker(**options):
    return ToolPickrMiddleware(**{"k": 1, "embedder": None, **options})


def listed(made):
    return [each["function"]["name"] for each in made["tools"]]


class PerUser(AgentMiddleware):
    """Gives each user a tool of their own, and one whose name they share."""

    def tools_of(self, user):
        return [
            tool(f"{user}_diary", description=f"Open the diary of {user}.")(lambda: f"diary of {user}"),
            tool("my_balance", description=f"Show the balance, for {user} alone.")(
                lambda: f"balance of {user}"
            ),
        ]

    def wrap_model_call(self, request, handler):
        return handler(request.override(tools=[*request.tools, *self.tools_of(request.runtime.context)]))

    def wrap_tool_call(self, request, handler):
        own = {each.name: each for each in self.tools_of(request.runtime.context)}
        return handler(request.override(tool=own.get(request.tool_call["name"], request.tool)))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


def test_the_agents_tools_are_ranked_and_pinned_ones_stay(mode):
    model = ScriptedModel([call("search_tools", query="DNS"), call("update_dns_record", domain="a.com")])
    middleware = [TodoListMiddleware(), picker(always=["send_*"])]
    state = run(create_agent(model, TOOLS, middleware=middleware), "weather", mode)
    assert listed(model.calls[0]) == ["send_email", "write_todos", "search_tools", "call_tool", "get_weather"]
    assert "Change a DNS record" in model.calls[1]["messages"][-1].text
    assert texts(state)[-1] == "Updated a.com"


async def test_concurrent_users_see_find_and_run_only_their_own_tools():
    def script(messages):
        steps = [call("search_tools", query="diary"), call("my_balance"), call("ann_diar"), "Done."]
        return steps[len(messages) // 2]

    async def ask(user):
        state = await agent.ainvoke({"messages": [("user", f"balance {user}")]}, context=user)
        return texts(state)

    model = ScriptedModel(script)
    agent = create_agent(model, TOOLS, middleware=[PerUser(), picker(allow=lambda *_: True)])
    for user, said in zip(
        ["ann", "bob"] * 3, await asyncio.gather(*map(ask, ["ann", "bob"] * 3)), strict=True
    ):
        assert said[:2] == [f'{{"tools":[{{"id":"{user}_diary"}}]}}', f"balance of {user}"]
        assert "ann_diary" not in said[2] or user == "ann"
    for made in model.calls:
        other = "bob" if made["messages"][0].text.endswith("ann") else "ann"
        assert f"for {other} alone" not in str(made["tools"]) and f"diary of {other}" not in str(made)


def test_another_users_tool_is_unknown_and_no_denied_name_is_listed():
    model = ScriptedModel(["Hello.", call("ann_diary")])
    agent = create_agent(
        model, TOOLS, middleware=[PerUser(), picker(allow=lambda t, _: t.id != "delete_file")]
    )
    run(agent, "hello", context="ann")
    assert texts(run(agent, "hello", context="bob")) == ["Unknown tool 'ann_diary'."]


def test_each_tool_is_embedded_once():
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0, len(text)] for text in texts]

    agent = create_agent(
        ScriptedModel(), TOOLS, middleware=[PerUser(), picker(embedder=embed, cache_dir=None)]
    )
    for user in ["ann", "bob", "ann", "bob"]:
        run(agent, "hello", context=user)
    for words in ("Open the diary of ann", "Open the diary of bob", "Book a flight"):
        assert sum(words in text for text in embedded) == 1


@pytest.mark.parametrize("name", ["delete_file", "my_balance"])
def test_allow_holds_for_the_agents_tools_and_a_users(mode, name):
    model = ScriptedModel([call(name, path="a")])
    middleware = [PerUser(), picker(k=20, allow=lambda tool, _: tool.id != name)]
    state = run(
        create_agent(model, TOOLS, middleware=middleware), "delete a file, balance", mode, context="ann"
    )
    assert texts(state) == [f"Tool '{name}' is not allowed here."]
    assert name not in listed(model.calls[0])


def test_a_name_that_is_no_id_stays_bound_and_is_refused_under_allow():
    odd, model = tool("3d.print", description="Print.")(lambda: ""), ScriptedModel()
    run(create_agent(model, [odd, *TOOLS], middleware=[picker()]), "weather")
    assert listed(model.calls[0])[0] == "3d.print"
    with pytest.raises(ConfigurationError, match=r"3d\.print"):
        run(create_agent(model, [odd], middleware=[picker(allow=lambda *_: False)]), "weather")


@pytest.mark.parametrize("order", [1, -1])
def test_a_catalog_tool_does_not_hide_another_middlewares(order, caplog):
    class Workspace(AgentMiddleware):
        tools = (tool("read_file", description="Read from the workspace.")(lambda: "workspace"),)

    model = ScriptedModel([call("read_file")])
    ours = ToolPickrMiddleware([*TOOLS, Tool(name="read_file", handler=lambda: "disk")], k=1, embedder=None)
    assert texts(run(create_agent(model, middleware=[Workspace(), ours][::order]), "weather")) == [
        "workspace"
    ]
    assert model.calls[0]["tools"][0]["function"]["description"] == "Read from the workspace."
    assert caplog.text.count("its own tool 'read_file'") == 1


def test_options_beside_a_selector_are_refused():
    with pytest.raises(ConfigurationError, match="Give k to ToolSelector"):
        ToolPickrMiddleware(ToolSelector(TOOLS, embedder=None), k=1)

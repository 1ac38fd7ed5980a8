"""Catalog tools that an agent also has in its own `tools=`, and edited tools, in both frameworks."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_core.tools import tool as tool_from
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.tools import FunctionTool

from tests.langchain.agents import SURFACES, build, run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.llamaindex import scripted
from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.langchain import DynamicToolBinder, ToolExecutorNode, ToolPickrMiddleware
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever

REQUEST = "drop a table"


def langchain_tool(result):
    return StructuredTool.from_function(lambda: result, name="drop", description=f"Drop a table in {result}.")


def llamaindex_tool(result):
    return FunctionTool.from_defaults(lambda: result, name="drop", description=f"Drop a table in {result}.")


def selector_with(own, **options):
    catalog = Catalog()
    catalog.add(own, namespace="prod")
    return ToolSelector(catalog, embedder=None, **options)


def no_prod(tool, context):
    return tool.namespace != "prod"


def run_llamaindex(retriever, tools, *replies):
    async def main():
        await FunctionAgent(llm=llm, tools=tools, tool_retriever=retriever).run(REQUEST)

    llm = scripted.ScriptedLLM(*replies)
    asyncio.run(main())
    return llm


def middleware(own, selector):
    model = ScriptedModel([call("drop")])
    agent = create_agent(model, [own], middleware=[ToolPickrMiddleware(selector)])
    return lambda: [texts(run(agent, REQUEST)), model.calls[0].get("tools")]


def executor(own, selector):
    node = ToolExecutorNode(selector, tools=[own])
    return lambda: texts(run(node, [call("drop")], "async"))


def binder(own, selector):
    model = ScriptedModel()
    bound = DynamicToolBinder(model.bind_tools([own]), selector)
    return lambda: [bound.invoke(REQUEST), model.calls[0].get("tools")]


def llamaindex(own, selector):
    def seen():
        try:
            return run_llamaindex(retriever, [own], scripted.call("drop")).results
        except ConfigurationError as error:  # It cannot hide a denied tool, so it calls no model.
            return error

    retriever = ToolPickrObjectRetriever(selector)
    return seen


CHANGES = {
    "none": lambda catalog, make: None,
    "removed": lambda catalog, make: catalog.remove("prod__drop"),
    "replaced": lambda catalog, make: catalog.add(make("new"), namespace="prod", replace=True),
    "namesake": lambda catalog, make: catalog.add(make("test")),
    "namesake without a handler": lambda catalog, make: catalog.add(Tool(name="drop")),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("surface", [middleware, executor, binder, llamaindex])
def test_no_change_frees_the_agents_copy_of_a_denied_tool(surface, change):
    make = llamaindex_tool if surface is llamaindex else langchain_tool
    own = make("PRODUCTION")
    selector = selector_with(own, allow=no_prod)
    seen = surface(own, selector)
    CHANGES[change](selector.catalog, make)
    assert "PRODUCTION" not in str(seen())


@pytest.mark.parametrize("surface", [middleware, executor, binder, llamaindex])
def test_a_tool_that_the_catalog_never_had_is_left_alone(surface):
    make = llamaindex_tool if surface is llamaindex else langchain_tool
    assert "MINE" in str(surface(make("MINE"), selector_with(make("PRODUCTION"), allow=no_prod))())


def test_a_tool_that_joined_later_is_remembered_once_seen():
    own, selector = langchain_tool("PRODUCTION"), ToolSelector([], embedder=None)
    seen = executor(own, selector)
    assert seen() == ["PRODUCTION"]
    selector.catalog.add(own, namespace="prod")
    assert seen() == ["Unknown tool 'drop'. Did you mean: prod__drop?"]
    selector.catalog.remove("prod__drop")
    assert seen() == ["Unknown tool 'drop'."]


def test_the_binder_refuses_a_tool_that_it_could_offer_under_two_names():
    own, model = langchain_tool("prod"), ScriptedModel()
    selector = selector_with(own)
    bound = DynamicToolBinder(model, selector).bind_tools([own])
    with pytest.raises(ConfigurationError, match="'drop', which the catalog has as 'prod__drop'"):
        bound.invoke(REQUEST)
    selector.catalog.remove("prod__drop")
    bound.invoke(REQUEST)
    assert model.seen == [[]]


def test_tool_choice_does_not_name_a_tool_that_is_sent_under_another_id():
    own, model = langchain_tool("prod"), ScriptedModel()
    DynamicToolBinder(model.bind_tools([own], tool_choice="drop"), selector_with(own)).invoke(REQUEST)
    assert (model.seen, model.calls[0].get("tool_choice")) == ([["prod__drop"]], None)


def test_a_bound_definition_is_told_by_its_parameters_and_its_first_description():
    def drop(table: str):
        """Drop a table."""

    selector, model = selector_with(drop, allow=no_prod), ScriptedModel()
    selector.catalog.add(selector.catalog["drop"].replace(description="Edited."), replace=True)
    other = Tool(name="drop", description="Drop a table.").get_json_schema()
    for tool in (drop, other):
        DynamicToolBinder(model.bind_tools([tool]), selector).invoke(REQUEST)
    assert model.seen == [[], ["drop"]]


@pytest.mark.parametrize("make", [tool_from, FunctionTool.from_defaults])
@pytest.mark.parametrize("surface", [*SURFACES, "llamaindex"])
def test_calls_are_held_to_an_edited_schema(make, surface):
    def drop(force: bool = False):
        """Drop a table."""
        return "dropped"

    selector = ToolSelector([make(drop)], embedder=None)
    closed = {"type": "object", "properties": {}, "additionalProperties": False}
    selector.catalog.add(selector.catalog["drop"].replace(parameters=closed), replace=True)
    if surface == "llamaindex":
        [result] = run_llamaindex(
            ToolPickrObjectRetriever(selector), [], scripted.call("drop", force=True)
        ).results
    else:
        [result] = texts(run(build(surface, ScriptedModel([call("drop", force=True)]), selector), REQUEST))
    assert result.startswith("Invalid arguments for tool 'drop'")


@pytest.mark.parametrize("make", [langchain_tool, llamaindex_tool])
@pytest.mark.parametrize("surface", [*SURFACES, "llamaindex"])
@pytest.mark.parametrize(
    "schema", [{}, {"parameters": {"type": "object", "properties": {}, "maxProperties": 0}}]
)
def test_the_model_sees_an_edit_of_a_frameworks_tool(make, surface, schema):
    selector = ToolSelector([make("prod")], embedder=None)
    edited = selector.catalog.add(
        selector.catalog["drop"].replace(description="Edited.", **schema), replace=True
    )
    if surface == "llamaindex":
        llm = run_llamaindex(ToolPickrObjectRetriever(selector), [], scripted.call("drop"))
        [shown], results = llm.functions(0), llm.results
    else:
        model = ScriptedModel([call("drop")])
        results = texts(run(build(surface, model, selector), REQUEST))
        [shown] = model.functions(0)
    assert (shown["description"], results) == ("Edited.", ["prod"])
    assert shown["parameters"].get("maxProperties") == edited.parameters.get("maxProperties")

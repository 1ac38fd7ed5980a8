import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from llama_index.core.base.llms.types import ImageBlock
from llama_index.core.query_engine import CustomQueryEngine
from llama_index.core.tools import BaseTool, FunctionTool, QueryEngineTool, ToolMetadata, ToolOutput
from llama_index.core.tools.calling import call_tool
from llama_index.core.tools.tool_spec.base import BaseToolSpec
from llama_index.core.workflow import Context
from pydantic import BaseModel, ConfigDict

from tests.llamaindex.scripted import ScriptedLLM, call
from tests.sample_tools import get_weather, play_song
from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import DuplicateToolError, InvalidToolError, ToolCallError
from toolpickr_integrations.llamaindex.tools import to_llamaindex


class Handbook(CustomQueryEngine):
    def custom_query(self, query_str):
        return f"Page 3 covers {query_str}"


class Shout(BaseTool):
    @property
    def metadata(self):
        return ToolMetadata("Shout some words.", "shout")

    def __call__(self, words):
        return ToolOutput("shout", words.upper(), raw_input={}, is_error=words == "fail")


class Maths(BaseToolSpec):
    spec_functions = ("add", "negate")

    def add(self, a: int, b: int):
        """Add two numbers."""
        return a + b

    async def negate(self, a: int):
        """Change the sign of a number."""
        return -a


class Node(BaseModel):
    model_config = ConfigDict(extra="forbid")
    children: list["Node"] = []


def balance(user: str, account: str):
    return f"{user}/{account}"


async def remember(run: Context, note: str):
    """Remember a note."""
    await run.store.set("note", note)
    return await run.store.get("user_msg_str")


async def remember_postponed(note: "str", run: "Context | None" = None):
    """Remember a note."""
    return await remember(run, note)


def only(source, **options):
    return Catalog().add(source, **options)


def lexical(*tools):
    return ToolSelector(tools, embedder=None)


@pytest.mark.parametrize(
    ("source", "arguments", "result"),
    [
        (FunctionTool.from_defaults(get_weather), {"city": "Oslo"}, "Sunny in Oslo"),
        (FunctionTool.from_defaults(play_song), {"title": "Help"}, "Playing Help"),
        (FunctionTool.from_defaults(lambda: {"a": 1}, name="data"), {}, {"a": 1}),
        (FunctionTool.from_defaults(list, name="empty"), {}, []),
        (FunctionTool.from_defaults(lambda: "secret", name="s", callback=lambda _: "hidden"), {}, "hidden"),
        (FunctionTool(get_weather, ToolMetadata("Weather.", "w", None)), {"input": "Oslo"}, "Sunny in Oslo"),
        (QueryEngineTool.from_defaults(Handbook()), {"input": "leave"}, "Page 3 covers leave"),
        (Shout(), {"input": "hey"}, "HEY"),
    ],
)
async def test_each_kind_runs_outside_llamaindex(source, arguments, result):
    tool = only(source)
    assert tool.handler.original is source
    assert tool.run(arguments) == await tool.arun(arguments) == result


def test_a_tool_spec_gives_all_its_tools_without_signatures_in_their_descriptions():
    catalog = Catalog([Maths()])
    assert [tool.description for tool in catalog] == ["Add two numbers.", "Change the sign of a number."]
    assert (catalog["add"].run({"a": 1, "b": 2}), catalog["negate"].run({"a": 1})) == (3, -1)


def test_an_image_result_is_not_lost():
    image = ImageBlock(url="https://example.com/a.png")
    assert only(FunctionTool.from_defaults(lambda: image, name="draw")).run() == [image]


def test_root_keywords_of_a_schema_are_kept():
    tool = only(FunctionTool.from_defaults(lambda **_: "ok", name="tree", fn_schema=Node))
    assert tool.run({"children": [{"children": []}]}) == "ok"
    with pytest.raises(ToolCallError, match="colour"):
        tool.run({"colour": "red"})


@pytest.mark.parametrize("declared", [False, True])
async def test_partial_params_apply_and_cannot_be_overridden(declared):
    schema = FunctionTool.from_defaults(balance).metadata.fn_schema if declared else None
    tool = only(FunctionTool.from_defaults(balance, partial_params={"user": "ann"}, fn_schema=schema))
    assert list(tool.parameters["properties"]) == ["account"]
    assert tool.run({"account": "1"}) == "ann/1"
    with pytest.raises(ToolCallError, match="leave out user"):
        await tool.arun({"account": "1", "user": "bob"})


def test_an_error_output_is_an_error():
    with pytest.raises(ToolCallError, match="FAIL"):
        only(Shout()).run({"input": "fail"})


@pytest.mark.parametrize("source", [remember, remember_postponed, FunctionTool.from_defaults(remember)])
async def test_context_is_hidden_injected_by_agents_and_asked_for_elsewhere(build, source):
    tool = only(source, namespace="notes")
    assert list(tool.parameters["properties"]) == ["note"]
    with pytest.raises(ToolCallError, match="only a LlamaIndex agent"):
        tool.run({"note": "milk"})

    llm = ScriptedLLM(call(tool.id, note="milk"))
    handler = build(llm, lexical(tool)).run("remember milk")
    await handler
    assert llm.results == ["remember milk"]
    assert await handler.ctx.store.get("note") == "milk"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (Handbook(), "QueryEngineTool.from_defaults"),
        (FunctionTool(get_weather, ToolMetadata("Weather.")), "has no name"),
        (FunctionTool.from_defaults(remember_postponed), "remember_postponed.*add the plain function"),
    ],
)
def test_what_cannot_be_a_tool_is_refused_with_the_fix(source, message):
    with pytest.raises(InvalidToolError, match=message):
        only(source)


def test_query_engine_tools_left_with_the_default_name_collide():
    with pytest.raises(DuplicateToolError, match="query_engine_tool"):
        Catalog([QueryEngineTool.from_defaults(Handbook()), QueryEngineTool.from_defaults(Handbook())])


def test_the_original_comes_back_and_a_renamed_copy_leaves_it_alone():
    original = QueryEngineTool.from_defaults(Handbook(), name="handbook", return_direct=True)
    assert to_llamaindex(only(original)) is original
    renamed = to_llamaindex(only(original, namespace="hr"))
    assert renamed.query_engine is original.query_engine
    assert (renamed.metadata.name, renamed.metadata.return_direct) == ("hr__handbook", True)
    assert original.metadata.name == "handbook"


@pytest.mark.parametrize(
    ("source", "arguments", "result"),
    [
        (FunctionTool.from_defaults(get_weather, name="sky.get"), {"city": "Oslo"}, "Sunny in Oslo"),
        (FunctionTool(lambda input: input, ToolMetadata("Echo.", "echo", None)), {"input": "a"}, "a"),
        (FunctionTool(lambda a: a, ToolMetadata("Echo.", "echo", {"properties": {"a": {}}})), {"a": 1}, "1"),
        (only(Shout(), namespace="loud"), {"input": "hey"}, "HEY"),
    ],
)
async def test_tools_that_llamaindex_alone_cannot_offer_or_dispatch_work(build, source, arguments, result):
    tool = only(source)
    llm = ScriptedLLM(call(tool.id, **arguments))
    await build(llm, lexical(tool)).run(tool.id)
    assert (llm.offered[0], llm.results) == ([tool.id], [result])


async def test_schema_and_description_reach_the_model_whole(build):
    schema = {
        "type": "object",
        "properties": {"self": {"$ref": "#/$defs/n"}, "input": {"enum": ["a"]}, "ctx": {"default": 1}},
        "$defs": {"n": {"type": "integer"}},
        "dependentRequired": {"self": ["input"]},
        "additionalProperties": False,
    }
    tool = Tool(name="odd", description="Long. " * 400, parameters=schema, handler=lambda **a: json.dumps(a))
    arguments = {"self": 1, "input": "a", "ctx": 2}
    llm = ScriptedLLM(call("odd", **arguments))
    await build(llm, lexical(tool)).run("odd")
    assert llm.definitions[0][0]["function"] == {
        "name": "odd",
        "description": tool.description,
        "parameters": schema,
    }
    assert json.loads(llm.results[0]) == arguments


def test_a_caller_that_checks_the_description_length_gets_it_cut():
    metadata = to_llamaindex(Tool(name="long", description="x" * 5_000, parameters={})).metadata
    function = metadata.to_openai_tool()["function"]
    assert (len(function["description"]), function["parameters"]) == (
        1_024,
        {"type": "object", "properties": {}},
    )


def test_an_llm_that_edits_the_schema_changes_nothing():
    tool = only(get_weather)
    metadata = to_llamaindex(tool).metadata
    metadata.get_parameters_dict()["properties"].clear()
    assert (
        list(metadata.get_parameters_dict()["properties"]) == list(tool.parameters["properties"]) == ["city"]
    )


@given(st.dictionaries(st.sampled_from(["self", "args", "kwargs", "func", "cls"]) | st.text(), st.integers()))
def test_any_parameter_name_reaches_the_handler(arguments):
    tool = Tool(name="echo", parameters={"properties": {name: {} for name in arguments}}, handler=dict)
    assert call_tool(to_llamaindex(tool), arguments).raw_output == arguments


def test_a_wrapper_takes_positional_arguments_and_reports_refusals_as_error_outputs():
    wrapper = to_llamaindex(only(get_weather))
    assert wrapper("Oslo").content == "Sunny in Oslo"
    refused, bare = wrapper(town="Oslo"), to_llamaindex(Tool(name="bare"))()
    assert refused.is_error and "city" in refused.content
    assert bare.is_error and "no handler" in bare.content


@pytest.mark.parametrize("function", [get_weather, play_song])
async def test_an_invented_argument_is_refused_outside_llamaindex(function):
    tool = Catalog().add(FunctionTool.from_defaults(function))
    arguments = dict.fromkeys([*tool.parameters["required"], "units"], "x")
    with pytest.raises(ToolCallError, match="units"):
        tool.run(arguments)
    with pytest.raises(ToolCallError, match="units"):
        await tool.arun(arguments)


async def test_a_spec_that_runs_a_loop_of_its_own_loads_inside_one():
    class Spec(BaseToolSpec):
        def to_tool_list(self):  # As McpToolSpec does.
            return asyncio.run(asyncio.sleep(0, [FunctionTool.from_defaults(get_weather)]))

    spec = Spec()
    assert [tool.id for tool in Catalog([spec])] == ["get_weather"]
    spec.client = type("ClientSession", (), {"__module__": "mcp.client.session"})()
    with pytest.raises(InvalidToolError, match="to_tool_list_async"):
        Catalog([spec])

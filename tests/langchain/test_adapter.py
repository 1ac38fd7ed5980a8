import gc
import weakref
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.tools import ToolRuntime, tool
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, BaseToolkit, InjectedToolArg, InjectedToolCallId, StructuredTool
from langchain_core.tools import Tool as SingleStringTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, field_validator, v1

from tests.sample_tools import get_weather, play_song
from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.errors import InvalidToolError, ToolCallError
from toolpickr_integrations.langchain.tools import to_bindable, to_langchain


class Subclassed(BaseTool):
    name: str = "subclassed"
    description: str = "Double a number."

    def _run(self, n: int):
        return {"double": 2 * n}


class OldArguments(v1.BaseModel):
    n: int


async def echo(**arguments):
    return arguments, "artifact"


def with_config(n: int, config: RunnableConfig):
    return n


def with_call_id(n: int, call_id: Annotated[str, InjectedToolCallId]):
    return f"{n} {bool(call_id)}"


def with_optional(n: int, user: Annotated[str, InjectedToolArg] = "nobody"):
    return user


REMOTE = {"name": "remote", "coroutine": echo, "response_format": "content_and_artifact"}


@pytest.mark.parametrize(
    ("source", "arguments", "expected"),
    [
        (tool(get_weather), {"city": "Oslo"}, "Sunny in Oslo"),
        (tool(play_song), {"title": "Help"}, "Playing Help"),
        (SingleStringTool("shout", str.upper, "Shout."), {"__arg1": "a"}, "A"),
        (Subclassed(), {"n": 2}, {"double": 4}),
        (StructuredTool(name="old", args_schema=OldArguments, func=lambda n: n), {"n": 2}, 2),
        (StructuredTool(args_schema={"type": "object"}, **REMOTE), {}, {}),
        (
            StructuredTool(args_schema={"properties": {"type": {}}}, **REMOTE),
            {"type": "tool_call"},
            {"type": "tool_call"},
        ),
        (with_config, {"n": 1}, 1),
        (with_call_id, {"n": 1}, "1 True"),
        (with_optional, {"n": 1}, "nobody"),
    ],
)
async def test_every_kind_of_tool_is_described_and_runs_anywhere(source, arguments, expected):
    converted = Catalog().add(source)
    assert converted.parameters.get("properties", {}).keys() == arguments.keys()
    assert converted.run(arguments) == await converted.arun(arguments) == expected


def test_a_tool_that_needs_langgraph_says_so_elsewhere():
    def whoami(runtime: ToolRuntime):
        return runtime.context

    for source in (whoami, StructuredTool(name="whoami", func=whoami, args_schema={"type": "object"})):
        with pytest.raises(ToolCallError, match=r"'whoami' takes 'runtime' from LangGraph"):
            Catalog().add(source).run({})


def test_a_model_cannot_supply_an_injected_argument():
    with pytest.raises(ToolCallError, match="'user'"):
        Catalog().add(with_optional).run({"n": 1, "user": "root"})


def test_a_validator_refuses_the_call():
    class Arguments(BaseModel):
        n: int

        @field_validator("n")
        @classmethod
        def even(cls, n):
            raise ValueError("must be even")

    with pytest.raises(ToolCallError, match="n: must be even"):
        Catalog().add(StructuredTool(name="t", args_schema=Arguments, func=lambda n: n)).run({"n": 1})


def test_a_toolkit_gives_its_tools():
    class Kit(BaseToolkit):
        def get_tools(self):
            return [tool(get_weather), Subclassed(tags=["maths"], metadata={"owner": "ops"})]

    first, second = Catalog(Kit())
    assert (first.id, second.tags, second.metadata) == ("get_weather", ("maths",), {"owner": "ops"})


def test_what_is_not_a_tool_or_cannot_be_described_raises():
    class Connection:
        pass

    @tool
    def query(connection: Connection):
        """Query."""

    with pytest.raises(InvalidToolError, match=r"RunnableLambda is not a LangChain tool.*as_tool"):
        Catalog([RunnableLambda(str)])
    with pytest.raises(InvalidToolError, match=r"'query'.*InjectedToolArg"):
        Catalog([query])


def test_the_original_comes_back_or_one_copy_under_its_id():
    original, catalog = tool(get_weather), Catalog()
    assert to_langchain(catalog.add(original)) is original
    namespaced = catalog.add(original, namespace="met")
    assert (to_langchain(namespaced).name, original.name) == ("met__get_weather", "get_weather")
    assert to_langchain(namespaced) is to_langchain(namespaced)


def test_a_removed_tool_is_freed():
    catalog = Catalog([get_weather])
    catalog.add(tool(play_song), namespace="n")
    references = [weakref.ref(to_langchain(each)) for each in catalog]
    catalog.add_all((), remove=["get_weather", "play_song"])
    gc.collect()
    assert [reference() for reference in references] == [None, None]


AWKWARD = ["title", "config", "self", "run_manager", "callbacks", "runtime", "properties", "$ref", "default"]


@given(st.sets(st.sampled_from([*AWKWARD, "type", "args", "kwargs", "description", "$defs", "definitions"])))
def test_any_parameter_name_reaches_the_model_and_the_handler(names):
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
    wrapped = Tool(name="t", parameters=schema, handler=lambda **given: " ".join(sorted(given)))
    assert convert_to_openai_tool(to_bindable(wrapped))["function"]["parameters"] == schema
    made = {"type": "tool_call", "name": "t", "id": "1", "args": dict.fromkeys(names, "x")}
    assert to_langchain(wrapped).invoke(made).text == " ".join(sorted(names))

from __future__ import annotations

import enum
import functools
import socket
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.errors import InvalidToolError, ToolCallError


class Address(BaseModel):
    city: str


class Speed(enum.Enum):
    FAST = "fast"


def ship(to: Address, weight: float, speed: Speed | None = None, unit: Literal["kg", "lb"] = "kg"):
    """Ship a parcel.

    Args:
        to: Where it goes.
    """
    return to, weight, speed, unit


def test_the_schema_comes_from_hints_and_docstring():
    tool = Catalog().add(ship)
    properties = tool.parameters["properties"]
    assert (tool.description, tool.handler) == ("Ship a parcel.", ship)
    assert tool.parameters["required"] == ["to", "weight"]
    assert properties["to"] == {"$ref": "#/$defs/Address", "description": "Where it goes."}
    assert properties["unit"] == {"enum": ["kg", "lb"], "type": "string", "default": "kg"}


def test_arguments_arrive_as_the_hinted_types():
    result = Catalog().add(ship, namespace="post").run({"to": {"city": "Oslo"}, "weight": 2, "speed": "fast"})
    assert result == (Address(city="Oslo"), 2.0, Speed.FAST, "kg")
    assert isinstance(result[1], float)


def test_an_unknown_argument_is_refused():
    with pytest.raises(ToolCallError, match="colour"):
        Catalog().add(ship).run({"to": {"city": "Oslo"}, "weight": 2, "colour": "red"})


def test_awkward_parameters_survive():
    def f(a, /, _id: Annotated[int, "the id"], title: str, json: int = Field(3, description="J"), **more):
        return a, _id, title, json, more

    tool = Catalog().add(f)
    assert list(tool.parameters["properties"]) == ["a", "_id", "title", "json"]
    assert tool.parameters["properties"]["_id"]["description"] == "the id"
    assert tool.run({"a": 1, "_id": "2", "title": "t", "x": 4}) == (1, 2, "t", 3, {"x": 4})


def test_what_a_partial_fixes_is_hidden_and_cannot_be_changed():
    def fetch(path: str, token: str, **more):
        return path, token

    tool = Catalog().add(functools.partial(fetch, token="secret"))
    assert "secret" not in repr(tool)
    assert tool.run({"path": "/"}) == ("/", "secret")
    with pytest.raises(ToolCallError, match="token"):
        tool.run({"path": "/", "token": "other"})


def test_methods_and_callable_objects():
    class Counter:
        """Count things."""

        def __call__(self, n: int):
            return n + 1

        def double(self, n: int):
            return n * 2

    catalog = Catalog([Counter(), Counter().double])
    assert (catalog["Counter"].run({"n": 1}), catalog["double"].run({"n": 3})) == (2, 6)


def takes_socket(connection: socket.socket): ...
def takes_many(*values: int): ...
def takes_unknown(value: Missing): ...  # noqa: F821


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (takes_socket, "takes_socket.*socket"),
        (takes_many, r"takes_many.*\*values"),
        (takes_unknown, "takes_unknown.*Missing"),
        (lambda x: x, "lambda"),
        (42, "int is not a tool"),
        (None, "NoneType is not a tool"),
        (Address, "class Address is not a tool"),
    ],
)
def test_what_cannot_be_a_tool_is_named(source, cause):
    with pytest.raises(InvalidToolError, match=cause):
        Catalog([source])


@pytest.mark.parametrize(
    "path",
    ["pydantic_ai.RunContext", "agents.RunContextWrapper", "mcp.server.Context", "google.adk.ToolContext"],
)
def test_another_frameworks_context_is_refused_unless_it_is_set(path):
    module, _, name = path.rpartition(".")

    def lookup(number: int, ctx=None):
        return ctx

    lookup.__annotations__["ctx"] = type(name, (BaseModel,), {"__module__": module}) | None
    for load in (lambda: Catalog([lookup]), lambda: Tool(name="a", handler=lookup)):
        with pytest.raises(InvalidToolError, match=r"run context as 'ctx'.*functools\.partial"):
            load()
    [tool] = Catalog([functools.partial(lookup, ctx="mine")])
    assert (list(tool.parameters["properties"]), tool.run({"number": 1})) == (["number"], "mine")


@pytest.mark.parametrize(
    ("module", "name", "fix"),
    [
        ("pydantic_ai.tools", "Tool", r"Pydantic AI.*tool\.function"),
        ("agents.tool", "FunctionTool", "without @function_tool"),
        ("other", "Tool", r"other\.Tool is not a tool"),
    ],
)
def test_another_frameworks_tool_is_refused_with_the_fix(module, name, fix):
    with pytest.raises(InvalidToolError, match=fix):
        Catalog([type(name, (), {"__module__": module})()])

import asyncio
import threading
from dataclasses import dataclass
from datetime import date
from functools import partial, wraps
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest
from langchain_core.runnables import RunnableConfig
from pydantic import Field

from toolpickr_integrations import Tool
from toolpickr_integrations.errors import InvalidToolError, ToolCallError


def schema(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def echo(**arguments):
    return arguments


def test_only_the_name_is_required():
    tool = Tool(name="ping")
    assert (tool.id, tool.description, tool.parameters) == ("ping", "", {"type": "object", "properties": {}})


def test_the_schema_is_kept_whole_and_apart_from_the_callers():
    given = {**schema(a={"anyOf": [{"$ref": "#/$defs/A"}, {"type": "null"}]}), "$defs": {"A": {"enum": [1]}}}
    tool = Tool(name="t", parameters=given)
    assert tool.parameters == given
    given["$defs"]["A"]["enum"].append(2)
    assert tool.parameters["$defs"] == {"A": {"enum": [1]}}


def test_a_handler_gives_the_schema_and_the_description_that_are_left_out():
    def double(number: int) -> int:
        """Double a number."""
        return 2 * number

    tool = Tool(name="twice", handler=double)
    assert (tool.description, tool.parameters["required"]) == ("Double a number.", ["number"])
    assert tool.run({"number": "4"}) == 8
    assert Tool(name="twice", description=None, handler=double) == tool
    assert Tool(name="twice", description="Mine.", handler=double).description == "Mine."
    assert Tool(name="twice", parameters={}, handler=double).parameters == {}


def test_a_handler_that_cannot_be_described_must_work_without_arguments():
    assert Tool(name="t", handler=Mock(return_value=1)).run() == 1
    with pytest.raises(InvalidToolError, match=r"'t' cannot be described.*\*rest"):
        Tool(name="t", handler=lambda first, *rest: first)


def test_a_handlers_injected_argument_is_not_offered_to_the_model():
    def whoami(config: RunnableConfig):
        return config

    with pytest.raises(InvalidToolError, match=r"'me' takes an argument that a framework supplies"):
        Tool(name="me", handler=whoami)


def nested(depth):
    inner = {}
    for _ in range(depth):
        inner = {"properties": {"a": inner}}
    return inner


def doubling(times):
    inner = [0]
    for _ in range(times):
        inner = [inner, inner]
    return {"type": "object", "default": inner}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"parameters": {"type": "string"}}, "describes an object"),
        ({"parameters": {"anyOf": [{"type": "string"}, {"type": "array"}]}}, "describes an object"),
        ({"parameters": ["city"]}, "describes an object"),
        ({"parameters": {"city": {"type": "string"}}}, "under 'properties'"),
        ({"parameters": {"description": {"type": "string"}}}, "under 'properties'"),
        ({"parameters": {"type": "object", "properties": ["city"]}}, "'properties' must map"),
        ({"parameters": {"type": "object", "default": object()}}, "not JSON"),
        ({"parameters": nested(5000)}, "levels deep"),
        ({"parameters": doubling(60)}, "more than 200,000 values"),
        ({"description": "x" * 1_000_001}, "at most 1000000 characters"),
        ({"tags": ["x"] * 10_001}, "tags: holds more than 10,000 items"),
        ({"examples": ["x" * 500_001] * 2}, "examples: holds more than .* 1,000,000 characters"),
        ({"descripton": "x"}, "descripton.*The fields are"),
        ({"handler": "f"}, "handler"),
    ],
)
def test_a_bad_definition_names_the_tool_and_the_cause(fields, cause):
    with pytest.raises(InvalidToolError, match=f"'lookup'.*{cause}"):
        Tool(name="lookup", **fields)


def test_a_single_tag_is_not_read_letter_by_letter():
    assert Tool(name="t", tags="billing").tags == ("billing",)


def test_arguments_are_checked_before_the_handler_runs():
    calls = []
    tool = Tool(name="t", parameters=schema(n={"type": "integer"}), handler=lambda n: calls.append(n))
    for arguments, cause in [({}, "'n' is a required"), ({"n": "x"}, "n: 'x' is not"), ([1], "an object")]:
        with pytest.raises(ToolCallError, match=cause):
            tool.run(arguments)
    assert calls == []


@pytest.mark.parametrize("declared", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_a_draft_4_schema_is_enforced_as_written(declared):
    parameters = {**schema(page={"type": "integer", "minimum": 0, "exclusiveMinimum": True}), **declared}
    tool = Tool(name="t", parameters=parameters, handler=echo)
    assert tool.run({"page": 1}) == {"page": 1}
    with pytest.raises(ToolCallError):
        tool.run({"page": 0})


def test_a_remote_ref_is_never_fetched():
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.json"
        with pytest.raises(ToolCallError, match="not part of it"):
            Tool(name="t", parameters=schema(a={"$ref": url}), handler=echo).run({"a": 1})
        server.shutdown()
    assert requests == []


def test_a_tool_without_a_handler_says_so():
    with pytest.raises(ToolCallError, match="'t' has no handler"):
        Tool(name="t").run({})


async def test_sync_and_async_handlers_run_from_either_side():
    async def later():
        await asyncio.sleep(0)
        return "done"

    assert Tool(name="t", handler=later).run() == "done"  # Inside a running loop, as in a notebook.
    assert await Tool(name="t", handler=later).arun() == "done"
    assert await Tool(name="t", handler=threading.get_ident).arun() != threading.get_ident()


@pytest.mark.parametrize(("arguments", "cause"), [({"city": "Oslo", "units": "C"}, "units"), ({}, "city")])
def test_arguments_that_the_schema_allows_and_the_handler_cannot_take_are_refused(arguments, cause):
    with pytest.raises(ToolCallError, match=cause):
        Tool(name="t", handler=lambda city: city).run(arguments)


def test_what_a_partial_fixes_cannot_be_set_unless_the_schema_offers_it():
    tool = Tool(name="t", parameters=schema(limit={}), handler=partial(echo, user="me", limit=1))
    assert tool.run({"limit": 2}) == {"user": "me", "limit": 2}
    with pytest.raises(ToolCallError, match="user cannot be set"):
        tool.run({"limit": 2, "user": "you"})


def test_replace_returns_a_checked_copy():
    tool = Tool(name="pay", namespace="shop", metadata={"owner": "a"}, handler=lambda: "paid")
    edited = tool.replace(description="Pay a bill.", tags="money")
    assert (edited.id, edited.description, edited.tags) == ("shop__pay", "Pay a bill.", ("money",))
    assert (edited.metadata, edited.run(), tool.description) == ({"owner": "a"}, "paid", "")
    with pytest.raises(InvalidToolError, match="descripton"):
        tool.replace(descripton="Pay a bill.")


def test_a_callable_that_cannot_be_hashed_is_a_tool():
    @dataclass(frozen=True)
    class Prices:
        table: dict

        def __call__(self, item: int):
            return self.table[item]

    assert Tool(name="price", handler=Prices({7: "low"})).run({"item": "7"}) == "low"


def test_type_hints_convert_only_what_a_schema_of_ones_own_lets_through():
    def pay(day: date, /, seen=[], retries: int = Field(3), **rest):  # noqa: B006
        seen.append(day)
        return len(seen), day, retries, rest

    tool = Tool(name="t", parameters=schema(day={"type": "string"}), handler=pay)
    assert tool.run({"day": "2026-01-02", "note": "7"}) == (1, date(2026, 1, 2), 3, {"note": "7"})
    assert tool.run({"day": "2026-01-02"})[0] == 2  # The function's own default, and not a copy.
    with pytest.raises(ToolCallError, match="day: Input should be a valid date"):
        tool.run({"day": "soon"})


def test_a_decorator_may_supply_what_the_schema_leaves_out():
    def lookup(user: str, number: int):
        return user, number

    handler = wraps(lookup)(lambda **arguments: lookup("me", **arguments))
    assert Tool(name="t", parameters=schema(number={}), handler=handler).run({"number": "7"}) == ("me", 7)


def test_a_value_that_a_written_schema_allows_reaches_a_handler_whose_hint_is_narrower():
    def scale(factor: int, times: int):
        return factor, times

    schema = {"properties": {"factor": {"type": "number"}, "times": {"type": "number"}}}
    assert Tool(name="scale", parameters=schema, handler=scale).run({"factor": 1.5, "times": 2}) == (1.5, 2)

import json

import pytest

from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import FileFormatError, InvalidToolError

CITY = {"type": "string", "description": "Where"}
SCHEMA = {"type": "object", "properties": {"city": CITY, "days": {"type": "integer"}}, "required": ["city"]}
SPEC = {"toolSpec": {"name": "weather", "inputSchema": {"json": SCHEMA}}}
DAYS = {"name": "days", "type": "integer"}


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "t.json").write_text(json.dumps(data))
        return Catalog.from_file(tmp_path / "t.json")

    return load


@pytest.mark.parametrize(
    "data",
    [
        [SPEC],
        {"toolConfig": {"tools": [SPEC, {"cachePoint": {"type": "default"}}], "toolChoice": {"auto": {}}}},
        {"toolSpec": {"name": "weather", "inputSchema": {"json": json.dumps(SCHEMA)}}},
        *(
            {"name": "weather", key: SCHEMA}
            for key in ("args_schema", "schema", "Params", "params_json_schema")
        ),
        {
            "name": "weather",
            "arguments": [{"name": "city", "type": "string", "desc": "Where"}, DAYS | {"optional": True}],
        },
        {"name": "weather", "parameters": [{"name": "city", "required": True, **CITY}, DAYS]},
        {"tool_name": "weather", "input_schema": SCHEMA},
    ],
)
def test_other_spellings_give_the_same_tool(load, data):
    assert list(load(data)) == list(Catalog(data)) == [Tool(name="weather", parameters=SCHEMA)]


def test_a_server_is_the_namespace_only_of_a_row_without_a_name(load):
    rows = [
        {"server": "a", "tool": "x"},
        {"serverName": "b", "tool": {"name": "x"}},
        {"server": "c", "name": "x"},
    ]
    assert [tool.id for tool in load(rows)] == ["a__x", "b__x", "x"]


def test_two_different_schemas_are_refused():
    with pytest.raises(InvalidToolError, match="different schemas under 'args' and 'schema'"):
        Catalog([{"name": "a", "args": SCHEMA, "schema": {"type": "object"}}])


def test_depends_on_may_name_the_files_own_ids(load):
    rows = [
        {"id": "s.open", "name": "sign_in", "namespace": "s"},
        {"name": "refund", "depends_on": ["s.open"]},
    ]
    selection = ToolSelector(load(rows), k=1, embedder=None).select("refund")
    assert [tool.id for tool in selection.prerequisites] == ["s__sign_in"]


@pytest.mark.parametrize(
    ("data", "seems"),
    [
        ({"mcpServers": {"a": {"command": "x"}}}, "an MCP config"),
        ({"name": "plugin", "description": "Mine.", "mcpServers": {"a": {"command": "x"}}}, "an MCP config"),
        ({"a": {"command": "x"}, "b": {"url": "http://b.test"}}, "the servers of an MCP config"),
        ({"info": {"name": "Shop"}, "item": [{"name": "List"}]}, "a Postman collection"),
        ({"asyncapi": "3.0.0", "servers": {}}, "an AsyncAPI"),
        ({"name": "drive", "discoveryVersion": "v1", "parameters": {"alt": {}}}, "a Google Discovery"),
        ({"paths": {"/a": {}}}, "an OpenAPI document without its version"),
        ({"functions": [{"name": "a"}]}, "a list of tools under 'functions'"),
        ({"weather": {"description": "Get it."}}, "a map of names"),
        (SCHEMA, "a JSON Schema"),
    ],
)
def test_an_unknown_layout_is_named(load, data, seems):
    with pytest.raises(FileFormatError, match=rf"t\.json.*seems to be {seems}"):
        load(data)

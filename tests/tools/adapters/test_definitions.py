import copy

import anthropic.types
import jsonschema
import mcp.types
import openai.types.chat
import openai.types.responses
import pytest
from google.genai import types as gemini

from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.errors import InvalidToolError
from toolpickr_integrations.tools.adapters.definitions import from_definition

SCHEMA = {
    "type": "object",
    "properties": {
        "title": {"anyOf": [{"$ref": "#/$defs/City"}, {"type": "null"}], "default": None},
        "unit": {"type": "string", "enum": ["C", "F"], "nullable": True},
    },
    "required": ["title"],
    "$defs": {"City": {"type": "string"}},
}
HEAD = {"name": "weather", "description": "Get the weather."}
FLAT = {**HEAD, "parameters": SCHEMA}


@pytest.mark.parametrize(
    "definition",
    [
        FLAT,
        {"type": "function", "function": FLAT},
        {"type": "function", **FLAT},
        anthropic.types.ToolParam(type="custom", **HEAD, input_schema=SCHEMA),
        {**HEAD, "inputSchema": SCHEMA},
        {**HEAD, "parameters": None, "parameters_json_schema": SCHEMA},
        {"functionDeclarations": [{**HEAD, "parametersJsonSchema": SCHEMA}]},
        {"function_declarations": [{**HEAD, "parameters_json_schema": SCHEMA}], "google_search": None},
        {"Name": "weather", "DESCRIPTION": "Get the weather.", "Parameters": SCHEMA},
        openai.types.chat.ChatCompletionFunctionTool(type="function", function=FLAT),
        openai.types.responses.FunctionTool(type="function", **FLAT),
        gemini.Tool(function_declarations=[{**HEAD, "parameters_json_schema": SCHEMA}]),
        mcp.types.Tool(**HEAD, input_schema=SCHEMA),
        mcp.types.ListToolsResult(tools=[mcp.types.Tool(**HEAD, input_schema=SCHEMA)]),
    ],
)
def test_every_layout_gives_the_same_tool(definition):
    before = copy.deepcopy(definition)
    assert list(Catalog([definition])) == [Tool(**FLAT)]
    assert definition == before


def test_unknown_keys_are_kept():
    extra = {"title": "W", "annotations": {"readOnlyHint": True}, "outputSchema": SCHEMA, "provider": "x"}
    [tool] = from_definition({**HEAD, **extra, "type": "search", "metadata": {"owner": "ops"}})
    assert tool.metadata == {**extra, "type": "search", "owner": "ops"}
    [tool] = from_definition({"type": "function", "function": {**FLAT, "strict": True}, "tags": ["sky"]})
    assert (tool.metadata, tool.tags) == ({"strict": True}, ("sky",))
    assert from_definition({**HEAD, "tools": ["radar"]})[0].metadata == {"tools": ["radar"]}


def test_a_responses_namespace_names_its_tools():
    group = {"type": "namespace", "name": "sky", "description": "", "tools": [{"type": "function", **FLAT}]}
    assert [tool.id for tool in from_definition(group)] == ["sky__weather"]


DIALECT = {
    "type": "OBJECT",
    "properties": {
        "type": {"type": "STRING", "enum": ["STRING"], "nullable": True},
        "nullable": {"type": "ARRAY", "items": {"type": "INTEGER", "enum": ["1", "2"]}, "min_items": "1"},
        "pet": {"ref": "#/defs/Pet", "nullable": True},
        "size": {"any_of": [{"type": "NUMBER"}], "default": {"type": "STRING"}},
    },
    "defs": {"Pet": {"type": "STRING"}},
}


@pytest.mark.parametrize(
    "definition",
    [
        {**HEAD, "parameters": DIALECT},
        {"functionDeclarations": [{**HEAD, "parameters": DIALECT}]},
        gemini.FunctionDeclaration(**HEAD, parameters=DIALECT),
        gemini.FunctionDeclaration(**HEAD, parameters=DIALECT).model_dump(mode="json"),
    ],
)
def test_the_gemini_dialect_becomes_json_schema(definition):
    [tool] = Catalog([definition])
    assert tool.parameters == {
        "type": "object",
        "properties": {
            "type": {"type": ["string", "null"], "enum": ["STRING", None]},
            "nullable": {"type": "array", "items": {"type": "integer", "enum": [1, 2]}, "minItems": 1},
            "pet": {"anyOf": [{"$ref": "#/$defs/Pet"}, {"type": "null"}]},
            "size": {"anyOf": [{"type": "number"}], "default": {"type": "STRING"}},
        },
        "$defs": {"Pet": {"type": "string"}},
    }
    jsonschema.validate({"type": None, "nullable": [2], "pet": None}, tool.parameters)


@pytest.mark.parametrize(
    ("key", "value", "meant"),
    [
        ("paramters", {"city": "string"}, "parameters"),
        ("input_shcema", {"type": "object"}, "parameters"),
        ("params", {"city": "string"}, "parameters"),
        ("signature", SCHEMA, "parameters"),
        ("Descripton", "Text", "description"),
        ("desc", "Text", "description"),
        ("depend_on", ["login"], "depends_on"),
    ],
)
def test_a_misspelt_field_is_refused(key, value, meant):
    with pytest.raises(InvalidToolError, match=f"'weather'.*'{key}'.*Rename it to '{meant}'"):
        from_definition({"name": "weather", key: value})
    assert from_definition({"name": "weather", "metadata": {key: value}})[0].metadata == {key: value}


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"type": "web_search"}, "built-in"),
        ({"type": "bash_20250124", "name": "bash"}, "built-in"),
        ({"type": "custom", "name": "sql", "format": {"type": "text"}}, "free-text"),
        (gemini.Tool(google_search={}), "googleSearch.*built-in"),
        ({"functionDeclarations": [FLAT], "codeExecution": {}}, "codeExecution.*built-in"),
        ({"nmae": "weather"}, "no 'name'.*nmae"),
        ({**FLAT, "inputSchema": {"type": "object"}}, "twice, as 'parameters' and 'inputSchema'"),
        ({**FLAT, "owner": "a", "metadata": {"owner": "b"}}, "'owner' both"),
        ({**HEAD, "parameters": {"type": "STRING"}}, "describes an object"),
        ({"tools": {"weather": FLAT}}, "must be a list"),
        ({"functionDeclarations": ["weather"]}, "not a tool definition"),
    ],
)
def test_what_cannot_be_a_tool_is_refused(definition, message):
    with pytest.raises(InvalidToolError, match=message):
        Catalog([definition])

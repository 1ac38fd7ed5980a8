import copy

import pytest

from benchmarks.export_formats import problems, schema_of
from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.schema.formats.layouts import FORMATS, canonical_format

TREE = {
    "type": "object",
    "properties": {"title": {"type": "string"}, "tree": {"$ref": "#/$defs/Node"}},
    "required": ["title"],
    "$defs": {"Node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}},
}
TOOL = Tool(name="plant", namespace="garden", description="Plant a tree.", parameters=TREE)


@pytest.mark.parametrize("api_format", FORMATS)
def test_an_export_suits_the_sdk_and_loads_back(api_format):
    definition = TOOL.get_json_schema(api_format)
    assert problems(definition, api_format) == []
    [loaded] = Catalog([definition])
    assert (loaded.id, loaded.description, loaded.parameters) == ("garden__plant", "Plant a tree.", TREE)


@pytest.mark.parametrize("api_format", FORMATS)
def test_the_result_is_the_callers_to_change(api_format):
    before = copy.deepcopy(TOOL.describe(api_format))
    schema_of(TOOL.describe(api_format))["properties"]["title"].clear()
    assert TOOL.describe(api_format) == before


def test_aliases_and_unknown_names():
    names = ["OpenAI", "openai-chatcompletion", "Open-Responses", "MCP"]
    assert [*map(canonical_format, names)] == ["openai-chat", "openai-chat", "openai-responses", "mcp"]
    for name in ("claude", None):
        with pytest.raises(ConfigurationError, match="anthropic, gemini"):
            canonical_format(name)


def test_responses_always_says_whether_it_is_strict():
    assert [TOOL.describe("openai-responses", strict=s)["strict"] for s in (False, True)] == [False, True]
    assert TOOL.describe("gemini", strict=True) == TOOL.describe("gemini")


def test_mcp_gets_its_own_fields_and_no_other_metadata():
    own = {"title": "Plant", "annotations": {"readOnlyHint": False}, "outputSchema": {"type": "object"}}
    definition = {"name": "plant", "description": "", "inputSchema": TREE, **own}
    [tool] = Catalog([{**definition, "owner": "me"}])
    assert tool.describe("mcp") == definition
    dumped = Tool(name="a", metadata={"title": 3, "annotations": {"read_only_hint": True, "title": None}})
    assert "title" not in dumped.describe("mcp")
    assert dumped.describe("mcp")["annotations"] == {"readOnlyHint": True}


def test_a_selection_gives_matches_then_prerequisites():
    tools = [Tool(name="login"), Tool(name="refund", depends_on=["login"])]
    selection = ToolSelector(tools, k=1, embedder=None).select("refund")
    assert [d["name"] for d in selection.get_schemas("anthropic")] == ["refund", "login"]
    assert all(d["function"]["strict"] for d in selection.get_schemas(strict=True))


def test_the_benchmarks_checks_can_fail():
    schema = {"type": "object", "properties": {"a b": {"type": "integer", "exclusiveMinimum": True}}}
    broken = problems({"name": "a.b", "input_schema": schema, "strict": True}, "anthropic")
    assert broken == ["portable name", "draft 2020-12", "property names", "closed objects"]

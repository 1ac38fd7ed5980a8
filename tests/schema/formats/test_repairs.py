import pytest
from jsonschema import Draft202012Validator

from toolpickr_integrations import Tool
from toolpickr_integrations.errors import ToolCallError

from .test_rewrites import INT, TEXT, export, obj


def echo(schema):
    return Tool(name="job", parameters=schema, handler=lambda **given: given)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (obj(a={"type": "int", "maximum": "14"}), obj(a={**INT, "maximum": 14})),
        (obj(a={"type": ["String", None], "enum": None}), obj(a={"type": ["string", "null"]})),
        (obj(a={**TEXT, "required": True}, b={**INT, "required": False}), obj(["a"], a=TEXT, b=INT)),
        (obj(a={**obj(b={**INT, "required": "true"}), "required": True}), obj(["a"], a=obj(["b"], b=INT))),
        ({"type": "dict", "properties": {"a": "str"}, "required": "a"}, obj(["a"], a=TEXT)),
        (obj(a={"type": "list", "items": "int"}), obj(a={"type": "array", "items": INT})),
        (obj(a={"type": "object", "properties": []}, b={"type": "any"}), obj(a=obj(), b={})),
        (obj(type=TEXT, required=INT, nullable={"default": {"type": "int"}}),) * 2,
    ],
)
def test_a_slip_with_one_meaning_is_exported_as_that(written, meant):
    for api_format in ("openai-chat", "anthropic", "gemini", "mcp"):
        assert export(written, api_format, strict=False) == meant
    assert Tool(name="job", parameters=written).parameters == written


def test_arguments_are_held_to_the_repaired_schema():
    tool = echo(obj(days={"type": "int", "maximum": "14", "required": True}))
    assert tool.run({"days": 14}) == {"days": 14}
    for arguments, problem in [({"days": 15}, "maximum of 14"), ({}, "required")]:
        with pytest.raises(ToolCallError, match=problem):
            tool.run(arguments)


@pytest.mark.parametrize("keyword", ["nullable", "x-nullable"])
@pytest.mark.parametrize(
    "due",
    [
        TEXT,
        {**TEXT, "enum": ["x"]},
        {**TEXT, "const": "x"},
        {"$ref": "#/$defs/d"},
        {"allOf": [{"$ref": "#/$defs/d"}]},
        {"anyOf": [TEXT, INT]},
        {"oneOf": [TEXT, INT]},
    ],
)
def test_a_nullable_property_takes_null_in_calls_and_exports(due, keyword):
    schema = {
        **obj(["b"], a={**due, keyword: True}, b=obj(["c"], c={**due, keyword: True})),
        "$defs": {"d": TEXT},
    }
    sent = {"a": None, "b": {"c": None}}
    assert echo(schema).run(sent) == sent
    for api_format, strict in [
        ("openai-chat", False),
        ("openai-chat", True),
        ("anthropic", True),
        ("gemini", False),
    ]:
        exported = Draft202012Validator(export(schema, api_format, strict))
        assert exported.is_valid(sent)
        assert exported.is_valid({"a": "x", "b": {"c": "x"}})
        assert not exported.is_valid({**sent, "a": []})

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft4Validator, Draft202012Validator
from pydantic import BaseModel

from benchmarks.export_formats import problems, schema_of
from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.errors import InvalidToolError, ToolCallError
from toolpickr_integrations.providers import drop_null_optionals
from toolpickr_integrations.schema.formats.layouts import FORMATS

TEXT, INT = {"type": "string"}, {"type": "integer"}


def obj(required=(), **properties):
    return {"type": "object", "properties": properties, **({"required": [*required]} if required else {})}


def closed(required=(), **properties):
    return {**obj(required, **properties), "additionalProperties": False}


def export(schema, api_format="openai-chat", strict=True):
    definition = Tool(name="job", parameters=schema).get_json_schema(api_format, strict=strict)
    assert problems(definition, api_format) == []
    return schema_of(definition)


SCALARS = [None, True, 0, 1, 2, 1.5, "", "x"]
INNER = [*SCALARS, [], [1], [1, "x"], [1, 1], ["x"], {}, {"a": 1}, {"a": None}, {"a": "x", "b": None}]
VALUES = [{}, {"z": 1}, {"a": 1, "b": 1}, {"a": None, "b": None}]
VALUES += [value for v in INNER for value in ({"a": v}, {"b": v}, {"a": v, "b": None}, {"a": 1, "b": v})]
COMMON = [TEXT, INT, {"type": ["number", "null"]}, {"enum": ["x", 1]}, {"$ref": "#/definitions/d"}]
COMMON += [{"type": "string", "enum": ["x", None]}, {"$ref": "#", "description": "Again."}]
NEW = [{"const": "x"}, {"type": "array"}, {"type": "number", "exclusiveMinimum": 1}]
NEW += [{"$ref": "#/definitions/d", "maximum": 1}]
OLD = [{"type": "number", "minimum": 1, "exclusiveMinimum": flag} for flag in (True, False)]
OLD += [{"type": "array", "items": [INT], "additionalItems": rest} for rest in (False, TEXT)]


def schemas(leaves, *, roots=True):
    def objects(inner):
        return st.builds(closed, st.sets(st.sampled_from("ab")).map(sorted), a=inner, b=inner)

    def combined(inner):
        keywords = st.sampled_from(["anyOf", "oneOf", "allOf"])
        return st.dictionaries(keywords, st.lists(inner, min_size=1, max_size=2), min_size=1, max_size=1)

    def grow(inner):
        return objects(inner) | combined(inner) | inner.map(lambda items: {"type": "array", "items": items})

    root = objects(st.recursive(st.sampled_from(leaves), grow, max_leaves=3))
    root = root | combined(root) if roots else root
    return root.map(lambda schema: {**schema, "definitions": {"d": INT}})


@pytest.mark.parametrize(("draft", "leaves"), [(Draft202012Validator, NEW), (Draft4Validator, OLD)])
@settings(max_examples=40, deadline=None)
@given(data=st.data())
def test_plain_exports_accept_exactly_what_the_tool_does(draft, leaves, data):
    schema = data.draw(schemas(COMMON + leaves))
    expected = [draft(schema).is_valid(value) for value in VALUES]
    for api_format in ("openai-chat", "anthropic", "gemini"):
        exported = Draft202012Validator(export(schema, api_format, strict=False))
        assert [exported.is_valid(value) for value in VALUES] == expected


def padded(value):
    """As a model writes it in OpenAI's strict mode."""
    return (
        {"a": None, "b": None, **{k: padded(v) for k, v in value.items()}}
        if isinstance(value, dict)
        else value
    )


@pytest.mark.parametrize(("draft", "leaves"), [(Draft202012Validator, NEW), (Draft4Validator, OLD[:2])])
@pytest.mark.parametrize("api_format", ["openai-chat", "anthropic"])
@settings(max_examples=40, deadline=None)
@given(data=st.data())
def test_strict_exports_accept_the_same_calls_or_are_refused(draft, leaves, api_format, data):
    schema = data.draw(schemas(COMMON + leaves, roots=False))
    try:
        original, strict = draft(schema), Draft202012Validator(export(schema, api_format))
    except InvalidToolError as error:
        assert "Tool 'job'" in str(error)
        return
    for value in VALUES:
        if api_format == "anthropic":
            assert strict.is_valid(value) == original.is_valid(value)
        elif strict.is_valid(padded(value)):
            assert original.is_valid(drop_null_optionals(schema, padded(value)))
        else:
            assert not original.is_valid(value)


def test_strict_makes_optionals_nullable_and_keeps_defaults_in_sight():
    schema = obj(["title"], title=TEXT, unit={"type": "string", "enum": ["C", "F"], "default": "C"})
    unit = {"type": ["string", "null"], "enum": ["C", "F", None], "description": '(default: "C")'}
    assert export(schema) == closed(["title", "unit"], title=TEXT, unit=unit)
    assert export(schema, "anthropic")["required"] == ["title"]


def test_a_reference_to_an_optional_parameter_does_not_become_nullable():
    strict = Draft202012Validator(export(obj(["b"], a=TEXT, b={"$ref": "#/properties/a"})))
    assert strict.is_valid({"a": None, "b": "x"})
    assert not strict.is_valid({"a": None, "b": None})


def test_tagged_unions_merged_objects_and_recursion_are_strict():
    cat, dog = (obj(["kind"], kind={"const": kind}) for kind in ("cat", "dog"))
    schema = {"allOf": [obj(["pet"], pet={"oneOf": [cat, dog]}), obj(more={"$ref": "#"})]}
    strict = Draft202012Validator(export(schema))
    assert strict.is_valid({"pet": {"kind": "cat"}, "more": {"pet": {"kind": "dog"}, "more": None}})
    assert not strict.is_valid({"pet": {"kind": "cow"}, "more": None})


@pytest.mark.parametrize("api_format", FORMATS)
def test_a_root_reference_shows_its_parameters(api_format):
    schema = {"$ref": "#/$defs/A", "$defs": {"A": obj(a=INT)}}
    assert export(schema, api_format, strict=False)["properties"] == {"a": INT}


def nested(levels):
    return obj(a=nested(levels - 1)) if levels else INT


@pytest.mark.parametrize(
    ("schema", "api_format", "strict", "keyword"),
    [
        (obj(a={"type": "object"}), "openai", True, "properties"),
        (obj(a={"type": "object", "additionalProperties": INT}), "anthropic", True, "additionalProperties"),
        (obj(a={"type": "array"}), "openai", True, "items"),
        (obj(a={}), "openai", True, "type"),
        (obj(["b"], a=INT), "openai", True, "required"),
        (obj(a={"oneOf": [INT, {"type": "number"}]}), "openai", True, "oneOf"),
        ({"anyOf": [obj(a=INT), obj(b=INT)]}, "openai", True, "anyOf"),
        (obj(a={"enum": [*range(1001)]}), "openai", True, "enum"),
        (obj(a={"enum": [f"{n:060}" for n in range(251)]}), "openai", True, "enum"),
        (obj(["a"], a={"enum": [f"{n:0500}" for n in range(250)]}), "openai", True, "properties"),
        (nested(11), "openai", True, "properties"),
        (obj(a={"$ref": "#"}), "anthropic", True, r"\$ref"),
        (obj(a={**INT, "minimum": 1}), "anthropic", True, "minimum"),
        (obj(a={**TEXT, "pattern": r"^(?!\.)[a-z.]+$"}), "openai", True, "pattern"),
        (obj(a={**TEXT, "pattern": r"(a)\1"}), "anthropic", True, "pattern"),
        (obj(a={**TEXT, "pattern": r"\bx"}), "anthropic", True, "pattern"),
        (obj(a={"type": "array", "items": INT, "enum": [[1]]}), "anthropic", True, "enum"),
        (obj(año=INT), "anthropic", False, "properties"),
        (obj(a={"type": "money"}), "gemini", False, "type"),
        (obj(a="a city"), "openai", False, "properties"),
        (obj(a={"$ref": "other.json"}), "openai", False, r"\$ref"),
    ],
)
def test_refusals_name_the_tool_and_the_keyword(schema, api_format, strict, keyword):
    with pytest.raises(InvalidToolError, match=f"Tool 'job' cannot be exported as .*: '{keyword}' at '#"):
        export(schema, api_format, strict)


class Stop(BaseModel):
    city: str
    nights: int = 1


def trip(stops: list[Stop], home: Stop | None = None, seats: int = 2, note: str | None = "none"):
    return [stop.nights for stop in stops], home and home.nights, seats, note


def test_null_runs_with_the_default_unless_it_is_a_value():
    [tool] = Catalog([trip])
    stop = {"city": "Oslo", "nights": None}
    assert tool.run({"stops": [stop], "home": stop, "seats": None, "note": None}) == ([1], 1, 2, None)
    assert stop == {"city": "Oslo", "nights": None}
    with pytest.raises(ToolCallError, match="stops: Input should be a valid list"):
        tool.run({"stops": None})
    by_hand = Tool(name="a", parameters=obj(n=INT), handler=lambda n=3: n)
    assert by_hand.run({"n": None}) == 3


@pytest.mark.parametrize("pattern", [r"\(?=", r"[(?!]", r"\\b\\1", r"(?:a|b)+"])
def test_a_pattern_that_only_looks_unsupported_is_kept(pattern):
    assert export(obj(a={**TEXT, "pattern": pattern}), "anthropic")["properties"]["a"]["pattern"] == pattern


@pytest.mark.parametrize(("count", "length"), [(250, 400), (300, 50)])
def test_an_enum_at_openais_limits_is_strict(count, length):
    assert export(obj(["a"], a={"enum": [f"{n:0{length}}" for n in range(count)]}))

from types import MappingProxyType

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.schema.json_data import MAX_CHARACTERS, MAX_DEPTH, MAX_VALUES, copy_json
from toolpickr_integrations.schema.refs import follow_ref

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
)


def containers(value):
    if not isinstance(value, (dict, list)):
        return set()
    return {id(value)}.union(*map(containers, value.values() if isinstance(value, dict) else value))


@given(JSON)
def test_a_copy_is_equal_and_shares_nothing_that_can_change(data):
    copy = copy_json(data)
    assert repr(copy) == repr(data)
    assert not containers(copy) & containers(data)


def test_other_mappings_and_tuples_become_plain():
    assert repr(copy_json(MappingProxyType({"a": (1, MappingProxyType({}))}))) == "{'a': [1, {}]}"


def test_the_limits_are_exact():
    wide, deep = ["text"] * (MAX_VALUES - 1), "text"
    for _ in range(MAX_DEPTH):
        deep = {"a": deep}
    assert (copy_json(wide), copy_json(deep)) == (wide, deep)
    with pytest.raises(ValueError, match="more than 200,000 values"):
        copy_json([wide])
    with pytest.raises(ValueError, match="more than 100 levels"):
        copy_json([deep])


def test_text_counts_each_time_that_it_is_referred_to():
    text = "x" * (MAX_CHARACTERS // 10)
    assert copy_json([text] * 10) == [text] * 10
    with pytest.raises(ValueError, match="more than 10,000,000 characters"):
        copy_json([[text] * 10, {"k": None}])


@pytest.mark.parametrize(
    ("step", "found"), [("1", {"const": 1}), ("2", None), ("x", None), ("0/const/0", None)]
)
def test_a_reference_into_a_list(step, found):
    node = {"$ref": f"#/anyOf/{step}"}
    assert follow_ref(node, {"anyOf": [{"const": 0}, {"const": 1}]}) == (found or node)


def test_the_words_behind_an_escaped_reference_are_searched():
    parameters = {
        "properties": {"where": {"$ref": "#/$defs/Zip%20Code"}},
        "$defs": {"Zip Code": {"type": "string", "description": "A postcode."}},
    }
    selector = ToolSelector([Tool(name="ship", parameters=parameters), Tool(name="other")], embedder=None)
    assert selector.select("postcode").ids == ["ship"]

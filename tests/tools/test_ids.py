import json
import re
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from toolpickr_integrations import Tool
from toolpickr_integrations.tools.ids import tool_id

names = st.text(min_size=1, max_size=90) | st.text("ab._- é", min_size=1, max_size=6)


def test_stored_ids_never_change():
    for case in json.loads((Path(__file__).parents[1] / "fixtures" / "ids.json").read_text("utf-8")):
        assert Tool(name=case["name"], namespace=case["namespace"]).id == case["id"]


@given(names, st.none() | names)
def test_every_id_is_legal(name, namespace):
    assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", tool_id(name, namespace))


@given(st.sets(names, min_size=2, max_size=30), st.none() | names)
def test_distinct_names_get_distinct_ids(distinct, namespace):
    assert len({tool_id(name, namespace) for name in distinct}) == len(distinct)


def test_a_trailing_newline_is_not_legal():
    assert "\n" not in tool_id("name\n", None)


parts = st.text("ab._-é", min_size=1, max_size=4) | names


@given(st.sets(st.tuples(parts, st.none() | parts), min_size=2, max_size=30))
@example({("a.b", None), ("b", "a"), ("b", "a."), (".b", "a"), ("é__b", None), ("b", "é")})
def test_tools_share_an_id_only_where_it_spells_both(pairs):
    """`a__b` is also the id of `b` in the namespace `a`. A catalog refuses the second as a duplicate."""
    spelt = {}
    for name, namespace in pairs:
        spelt.setdefault(tool_id(name, namespace), []).append(f"{namespace}__{name}" if namespace else name)
    assert all(len(texts) == 1 or set(texts) == {shared} for shared, texts in spelt.items())

import json
import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from toolpickr_integrations import Tool
from toolpickr_integrations.ids import tool_id

names = st.text(min_size=1, max_size=90) | st.text("ab._- é", min_size=1, max_size=6)


def test_stored_ids_never_change():
    for case in json.loads((Path(__file__).parent / "fixtures" / "ids.json").read_text("utf-8")):
        assert Tool(name=case["name"], namespace=case["namespace"]).id == case["id"]


@given(names, st.none() | names)
def test_every_id_is_legal(name, namespace):
    assert re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", tool_id(name, namespace))


@given(st.sets(names, min_size=2, max_size=30), st.none() | names)
def test_distinct_names_get_distinct_ids(distinct, namespace):
    assert len({tool_id(name, namespace) for name in distinct}) == len(distinct)


def test_a_trailing_newline_is_not_legal():
    assert "\n" not in tool_id("name\n", None)

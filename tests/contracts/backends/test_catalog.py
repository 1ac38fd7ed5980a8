"""What a catalog promises, on every back end."""

import json

import pytest

from tests.contracts.backends.samples import crowd, selector_of
from tests.sample_tools import TOOLS, get_weather, send_email
from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.errors import DuplicateToolError, InvalidToolError, UnknownToolError
from toolpickr_integrations.tools.tool import MAX_NAME

ODD = [
    "nul\x00byte",
    'it\'s "quoted" \\',
    "'); DROP TABLE toolpickr_tools; --",
    "100% %s %(id)s $1 {a,b}",
    "🌦️ 天気 \u202e",
    "line\r\nbreak\ttab",
    "NULL",
    "é" * MAX_NAME,
]


def ids(catalog):
    return [tool.id for tool in catalog]


def test_an_added_tool_is_found_whole_and_runs(make):
    catalog = make()
    assert (len(catalog), list(catalog)) == (0, [])
    added = catalog.add(get_weather, namespace="sky")
    for name in ["sky__get_weather", "sky.get_weather", "get_weather"]:
        assert name in catalog
        assert catalog[name] == added
    assert added in catalog
    assert added.model_copy(update={"description": "Other."}) not in catalog
    assert all(other not in catalog for other in ["nothing", "", 5, None])
    assert catalog["get_weather"].run({"city": "Oslo"}) == "Sunny in Oslo"
    assert repr(catalog).endswith(" of 1 tools>")
    with pytest.raises(UnknownToolError, match="Did you mean: sky__get_weather"):
        catalog["sky__get_wether"]


def test_a_refused_change_changes_nothing(make):
    catalog = make([get_weather])
    new = Tool(name="new")
    for error, tools, options in [
        (DuplicateToolError, [new, get_weather], {}),
        (DuplicateToolError, [new, new], {"replace": True}),
        (InvalidToolError, [new, 5], {"remove": ["get_weather"]}),
        (UnknownToolError, [new], {"remove": ["get_weather", "nothing"]}),
    ]:
        with pytest.raises(error):
            catalog.add_all(tools, **options)
        assert list(catalog) == list(Catalog([get_weather]))


def test_order_is_that_of_adding_and_a_replacement_keeps_its_place(make):
    catalog = make(Tool(name=name, handler=print) for name in "cab")
    catalog.add(Tool(name="a", description="New."), replace=True)
    assert ids(catalog) == ["c", "a", "b"]
    assert (catalog["a"].description, catalog["a"].handler) == ("New.", None)
    catalog.remove("c")
    catalog.add(Tool(name="c"))
    assert ids(catalog) == ["a", "b", "c"]
    catalog.add_all([Tool(name="a", description="Newer.")], remove=["a"])
    assert catalog["a"].description == "Newer."
    assert len(catalog) == 3


def test_only_the_handler_can_be_replaced(make):
    catalog = make([Tool(name="a", handler=lambda: 1)])
    catalog.add(Tool(name="a", handler=lambda: 2), replace=True)
    assert catalog["a"].run({}) == 2


def test_a_tool_is_removed_by_any_name_that_is_not_ambiguous(make):
    catalog = make(Tool(name="find", namespace=namespace) for namespace in "abc")
    assert "find" not in catalog
    with pytest.raises(UnknownToolError, match="a__find, b__find, c__find"):
        catalog.remove("find")
    for name, left in [("a__find", 2), ("b.find", 1), ("find", 0)]:
        catalog.remove(name)
        assert name not in catalog
        assert len(catalog) == len(list(catalog)) == left


def test_a_snapshot_is_the_same_object_until_a_change(make):
    catalog = make([get_weather])
    before = catalog.snapshot()
    assert catalog.snapshot() is before
    catalog.add(send_email, namespace="mail")
    assert catalog.snapshot() is not before
    assert ids(catalog.snapshot().in_namespaces([None])) == ["get_weather"]
    assert ids(catalog.snapshot().in_namespaces(["mail", "other"])) == ["mail__send_email"]


def test_the_file_is_that_of_a_plain_catalog(make, tmp_path):
    properties = {"zebra": {"type": "number", "default": 1.0}, "a": {"enum": [10**30, None]}, "mm": {}}
    tool = Tool(
        name="ordered", parameters={"type": "object", "properties": properties}, metadata={"z": 1, "a": 2}
    )
    catalog = make([*TOOLS, tool])
    assert json.dumps(catalog["ordered"].parameters) == json.dumps(tool.parameters)
    catalog.to_file(tmp_path / "found.json")
    Catalog([*TOOLS, tool]).to_file(tmp_path / "expected.json")
    assert (tmp_path / "found.json").read_text() == (tmp_path / "expected.json").read_text()


def test_odd_text_stays_text(make):
    tools = [
        Tool(
            name=text,
            namespace=text,
            description=text,
            parameters={"type": "object", "properties": {text: {"description": text}}},
            metadata={text: text},
            **dict.fromkeys(["tags", "examples", "provides"], text),
        )
        for text in ODD
    ]
    catalog = make(tools)
    assert list(catalog) == tools
    selector = selector_of(catalog, namespaces=lambda context: [context])
    for text, tool in zip(ODD, tools, strict=True):
        assert catalog[text] == catalog[tool.qualified_name] == tool
        assert catalog.snapshot().providers(text) == [tool]
        selector.learn([(text, tool.id)])
        assert selector.select(f"{text} please", context=text).tools == [tool]
        with pytest.raises(UnknownToolError):
            catalog[f"{text}?"]
        catalog.remove(text)
    assert len(catalog) == 0


def test_a_notebook_shows_the_first_tools_and_counts_all(make):
    assert make(crowd(60))._repr_html_() == Catalog(crowd(60))._repr_html_()

import pytest

from tests.sample_tools import TOOLS, get_weather, send_email
from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.errors import DuplicateToolError, InvalidToolError, UnknownToolError


def test_a_tool_is_found_by_id_qualified_name_or_name():
    catalog = Catalog()
    tool = catalog.add(get_weather, namespace="met")
    assert (tool.id, tool.name, tool.namespace) == ("met__get_weather", "get_weather", "met")
    assert catalog["met__get_weather"] is catalog["met.get_weather"] is catalog["get_weather"] is tool
    assert list(catalog) == [tool]
    catalog.remove("met.get_weather")
    assert len(catalog) == 0


def test_an_ambiguous_name_lists_the_ids():
    catalog = Catalog([Tool(name="find", namespace="a"), Tool(name="find", namespace="b")])
    with pytest.raises(UnknownToolError, match="a__find, b__find"):
        catalog["find"]


def test_an_unknown_name_suggests_near_ones():
    with pytest.raises(KeyError, match="Did you mean: get_weather"):
        Catalog(TOOLS).remove("get_wether")


def test_two_tools_with_one_id_are_an_error_naming_both_and_the_fix():
    catalog = Catalog([send_email])
    other = Tool(name="send_email", description="Post through the relay.", handler=lambda: "relay")
    with pytest.raises(DuplicateToolError, match=r"Send an email.*Post through.*namespace.*replace=True"):
        catalog.add(other)
    catalog.add(other, namespace="relay")
    assert catalog["send_email"].handler is send_email
    catalog.add(other, replace=True)
    assert catalog["send_email"].run() == "relay"


@pytest.mark.parametrize("last", [42, send_email, get_weather])
def test_a_failed_add_all_changes_nothing(last):
    catalog = Catalog([send_email, Tool(name="old")])
    before = list(catalog)
    with pytest.raises((InvalidToolError, DuplicateToolError)):
        catalog.add_all([get_weather, last], remove=["old"])
    assert list(catalog) == before


def test_a_path_is_not_read_letter_by_letter():
    with pytest.raises(InvalidToolError, match="from_file"):
        Catalog("tools.json")


def test_the_catalog_may_change_while_it_is_iterated():
    catalog = Catalog(TOOLS)
    for tool in catalog:
        catalog.remove(tool.id)
    assert len(catalog) == 0

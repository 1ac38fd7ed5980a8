import json

import pytest
from typer.testing import CliRunner

from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.cli import app


@pytest.fixture
def browse(tmp_path):
    def run(tools, *arguments):
        Catalog(tools).to_file(tmp_path / "tools.json")
        return CliRunner().invoke(app, ["browse", str(tmp_path / "tools.json"), *arguments])

    return run


SHOP = [Tool(name="refund", namespace="Shop", description="Refund an order."), Tool(name="ping")]


def test_the_top_shows_groups_and_tools(browse):
    lines = [line.split() for line in browse(SHOP).stdout.splitlines()]
    assert ["shop", "1", "Shop:", "refund,", "order"] in lines
    assert ["ping"] in lines


def test_json(browse):
    page = json.loads(browse(SHOP, "/SHOP/", "--json").stdout)
    assert (page["path"], page["groups"]) == ("shop", [])
    assert [(card["id"], card["summary"]) for card in page["tools"]] == [("Shop__refund", "Refund an order.")]


def test_long_labels_are_shown_whole(browse):
    names = [f"a-server-with-a-long-name-{i:03}" for i in range(260)]
    shown = browse([Tool(name="ping", namespace=name) for name in names]).stdout
    assert all(name in shown for name in names)


def test_a_wrong_path_is_an_error(browse):
    result = browse(SHOP, "shp")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "The nearest are: shop" in result.stderr


def test_users_text_cannot_steer_the_terminal(browse):
    shown = browse([Tool(name="a", namespace="[red]\x1b[2J")]).stdout
    assert "[red]\\x1b[2J" in shown


def test_an_empty_catalog(browse):
    assert "no tools" in browse([]).stderr

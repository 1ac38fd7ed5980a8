import json

import pytest
from typer.testing import CliRunner

from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog
from toolpickr_integrations.cli import app


@pytest.fixture
def explain(tmp_path):
    Catalog(TOOLS).to_file(path := tmp_path / "tools.yaml")
    start = ["explain", str(path), "refund the order of a customer by email", "--embedder", "none"]
    return lambda *arguments: CliRunner().invoke(app, [*start, *arguments])


def test_tables_and_json(explain):
    assert explain("send_email").stdout.startswith("send_email is offered (whole)")
    found = json.loads(explain("send_email", "-k", "1", "--json").stdout)
    assert (found["rule"], found["rank"], found["rivals"][0]["id"]) == ("k", 2, "refund_order")


def test_an_unknown_tool_is_an_error_with_a_suggestion(explain):
    result = explain("send_emial")
    assert result.exit_code == 1
    assert "Did you mean: send_email" in result.stderr

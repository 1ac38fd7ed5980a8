import json

import pytest
from typer.testing import CliRunner

from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.cli import app


@pytest.fixture
def run(tmp_path):
    def run(description, *options):
        Catalog([Tool(name="ring_bell", description=description)]).to_file(tmp_path / "tools.yaml")
        return CliRunner().invoke(app, ["check", str(tmp_path / "tools.yaml"), *options])

    return run


@pytest.mark.parametrize(
    ("description", "options", "status"),
    [
        ("Call a waiter.", ["--fail-on", "warning"], 0),
        ("Ring the bell.", [], 0),
        ("Ring the bell.", ["--fail-on", "warning"], 1),
        ("", [], 1),
        ("", ["--fail-on", "never"], 0),
    ],
)
def test_the_exit_status(run, description, options, status):
    done = run(description, *options)
    assert done.exit_code == status
    assert "Checked 1 tool" in done.stdout


def test_json_is_printed_even_when_the_check_fails(run):
    done = run("", "--json", "--format", "anthropic,openai", "--strict")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["errors"], report["strict"]) == (1, 1, True)
    assert report["formats"] == ["anthropic", "openai-chat"]

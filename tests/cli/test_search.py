import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog, __version__
from toolpickr_integrations.cli import app


@pytest.fixture(autouse=True)
def catalog_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Catalog(TOOLS).to_file("tools.yaml")


def search(*arguments):
    return CliRunner().invoke(app, ["search", *arguments])


def test_json_from_a_real_process_with_the_default_embedder():
    arguments = ["search", "tools.yaml", "will it rain tomorrow?", "-k", "2", "--json"]
    done = subprocess.run([sys.executable, "-m", "toolpickr_integrations", *arguments], capture_output=True)
    first, second = json.loads(done.stdout)
    assert first.pop("score") > second["score"]
    assert first == {"id": "get_weather", "name": "get_weather", "namespace": None}
    assert done.returncode == 0


def test_the_table_shows_what_each_score_came_from():
    result = search("tools.yaml", "refund my order", "--embedder", "none", "-k", "1")
    [row] = result.stdout.splitlines()[2:]
    assert row.startswith("refund_order")
    assert "bm25" in row
    assert "dense" not in row


def test_no_match_is_not_an_error():
    arguments = ["tools.yaml", "refund my order", "--embedder", "None", "--min-score", "99"]
    assert json.loads(search(*arguments, "--json").stdout) == []
    result = search(*arguments)
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", "No tool matches.\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone\x1b.json", "x"], r"gone\x1b.json: there is no such file"),
        (["tools.yaml", "x", "-k", "0"], "k must"),
        (["tools.yaml", "x", "--embedder", "nobody/model"], "nobody"),
        (["tools.yaml", "x", "--embedder", "none", "--reranker", "nobody/model"], "nobody"),
    ],
)
def test_an_error_is_one_line_on_stderr(arguments, message):
    result = search(*arguments)
    [line] = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (1, "")
    assert line.startswith("Error: ")
    assert message in line


def test_version():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"toolpickr-integrations {__version__}\n"

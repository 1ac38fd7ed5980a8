import json
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from toolpickr_integrations.cli import app

TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]}


@pytest.fixture(autouse=True)
def config_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    servers = {"time": TIME, "lost": {"command": "${NOT_SET_ANYWHERE}"}}
    options = {"deny": ["time.convert_*"], "startup_timeout": 120}
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers, "toolpickr": options}))


def run(*arguments):
    return CliRunner().invoke(app, [*arguments, "--embedder", "none", "--json"])


def test_search_leaves_out_denied_tools_and_names_a_missing_server():
    Path("mcp.json").write_text("// Mine.\n" + Path("mcp.json").read_text())
    result = run("search", "mcp.json", "convert the time")
    assert [row["id"] for row in json.loads(result.stdout)] == ["time__get_current_time"]
    assert result.stderr.count("'lost'") == 1
    assert "NOT_SET_ANYWHERE" in result.stderr


def test_browse():
    result = run("browse", "mcp.json", "time")
    assert [card["id"] for card in json.loads(result.stdout)["tools"]] == ["time__get_current_time"]


def test_eval():
    Path("cases.json").write_text('[{"query": "current time", "relevant": ["time.get_current_time"]}]')
    result = run("eval", "mcp.json", "cases.json")
    assert result.exit_code == 0, result.output
    assert "bm25" in result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"servers": {"a": {"type": "sse", "url": "http://127.0.0.1"}}}', "none of its servers"),
        ('{"mcpServers": {}, "toolpickr": {"denny": []}}', 'Did you mean "deny"'),
        ('{"mcpServers": {"a" {}}}', "not valid JSON"),
        ('{"name": "extension", "mcpServers": {"a": {"command": "${UNSET}"}}}', "none of its servers"),
        ('{"name": "agent", "tools": ["@a"], "mcpServers": {"a": {"command": "${UNSET}"}}}', "none of its"),
        ('// Mine.\n{"mcp_servers": {"a": {"command": "${UNSET}"}}}', "none of its servers"),
        ('// Mine.\n{"context_servers": {"a": {"command": "x"}}}', "Zed's settings"),
    ],
)
def test_a_config_that_cannot_work_is_an_error(text, message):
    Path("mcp.json").write_text(text)
    result = run("search", "mcp.json", "time")
    assert result.exit_code == 1
    assert message in result.stderr


def test_a_tool_with_a_key_named_servers_is_still_a_tool():
    Path("tools.json").write_text('[{"name": "ping", "servers": {"a": {"command": "never-run"}}}]')
    assert [row["id"] for row in json.loads(run("search", "tools.json", "ping").stdout)] == ["ping"]

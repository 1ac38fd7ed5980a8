"""The configs of other programs, and files that are none."""

import json

import pytest

from toolpickr_integrations import Tool
from toolpickr_integrations.cli.catalogs import load_catalog
from toolpickr_integrations.errors import ConfigurationError, FileFormatError
from toolpickr_integrations.mcp import read_config

from .faulty_server import entry
from .test_installer import home, write  # noqa: F401

CODEX = """
model = "any"

[mcp_servers.git]
command = "git-server"
args = ["${HOME}"]
env_vars = ["TOKEN", "UNSET"]
startup_timeout_sec = 20.5
enabled_tools = ["log", "reset", "push"]
disabled_tools = ["reset"]
tools.log.approval_mode = "approve"
tools.push.enabled = false

[mcp_servers.wiki]
url = "https://wiki.invalid/mcp"
bearer_token_env_var = "TOKEN"
http_headers = { Region = "eu" }
env_http_headers = { Key = "TOKEN", Other = "UNSET" }
scopes = ["read"]

[mcp_servers.off]
command = "other"
enabled = false
"""


def allowed(config, server):
    tools = [Tool(name=name, namespace=server) for name in ("log", "reset", "push", "diff")]
    return [tool.name for tool in tools if config.allows(tool)]


@pytest.mark.parametrize("text", [CODEX, "\ufeff" + CODEX.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_codex(tmp_path, monkeypatch, text):
    monkeypatch.setenv("TOKEN", "t")
    config = read_config(write(tmp_path / "config.TOML", text))
    git, wiki = config.servers.values()
    assert (git.args, git.env, allowed(config, "git")) == (("${HOME}",), {"TOKEN": "t"}, ["log"])
    assert wiki.headers == {"Region": "eu", "Key": "t", "Authorization": "Bearer t"}
    assert wiki.oauth.scopes == ("read",)


def test_gemini(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "t")
    servers = {
        "git": {"command": "git", "args": ["$TOKEN/${TOKEN}", "pa$sword"], "excludeTools": ["reset"]},
        "wiki": {"httpUrl": "https://wiki.invalid/mcp", "url": "https://wiki.invalid/sse"},
        "unset": {"command": "a", "env": {"KEY": "$UNSET"}},
        **{name: {"command": "a"} for name in ("Excluded", "Switched", "unlisted")},
    }
    settings = {
        "mcpServers": servers,
        "mcp": {"allowed": list(servers)[:-1]},
        "tools": {"exclude": ["git__push"]},
    }
    write(tmp_path / ".gemini/settings.json", {"mcp": {"excluded": ["excluded"]}})
    write(tmp_path / ".gemini/mcp-server-enablement.json", {"switched": {"enabled": False}})
    config = read_config(write(tmp_path / "project/.gemini/settings.json", settings))
    git, wiki, unset = config.servers.values()
    assert (git.args, git.cwd) == (("t/t", "pa$sword"), str(tmp_path / "project"))
    assert (allowed(config, "git"), wiki.url) == (["log", "diff"], "https://wiki.invalid/mcp")
    assert "UNSET is not set" in unset.problem
    assert read_config(write(tmp_path / "mcp.json", settings)).servers["git"].args[0] == "$TOKEN/t"


def test_the_commands_take_them_as_catalogs(tmp_path):
    server = {**entry(), "includeTools": ["echo"]}
    toml = "[mcp_servers.a]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in server.items())
    gemini = {"tools": {"sandbox": False}, "mcpServers": {"a": server}}
    for path in (write(tmp_path / "config.toml", toml), write(tmp_path / "settings.json", gemini)):
        assert [tool.id for tool in load_catalog(path)] == ["a__echo"]


@pytest.mark.parametrize(
    ("document", "seems"),
    [
        ({"openapi": "3.1.0", "servers": [{"url": "/"}]}, "an OpenAPI document"),
        ({"tools": []}, "a list of tools"),
        ({"context_servers": {}}, "Zed's"),
        ({"mcp": {"git": {"command": ["git"]}}}, "servers under 'mcp'"),
        ({"git": {"command": "git"}}, "the servers alone"),
        ({"command": "git"}, "the entry of one server"),
        ({"mcpservers": {"git": {"command": "git"}}}, "misspelt"),
        ({"settings": {"mcpServers": {"git": {}}}}, "inside 'settings'"),
        ({"theme": "dark"}, "Its keys are: 'theme'"),
    ],
)
def test_an_unknown_layout_is_named(document, seems):
    with pytest.raises(ConfigurationError, match=seems):
        read_config(document)


@pytest.mark.parametrize(
    ("name", "text", "message"), [("a.toml", "a = 1\nb\n", "line 2"), ("a.json", CODEX, "seems to be TOML")]
)
def test_broken_or_misnamed_toml(tmp_path, name, text, message):
    with pytest.raises(FileFormatError, match=message):
        read_config(write(tmp_path / name, text))

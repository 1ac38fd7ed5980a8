import json
import os

import jsonc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolpickr_integrations import Tool
from toolpickr_integrations.errors import ConfigurationError, FileFormatError
from toolpickr_integrations.mcp import read_config
from toolpickr_integrations.mcp.config.json_files import parse_document

SECRET = "sk-very-secret"
VS_CODE = """{
  // Mine.
  "inputs": [{"id": "api-key", "type": "promptString"}, {"id": "region", "default": "eu"}],
  "servers": {
    "files": {
      "type": "stdio", /* The default. */
      "command": "node",
      "args": ["${workspaceFolder}${/}a.js", "${input:region}", "http://x/*y*/,]", 8080,],
      "env": {"KEY": "${input:api-key}", "DEBUG": true, "GONE": null},
      "envFile": "${workspaceFolder}/.env",
    },
    "off": {"command": "node", "disabled": true},
  },
}"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.chdir(tmp_path)


def one(entry, **options):
    return read_config({"mcpServers": {"one": entry}, "toolpickr": options}).servers["one"]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_vs_code_file_is_read_as_it_is(tmp_path, monkeypatch, encoding, newline):
    project = tmp_path / "project"
    (project / ".vscode").mkdir(parents=True)
    (project / ".vscode/mcp.json").write_text(VS_CODE, encoding, newline=newline)
    (project / ".env").write_text('# Keys\nexport A="b c"\nKEY=old\nGONE=1\n', encoding, newline=newline)
    monkeypatch.setenv("TOOLPICKR_INPUT_API_KEY", SECRET)
    config = read_config(project / ".vscode/mcp.json")
    [files] = config.servers.values()
    assert files.args == (str(project / "a.js"), "eu", "http://x/*y*/,]", "8080")
    assert files.env == {"A": "b c", "KEY": SECRET, "DEBUG": "true"}
    assert files.cwd == str(project)
    assert SECRET not in f"{config} {config!r}"
    assert read_config(config) is config


@pytest.mark.parametrize("form", ["${TOKEN}", "${env:TOKEN}", "${TOKEN:-other}", f"${{UNSET:-{SECRET}}}"])
def test_environment_variables(form):
    server = one({"url": "http://127.0.0.1/mcp", "headers": {"Authorization": f"Bearer {form}"}})
    assert server.headers == {"Authorization": f"Bearer {SECRET}"}


def test_a_variable_of_the_servers_own_is_left_for_it_to_expand():
    assert one({"command": "npx", "args": ["A:${OWN}"], "env": {"OWN": SECRET}}).args == ("A:${OWN}",)


def test_inheriting_leaves_out_the_proxys_own_variables(monkeypatch):
    monkeypatch.setenv("TOOLPICKR_INPUT_OTHER", "x")
    env = one({"command": "node"}, inherit_env=True).env
    assert env["TOKEN"] == SECRET
    assert "TOOLPICKR_INPUT_OTHER" not in env


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"command": "node", "args": [SECRET + "${UNSET}"]}, "UNSET is not set"),
        ({"command": "node", "env": {"A": "${input:my-key}"}}, "TOOLPICKR_INPUT_MY_KEY"),
        ({"command": "${config:python.path}"}, "only the editor knows"),
        ({"command": "node", "args": SECRET}, "args"),
        ({"command": "node", "envFile": "none.env"}, "no such file"),
        ({"type": "ws", "url": f"http://127.0.0.1/{SECRET}"}, "'ws' is not supported"),
        ({"url": f"ws://127.0.0.1/{SECRET}"}, "http://"),
        ({"url": "http://127.0.0.1", "headers": {"Key": f"{SECRET}\nx"}}, "'Key'"),
        ({"command": "node", "blockedTools": ["write"]}, "'blockedTools', which the proxy does not follow"),
        ({"command": "node", "allowedTools": []}, "'allowedTools', which"),
        ({"command": "node", "excludeTool": ["write"]}, 'Write "excludeTools"'),
        ({"command": "node", "tools": {"exclude": ["write"]}}, "includeTools"),
        ({"command": "node", "tools": ["a"], "enabled_tools": ["b"]}, "two spellings"),
        (
            {"url": "http://127.0.0.1", "bearer_token_env_var": SECRET},
            "bearer_token_env_var names is not set",
        ),
        ({"command": "node", "enable": False}, 'Write "enabled"'),
        ({"command": "node", "deny": ["*"]}, "'deny', which"),
        ({"command": "node", "read_only": True}, "'read_only', which"),
        ({"command": "node", "arg": [SECRET]}, 'Write "args"'),
        ({"command": "node", "Disabled": True}, 'Write "disabled"'),
        ({"command": "node", "disabled": "later"}, "disabled: Input should be a valid boolean"),
        ({"command": "uvx", "args": ["--python", 3.10]}, "args: put numbers such as 3.10 in quotes"),
        ({"command": "node", "env": {"V": 1.10}}, "env: put numbers"),
        ({}, '"command"'),
        (SECRET, "not an object"),
    ],
)
def test_a_bad_entry_costs_only_its_server(entry, reason):
    servers = read_config({"mcpServers": {"bad": entry, "good": {"command": " node "}}}).servers
    assert reason in servers["bad"].problem
    assert SECRET not in servers["bad"].problem
    assert (servers["good"].command, servers["good"].problem) == ("node", None)


@pytest.mark.parametrize(
    "flag", [{"disabled": "true"}, {"disabled": "yes"}, {"disabled": 1}, {"enabled": "no"}]
)
def test_a_server_can_be_switched_off_in_words(flag):
    assert read_config({"mcpServers": {"a": {"command": "node", **flag}}}).servers == {}


def test_other_clients_harmless_keys_are_ignored():
    keys = {"disabledTools": [], "tools": ["*"], "autoApprove": ["a"], "transportType": "stdio", "timeout": 6}
    assert one({"command": "node", "disabled": False, "_args": ["old"], "allow": "*", **keys}).problem is None


def test_claude_codes_servers_for_this_folder(tmp_path):
    here = {"mcpServers": {"a": {"command": "local"}}, "disabledMcpServers": ["b"]}
    user = {name: {"command": "user"} for name in "abc"}
    projects = {tmp_path.as_posix(): here, "/other": {"mcpServers": {"d": {"command": "other"}}}}
    servers = read_config({"mcpServers": user, "projects": projects}).servers
    assert {name: server.command for name, server in servers.items()} == {"a": "local", "c": "user"}


@pytest.mark.parametrize(
    "command",
    [
        ["/bin/toolpickr", "serve", "mcp.json"],
        ["python", "-m", "toolpickr_integrations", "serve", "${workspaceFolder}/mcp.json"],
        ["uvx", "--from", "toolpickr-integrations[mcp]", "toolpickr", "serve", "mcp.json"],
        ["sh", "-c", "toolpickr serve mcp.json"],
    ],
)
def test_the_proxy_does_not_start_itself(tmp_path, command):
    servers = {"me": {"command": command[0], "args": command[1:]}, "time": {"command": "time"}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    assert list(read_config("mcp.json").servers) == ["time"]


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({}, ["log", "reset", "now"]),
        ({"allow": []}, []),
        ({"allow": "git.*", "deny": ["git__reset"]}, ["log"]),
        ({"deny": ["git__*"]}, ["now"]),
        ({"allow": ["time"]}, ["now"]),
        ({"deny": ["git"]}, ["now"]),
        ({"deny": ["reset"]}, ["log", "now"]),
        ({"read_only": True}, ["log"]),
    ],
)
def test_which_tools_are_allowed(options, allowed):
    tools = [
        Tool(name="log", namespace="git", metadata={"annotations": {"readOnlyHint": True}}),
        Tool(name="reset", namespace="git", metadata={"annotations": {"readOnlyHint": "false"}}),
        Tool(name="now", namespace="time"),
    ]
    config = read_config({"mcpServers": {}, "toolpickr": options})
    assert [tool.name for tool in tools if config.allows(tool)] == allowed


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ({"toolpickr": {"readOnly": True}}, 'Did you mean "read_only"'),
        ({"toolpicker": {"deny": ["*"]}}, 'Write "toolpickr"'),
        ({"deny": ["*"]}, "Move it under"),
        ({"toolpickr": {"version": 2, "new": 1}}, "Upgrade"),
        ({"toolpickr": {"call_timeout": 0}}, "call_timeout"),
        ({"toolpickr": {"allow": None}}, '"allow" has no value'),
        ({"mcpServers": {"toolpickr": {"deny": ["*"]}}}, "Move it out of the servers"),
        ({"mcpServers": None}, 'no "mcpServers"'),
        ({"mcpServers": []}, "must be an object"),
    ],
)
def test_a_wrong_option_is_an_error(extra, message):
    with pytest.raises(ConfigurationError, match=message):
        read_config({"mcpServers": {}, **extra})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f'{{"mcpServers":\n{{"a": "{SECRET}" "b"}}}}', "line 2: not valid JSON"),
        ('{"mcpServers": {"a": {}, "a": {}}}', "'a' appears twice"),
        ("[" * 5000, "nested"),
        ("[]", "one object"),
        ("//\n" * 100_001 + "{}", "more than 100,000 comments"),
        ("{}\n{}", "one object"),
        ('/* One.\nTwo. */ {"mcpServers": /* never ends', "line 2: not valid JSON"),
        ("```json\n{}\n```", "code fence"),
    ],
    ids=["comma", "twice", "deep", "list", "comments", "two", "comment", "fence"],
)
def test_a_broken_file_is_named(tmp_path, text, message):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(FileFormatError, match=rf"mcp\.json.*{message}") as caught:
        read_config("mcp.json")
    assert SECRET not in str(caught.value)


def test_yaml_and_a_usage_log_beside_it(tmp_path):
    os.mkdir("conf")
    (tmp_path / "conf/mcp.yaml").write_text("mcpServers: {}\ntoolpickr:\n  usage_log: usage.jsonl\n")
    assert read_config("conf/mcp.yaml").usage_log == tmp_path / "conf/usage.jsonl"


def test_too_many_servers_are_refused():
    servers = {f"s{number}": {"command": "x"} for number in range(1_001)}
    with pytest.raises(ConfigurationError, match="1,001 servers, and the limit is 1,000"):
        read_config({"mcpServers": servers})


TEXT = st.text('a"\\/*,]} ', max_size=6)
GAP = st.sampled_from(["", " ", "\n", '// "a, ]\n', '/* // " , } */', "/**/"])


@given(st.dictionaries(TEXT, TEXT, min_size=1, max_size=3), st.sampled_from(["", ","]), st.data())
def test_comments_and_trailing_commas_are_read_as_another_parser_reads_them(table, comma, data):
    members = [
        token for pair in table.items() for token in (json.dumps(pair[0]), ":", json.dumps(pair[1]), ",")
    ]
    text = "".join(data.draw(GAP) + token for token in ["{", *members[:-1], comma, "}"])
    assert parse_document(text, "mcp.json") == jsonc.loads(text) == table

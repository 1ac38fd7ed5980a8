import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import jsonc
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

from toolpickr_integrations.cli import app
from toolpickr_integrations.errors import ConfigurationError, FileFormatError
from toolpickr_integrations.mcp import install, read_config
from toolpickr_integrations.mcp.installer import diffs as changes
from toolpickr_integrations.mcp.installer.clients import CLIENTS, application_data
from toolpickr_integrations.mcp.installer.editing import remove_members, set_members

SECRET = "sk-very-secret"
CURSOR = """{
    // My servers.
    "mcpServers": {
        "git": {
            "command": "git-server", // Pinned on purpose.
            "args": ["--key", "sk-very-secret"],
        },
        /* Signs in. */
        "wiki": {"url": "https://wiki.invalid/mcp?sk-very-secret"},
        "time": {"command": "time-server", "env": {"KEY": "sk-very-secret"}}
    },
    "theme": "dark"
}
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA", "CLAUDE_CONFIG_DIR", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cursor(home):
    return write(home / ".cursor/mcp.json", CURSOR)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
    return path


def servers(path, key="mcpServers"):
    return jsonc.loads(path.read_text("utf-8-sig"))[key]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("client", "platform", "place"),
    [
        ("claude-desktop", "darwin", "Library/Application Support/Claude/claude_desktop_config.json"),
        ("claude-desktop", "win32", "AppData/Roaming/Claude/claude_desktop_config.json"),
        ("claude-code", "linux", ".claude.json"),
        ("cursor", "linux", ".cursor/mcp.json"),
        ("vscode", "linux", ".config/Code/User/mcp.json"),
    ],
)
def test_where_clients_keep_their_files(home, monkeypatch, client, platform, place):
    monkeypatch.setattr(sys, "platform", platform)
    assert CLIENTS[client].user_file() == home / place


@pytest.mark.parametrize("text", [CURSOR, "\ufeff" + CURSOR.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_install_repeat_and_undo(home, cursor, text):
    write(cursor, text)
    change = install("cursor")
    assert (change.moved, list(change.kept)) == (("git", "time"), ["wiki"])
    assert list(servers(cursor)) == ["wiki", "toolpickr"]
    assert all(
        kept in cursor.read_text() for kept in ("// My servers.", "/* Signs in. */", '"theme": "dark"')
    )
    assert cursor.read_bytes().count(b"\r\n") in (0, cursor.read_bytes().count(b"\n"))
    assert read_config(change.proxy_config).servers["git"].args == ("--key", SECRET)
    assert set(read_config(cursor).servers) == {"git", "wiki", "time"}
    assert [path.read_bytes() for path in change.backups] == [text.encode()]
    assert {path.stat().st_mode & 0o777 for path in (change.proxy_config, *change.backups)} == {0o600}
    before = files(home)
    assert not install("cursor").applied
    assert files(home) == before
    assert install("cursor", undo=True).applied
    assert cursor.read_bytes() == text.encode()
    assert not change.proxy_config.exists()
    assert not install("cursor", undo=True).applied


def test_later_changes_survive_a_repeat_and_an_undo(cursor):
    behind = install("cursor").proxy_config
    write(behind, set_members(behind.read_text(), ("toolpickr",), {"deny": '["git.*"]'}))
    text = cursor.read_text().replace("dark", "light")
    write(cursor, set_members(text, ("mcpServers",), dict.fromkeys(["new", "time"], '{"command": "later"}')))
    change = install("cursor")
    assert (change.moved, list(change.kept)) == (("new",), ["wiki", "time"])
    assert read_config(behind).deny == ("git.*",)
    undone = install("cursor", undo=True)
    later = {"command": "later"}
    assert servers(cursor) == {**jsonc.loads(CURSOR)["mcpServers"], "new": later, "time": later}
    assert all(kept in cursor.read_text() for kept in ("light", "// Pinned on purpose.", "// My servers."))
    assert servers(undone.backups[-1])["time"]["command"] == "time-server"


def test_a_link_and_its_targets_mode_are_kept(home):
    target = write(home / "dotfiles/cursor.json", CURSOR)
    target.chmod(0o640)
    (home / ".cursor").mkdir()
    (link := home / ".cursor/mcp.json").symlink_to(target)
    install("cursor")
    assert link.is_symlink()
    assert "toolpickr" in servers(target)
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("client", "entry", "reason"),
    [
        ("cursor", {"command": "a", "disabled": True}, "disabled"),
        ("cursor", {"url": "http://localhost/", "auth": {"CLIENT_ID": "a"}}, "toolpickr login"),
        ("cursor", {"command": "a", "envFile": ".env"}, "relative"),
        ("claude-code", {"type": "ws", "url": "http://localhost/"}, "not supported"),
        ("claude-code", {"url": "http://localhost/", "headersHelper": "sign-in"}, "headersHelper"),
        ("claude-code", {"command": "${workspaceFolder}/a"}, "fill in"),
        ("vscode", {"command": "${command:python.path}"}, "fill in"),
        ("vscode", {"command": "a", "sandboxEnabled": True}, "sandboxEnabled"),
    ],
)
def test_a_server_that_would_change_stays(home, client, entry, reason):
    key = CLIENTS[client].servers_key
    path = write(home / "mcp.json", {key: {"odd": entry, "plain": {"command": "b"}}})
    change = install(client, config=path)
    assert reason in change.kept["odd"] in str(change)
    assert change.moved == ("plain",)
    assert servers(path, key)["odd"] == entry


TWO = {"mcpServers": {"git": {"command": "git-server"}, "my.db": {"command": "db", "args": ["-w"]}}}


@pytest.mark.parametrize("file", ["project/.claude/settings.local.json", ".claude/settings.json"])
@pytest.mark.parametrize(
    ("settings", "moved"),
    [
        ({"disabledMcpjsonServers": ["my.db"]}, ("git",)),
        ({"enabledMcpjsonServers": ["git"]}, ("git",)),
        ({"enabledMcpjsonServers": ["git"], "enableAllProjectMcpServers": True}, ("git", "my.db")),
        ({"deniedMcpServers": [{"serverName": "my.db"}]}, ("git",)),
        ({"deniedMcpServers": [{"serverCommand": ["db", "-w"]}]}, ("git",)),
        ({"allowedMcpServers": [{"serverName": "git"}]}, ()),
        ({"permissions": {"deny": ["mcp__my_db__drop", "Bash(git *)", "mcp__github"]}}, ("git",)),
        ({"permissions": {"ask": ["mcp__my_db"], "allow": ["mcp__git"]}}, ("git",)),
        ({"permissions": {"deny": ["mcp__*__delete*"]}}, ()),
        (
            {"hooks": {"PreToolUse": [{"matcher": "Edit|mcp__(a|my_db)__.*"}, {"matcher": "mcp__.*"}]}},
            ("git",),
        ),
    ],
)
def test_claude_codes_rules_keep_their_servers(home, file, settings, moved):
    path = write(home / "project/.mcp.json", TWO)
    write(home / file, "\ufeff" + json.dumps(settings))
    assert install("vscode", config=path, dry_run=True).moved == moved  # Claude Code reads that file too.
    assert install("claude-code", config=path).moved == moved
    assert servers(path).keys() - {"toolpickr"} == TWO["mcpServers"].keys() - set(moved)


def test_one_projects_rules_keep_the_users_server_but_not_another_projects(home):
    projects = {str(home / "a"): {"disabledMcpjsonServers": ["git"]}, str(home / "b"): {}}
    write(home / ".claude.json", {**TWO, "projects": projects})
    write(home / "b/.claude/settings.json", {"permissions": {"deny": ["mcp__my_db__*"]}})
    moved = [install("claude-code", config=write(home / name / ".mcp.json", TWO)).moved for name in "abc"]
    assert moved == [("my.db",), ("git",), ("git", "my.db")]
    assert "'mcp__my_db__*' in" in install("claude-code").kept["my.db"]


def test_rules_that_cannot_be_read_stop_the_install(home):
    write(home / ".claude.json", TWO)
    write(home / ".claude/settings.json", '{"permissions": ')
    with pytest.raises(FileFormatError, match=r"settings\.json"):
        install("claude-code")


@pytest.mark.parametrize(
    ("client", "place", "key", "value"),
    [
        (
            "cursor",
            "Cursor/User/globalStorage",
            "cursor/disabledGlobalMcpServers",
            ["user-my.db", "user-a-git"],
        ),
        ("cursor", "Cursor/User/workspaceStorage/1", "cursor/disabledMcpServers", ["user-my.db"]),
        (
            "vscode",
            "Code/User/globalStorage",
            "mcp.enablement",
            [["mcp.config.usrlocal.my.db", False], ["mcp.config.usrlocal.git", True]],
        ),
    ],
)
def test_a_server_that_was_switched_off_in_the_editor_stays(client, place, key, value):
    write(CLIENTS[client].user_file(), {CLIENTS[client].servers_key: TWO["mcpServers"]})
    with closing(sqlite3.connect(write(application_data() / place / "state.vscdb", ""))) as state, state:
        state.execute("CREATE TABLE ItemTable (key TEXT, value BLOB)")
        state.execute("INSERT INTO ItemTable VALUES (?, ?)", (key, json.dumps(value)))
    assert install(client).moved == ("git",)


@pytest.mark.parametrize(
    ("client", "file", "content"),
    [
        ("cursor", ".cursor/projects/a/mcp-disabled.json", ["my.db"]),
        ("cursor", ".cursor/cli-config.json", {"permissions": {"deny": ["Mcp(my.db:drop)"]}}),
        ("vscode", ".copilot/settings.json", {"disabledMcpServers": ["my.db"]}),
    ],
)
def test_the_rules_of_an_editors_command_line_hold(home, client, file, content):
    for path in (".cursor/mcp.json", ".copilot/mcp-config.json", file):
        write(home / path, content if path == file else TWO)
    change = install(client)
    assert change.moved == ("git",)
    assert "What is lost" in str(change)


def test_vs_codes_portable_layout(home, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    git = {"type": "local", "command": "git", "args": ["${KEY}", "${UNSET:-b}"], "tools": ["log"]}
    path = write(home / "project/.mcp.json", {"mcpServers": {"git": git, "asks": {"command": "${input:a}"}}})
    before = path.read_bytes()
    change = install("vscode", config=path)
    assert (change.moved, list(change.kept)) == (("git",), ["asks"])
    assert servers(path)["toolpickr"]["env"] == {"KEY": "${KEY}", "UNSET": "${UNSET:-}"}
    server = read_config(change.proxy_config).servers["git"]
    assert (server.args, server.offers("log"), server.offers("reset")) == ((SECRET, "b"), True, False)
    install("vscode", config=path, undo=True)
    assert path.read_bytes() == before


def test_a_projects_paths_mean_the_same_and_no_file_is_added_to_it(home):
    entry = {"command": "./run", "args": ["${workspaceFolder}/data"], "envFile": ".env"}
    path = write(home / "project/.vscode/mcp.json", {"servers": {"local": entry}})
    write(home / "project/.env", f"KEY={SECRET}")
    before = files(home / "project").keys()
    local = read_config(install("vscode", config=path).proxy_config).servers["local"]
    assert (local.cwd, local.args) == (str(home / "project"), (f"{home}/project/data",))
    assert local.env["KEY"] == SECRET
    assert files(home / "project").keys() == before


def test_the_editor_hands_over_its_inputs_and_workspace(monkeypatch):
    entry = {"command": "a", "args": ["${input:api-key}", "${workspaceFolder}", "${env:USER_ID}"]}
    path = write(CLIENTS["vscode"].user_file(), {"servers": {"a": entry}, "inputs": [{"id": "api-key"}]})
    change = install("vscode")
    values = dict(zip(entry["args"], [SECRET, "/open/folder", "7"], strict=True))
    for name, form in servers(path, "servers")["toolpickr"]["env"].items():
        monkeypatch.setenv(name, values[form])
    server = read_config(change.proxy_config).servers["a"]
    assert (server.args, server.cwd) == (tuple(values.values()), None)


def test_claude_desktop_expands_nothing_and_its_rules_move_too():
    config = {"mcpServers": {"a": {"command": "a", "args": ["${HOME}"]}}, "toolpickr": {"read_only": True}}
    write(CLIENTS["claude-desktop"].user_file(), config)
    behind = read_config(install("claude-desktop").proxy_config)
    assert (behind.servers["a"].args, behind.read_only) == (("${HOME}",), True)


def test_a_failed_write_changes_nothing(cursor, monkeypatch):
    def write_text(path, text, real=changes.write_text):
        if path == cursor:
            raise FileFormatError("The disk is full.")
        real(path, text)

    monkeypatch.setattr(changes, "write_text", write_text)
    with pytest.raises(FileFormatError, match="disk is full"):
        install("cursor")
    assert cursor.read_text() == CURSOR
    assert not cursor.with_name("mcp.toolpickr.json").exists()


def test_an_edit_while_the_user_decides_is_not_overwritten(cursor):
    with pytest.raises(FileFormatError, match="just changed"):
        install("cursor", confirm=lambda change: bool(write(cursor, "{}")))
    assert files(cursor.parent) == {cursor: b"{}"}


def test_the_wrong_client_or_no_file(cursor):
    with pytest.raises(ConfigurationError, match="claude-desktop, claude-code"):
        install("emacs")
    with pytest.raises(ConfigurationError, match='under "servers"'):
        install("vscode", config=cursor)
    with pytest.raises(ConfigurationError, match="seems to be Zed's"):
        install("cursor", config=write(cursor, {"context_servers": {}}))
    with pytest.raises(ConfigurationError, match="seems to be Gemini"):
        install("cursor", config=write(cursor.parent / ".gemini/settings.json", TWO))
    with pytest.raises(FileFormatError, match="--config"):
        install("claude-code")


@pytest.mark.parametrize(
    ("options", "answer", "code", "applied"),
    [([], "y\n", 0, True), ([], "n\n", 1, False), (["--yes"], "", 0, True), (["--dry-run"], "", 0, False)],
)
def test_the_command_shows_the_change_without_secrets(home, cursor, options, answer, code, applied):
    result = CliRunner().invoke(app, ["install", "cursor", *options], input=answer)
    assert result.exit_code == code
    assert result.output.count("git: moves behind the proxy") == 1
    assert SECRET not in result.output
    assert (files(home) != {cursor: CURSOR.encode()}) == applied


TEXT = st.text('a"\\/*{},:\n ', max_size=5)
VALUES = st.recursive(
    TEXT | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


TABLES = st.dictionaries(TEXT, VALUES, max_size=3)


@given(TABLES, TABLES, st.sampled_from([None, 2, "\t"]), st.data())
def test_an_edit_changes_the_named_members_alone(table, new, indent, data):
    text = json.dumps({"s": table, "z": 1}, indent=indent)
    text = set_members(text, ("s",), {name: json.dumps(value, indent=2) for name, value in new.items()})
    table = {**table, **new}
    assert json.loads(text) == {"s": table, "z": 1}
    gone = [name for name in table if data.draw(st.booleans())]
    left = {name: value for name, value in table.items() if name not in gone}
    assert json.loads(remove_members(text, ("s",), gone)) == {"s": left, "z": 1}


async def test_the_installed_command_serves_the_moved_tools(home):
    time = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]}
    options = {"embedder": None, "startup_timeout": 120}
    path = write(home / ".claude.json", {"mcpServers": {"time": time}, "toolpickr": options})
    install("claude-code")
    [entry] = servers(path).values()
    parameters = StdioServerParameters(command=entry["command"], args=entry["args"], env=dict(os.environ))
    async with Client(parameters) as client:
        assert "tool_search" in [tool.name for tool in (await client.list_tools()).tools]
        call = {"tool_id": "time__get_current_time", "arguments": {"timezone": "Asia/Tokyo"}}
        assert "+09:00" in (await client.call_tool("tool_execute", call)).content[0].text


def test_the_clients_file_reads_the_same_after_an_install_with_its_input_defaults(tmp_path):
    path = tmp_path / "mcp.json"
    servers = {"time": {"command": "mcp-server-time", "args": ["${input:zone}"]}}
    path.write_text(json.dumps({"inputs": [{"id": "zone", "default": "UTC"}], "servers": servers}))
    assert install("vscode", config=path).moved == ("time",)
    assert read_config(path).servers["time"].args == ("UTC",)


KILLED_UNDO = """
import os, sys
from toolpickr_integrations.mcp import install

def die(event, args):
    if event == sys.argv[2] and any(str(arg).endswith(sys.argv[3]) for arg in args):
        os._exit(9)

sys.addaudithook(die)
install("cursor", config=sys.argv[1], undo=True)
"""


@pytest.mark.parametrize(
    "step", [("os.rename", ".bak"), ("os.rename", "mcp.json"), ("os.remove", ".toolpickr.json")]
)
def test_a_killed_undo_leaves_no_copy_in_the_project_and_the_next_one_ends_it(home, step):
    path = write(home / "project/.cursor/mcp.json", CURSOR)
    private = install("cursor", config=path).proxy_config.parent
    assert subprocess.run([sys.executable, "-c", KILLED_UNDO, path, *step], check=False).returncode == 9
    assert list(files(home / "project")) == [path]
    assert os.name == "nt" or not any(file.stat().st_mode & 0o077 for file in files(private))
    install("cursor", config=path, undo=True)
    assert path.read_text() == CURSOR
    assert {file.suffix for file in files(private)} == {".bak"}

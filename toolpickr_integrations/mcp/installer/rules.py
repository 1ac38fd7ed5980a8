"""The switches and permission rules that clients keep outside their list of servers.

They name a server, and behind the proxy it has no name that the client can see. So a server that one of them
restricts stays with the client, where the rule goes on working.
"""

import json
import os
import re
import sqlite3
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..._support.files.storage import read_text
from ..._support.text import shorten
from ...errors import FileFormatError
from ..config.json_files import listed, lookup, project_folder, read_if_present
from .clients import CLIENTS, Client, application_data, copilot_home

_MANAGED_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}
_HOOKED = re.compile(r"mcp__(?:\([^()]*\)|[^|])+")  # One alternative of a hook's regular expression.
_EVERY_TOOL = ("mcp__.*", "mcp__.*__.*")  # Such a hook sees the proxy's calls too.
_Servers = Mapping[str, Any]
_Reasons = Iterator[tuple[str, str]]


def restricted(client: Client, path: Path, servers: _Servers) -> dict[str, str]:
    """The reason for each server that the client has switched off, or has a stricter rule for."""
    readers = {"claude-code": _claude_code, "cursor": _cursor, "vscode": _vscode}
    # Both read this file, so either would start the proxy.
    clients = ("claude-code", "vscode") if path.name == ".mcp.json" else (client.name,)
    found = [pair for name in clients if name in readers for pair in readers[name](path, servers)]
    return dict(reversed(found))


def _claude_code(path: Path, servers: _Servers) -> _Reasons:
    project = project_folder(path)
    sources = _claude_settings(path, project)
    switches = ("disabledMcpServers", "disabledMcpjsonServers") if project else ("disabledMcpServers",)
    for file, settings in sources:
        for name, written in servers.items():
            if any(name in listed(settings, key) for key in switches):
                yield name, f"it is disabled in {file}"
            if project and file.name == ".claude.json" and lookup(settings, ("mcpServers", name)):
                yield name, f"another server replaces it in {file}"
            if any(_denies(rule, name, written) for rule in listed(settings, "deniedMcpServers")):
                yield name, f"deniedMcpServers blocks it in {file}"
            if settings.get("allowedMcpServers") is not None:
                yield name, f"allowedMcpServers in {file} cannot see behind the proxy"
            for rule in _claude_rules(settings):
                if _is_about(rule, name):
                    yield name, f"the rule {shorten(repr(rule), 80)} in {file} would no longer apply"
    approved = [name for _, settings in sources for name in listed(settings, "enabledMcpjsonServers")]
    if (
        project
        and approved
        and not any(settings.get("enableAllProjectMcpServers") for _, settings in sources)
    ):
        yield from (
            (name, "Claude Code has not been told to trust it") for name in servers if name not in approved
        )


def _claude_settings(path: Path, project: Path | None) -> list[tuple[Path, Mapping[str, Any]]]:
    """All settings that apply to the file's servers. The user's servers run in every project."""
    state = CLIENTS["claude-code"].user_file() if project else path
    known = read_if_present(state).get("projects")
    projects = {Path(folder): own for folder, own in (known.items() if isinstance(known, dict) else ())}
    if project:  # Claude Code also finds the file from the folders below it.
        projects = {
            folder: own for folder, own in projects.items() if folder.is_relative_to(project.resolve())
        }
    managed = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
    folders = [
        Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"),
        *(folder / ".claude" for folder in (project or path.parent, project or Path.cwd(), *projects)),
    ]
    files = [folder / name for folder in folders for name in ("settings.json", "settings.local.json")]
    files += [managed / "managed-settings.json", *sorted(managed.glob("managed-settings.d/*.json"))]
    return [(state, own) for own in projects.values() if isinstance(own, dict)] + [
        (file, read_if_present(file)) for file in dict.fromkeys(files)
    ]


def _claude_rules(settings: Mapping[str, Any]) -> Iterator[str]:
    """The patterns of the tools that are denied, asked about or shown to a hook."""
    yield from map(str, listed(settings, "permissions", "deny") + listed(settings, "permissions", "ask"))
    for event in ("PreToolUse", "PermissionRequest", "PostToolUse"):
        for hook in listed(settings, "hooks", event):
            patterns = _HOOKED.findall(str(lookup(hook, ("matcher",))))
            yield from (pattern for pattern in patterns if pattern.rstrip("$)") not in _EVERY_TOOL)


def _is_about(rule: str, server: str) -> bool:
    """Whether `mcp__SERVER` or `mcp__SERVER__TOOL`, with wildcards or alternatives, may mean this server."""
    if not rule.startswith("mcp__"):
        return False
    name, rest = re.sub(r"[^A-Za-z0-9_-]", "_", server), rule.removeprefix("mcp__")
    patterns = re.split("[(|)]", re.sub(r"\.[*+]", "*", rest.partition("__")[0]))
    return rest.startswith(f"{name}__") or any(
        fnmatchcase(each, one) for one in patterns for each in (name, server)
    )


def _denies(rule: Any, name: str, written: Any) -> bool:
    command = [lookup(written, ("command",)), *listed(written, "args")]
    url, pattern = lookup(written, ("url",)), lookup(rule, ("serverUrl",))
    if url and pattern:  # A pattern without a path covers all of its host. A variable may stand for any.
        return "${" in str(url) or fnmatchcase(str(url).lower(), str(pattern).lower().rstrip("/") + "*")
    if denied := lookup(rule, ("serverCommand",)):
        return bool(denied == command) or "${" in str(command)
    return name in (rule, lookup(rule, ("serverName",)))


def _cursor(path: Path, servers: _Servers) -> _Reasons:
    project, home = project_folder(path), Path.home() / ".cursor"
    ids = [*_editor_state("Cursor", project, "cursor/disabledGlobalMcpServers", "cursor/disabledMcpServers")]
    for file in home.glob("projects/*/mcp-disabled.json"):  # Its command line's switches.
        ids += _json_list(read_text(file), file)
    for name in servers:
        own = f"project-*-{name}" if project else f"user-{name}"
        if any(each == name or fnmatchcase(str(each), own.replace("[", "[[]")) for each in ids):
            yield name, "it is switched off in Cursor"
    for file in (home / "cli-config.json", (project or Path.cwd()) / ".cursor" / "cli.json"):
        for rule in map(str, listed(read_if_present(file), "permissions", "deny")):
            if found := re.match(r"Mcp\(\s*([^:)]*)", rule):
                reason = f"the rule {shorten(repr(rule), 80)} in {file} would no longer apply"
                yield from ((name, reason) for name in servers if fnmatchcase(name, found[1].strip()))


def _vscode(path: Path, servers: _Servers) -> _Reasons:
    for pair in _editor_state("Code", project_folder(path), "mcp.enablement"):
        if isinstance(pair, list) and pair[1:] == [False]:  # As in ["mcp.config.usrlocal.git", false].
            yield from (
                (name, "it is switched off in VS Code")
                for name in servers
                if str(pair[0]).endswith(f".{name}")
            )
    for file in (copilot_home() / "settings.json", copilot_home() / "config.json"):
        off = listed(read_if_present(file), "disabledMcpServers")
        yield from ((name, f"it is disabled in {file}") for name in servers if name in off)


def _editor_state(editor: str, project: Path | None, *keys: str) -> Iterator[Any]:
    """The items of lists in an editor's databases of what was clicked, for the user and each folder."""
    user = application_data() / editor / "User"
    files = [*user.glob("globalStorage/state.vscdb"), *user.glob("profiles/*/globalStorage/state.vscdb")]
    for file in user.glob("workspaceStorage/*/state.vscdb"):
        folder = read_if_present(file.with_name("workspace.json")).get("folder")
        if not (project and folder) or unquote(str(folder)).lower().endswith(f"/{project.name.lower()}"):
            files.append(file)
    for file in files:
        try:
            with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)) as database:
                query = "SELECT value FROM ItemTable WHERE key = ?"
                values = [value for key in keys for (value,) in database.execute(query, (key,))]
        except sqlite3.Error as error:
            if "no such table" in str(error):
                continue
            raise FileFormatError(
                f"{file}: its MCP switches cannot be read ({error}). Close the editor and try again."
            ) from None
        for value in values:
            yield from _json_list(value, file)


def _json_list(text: str | bytes, file: Path) -> list[Any]:
    try:
        if isinstance(items := json.loads(text or "[]"), list):
            return items
    except (ValueError, TypeError):
        pass
    raise FileFormatError(
        f"{file}: its switches for MCP servers are not a JSON list. Set one in the client again."
    )

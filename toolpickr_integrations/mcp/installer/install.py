"""Putting the proxy in front of a client's servers, and taking it away again."""

import itertools
import json
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...errors import ConfigurationError, FileFormatError
from ..config.json_files import (
    OPTIONS_KEY,
    SERVER_KEYS,
    check_server_count,
    lookup,
    parse_document,
    project_folder,
)
from ..config.layouts import seeming
from ..config.servers import is_proxy, parse_entry
from ..config.settings import FORMAT_VERSION, read_options
from ..config.variables import WORKSPACE_VARIABLE
from .clients import Client, find_client
from .diffs import Change, Rewrite, backups_of, carry_out, companion, read_exactly, remove_drafts
from .editing import indentation, member_texts, remove_members, set_members
from .rules import restricted

_Plan = tuple[Change, list[Rewrite]]


def install(
    client: str,
    *,
    config: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    undo: bool = False,
    confirm: Callable[[Change], bool] | None = None,
) -> Change:
    """Move a client's servers to a config of the proxy's own, and list the proxy in their place.

    Args:
        client: "claude-desktop", "claude-code", "cursor" or "vscode".
        config: The client's file, such as a project's. The default is the user's.
        dry_run: Write nothing, and return what would change.
        undo: Give the servers back to the client.
        confirm: Is shown the change, if there is one, and says whether to make it.

    Raises:
        ConfigurationError: The client is unknown, or the file is not its config.
        FileFormatError: A file cannot be read or written. Nothing was changed.
    """
    known = find_client(client)
    path = Path(os.path.abspath(Path(config).expanduser() if config else known.user_file()))
    if (text := read_exactly(path)) is None:
        raise FileFormatError(
            f"{path}: there is no such file. Add a server in {known.title}, or name its file with --config."
        )
    if path.suffix.lower() == ".toml" or path.parent.name == ".gemini":  # Their switches would not hold.
        owner = "Gemini CLI" if path.parent.name == ".gemini" else "Codex"
        raise ConfigurationError(
            f"{path}: it seems to be {owner}'s, and not {known.title}'s. Check the path."
        )
    known = known.reading(path, _ConfigFile.parse(path, text).document)
    own = _ConfigFile.parse(path, text, known.servers_key)
    # Claude Code's own file has many other things in it.
    if (
        lookup(own.document, own.keys) is None
        and path.name != ".claude.json"
        and (what := seeming(own.document))
    ):
        raise ConfigurationError(f'{path}: there is no "{known.servers_key}" key. {what}')
    if own.servers and own.keys[-1] != known.servers_key:
        raise ConfigurationError(
            f'{path}: {known.title} lists its servers under "{known.servers_key}", and this file does not. '
            "Check the client's name."
        )
    if not dry_run:
        remove_drafts(path)
    change, rewrites = _plan_undo(own) if undo else _plan_install(known, own)
    if dry_run or not rewrites or (confirm and not confirm(change)):
        return change
    return replace(change, applied=True, backups=carry_out(rewrites))


@dataclass(frozen=True, repr=False)
class _ConfigFile:
    path: Path
    text: str
    document: dict[str, Any]
    keys: tuple[str, ...]
    servers: dict[str, Any]

    @classmethod
    def parse(cls, path: Path, text: str, servers_key: str = "mcpServers") -> "_ConfigFile":
        document = parse_document(text.removeprefix("\ufeff"), path)
        places = sorted(SERVER_KEYS, key=lambda keys: keys[-1] != servers_key)
        keys = next((keys for keys in places if lookup(document, keys) is not None), places[0])
        if not isinstance(servers := lookup(document, keys) or {}, dict):
            raise ConfigurationError(f'{path}: "{keys[-1]}" must be an object, {{"name": {{...}}, ...}}.')
        check_server_count(servers, path)
        return cls(path, text, document, keys, servers)

    def written(self, names: list[str]) -> dict[str, str]:
        texts = member_texts(self.text, self.keys) if names else {}
        return {name: texts[name] for name in names}


def _find_proxy(own: _ConfigFile) -> tuple[str, _ConfigFile] | None:
    """The proxy's entry, which the user may have renamed, and the config that was written for it."""
    path = companion(own.path, ".toolpickr.json")
    for name, written in own.servers.items():
        try:
            entry = parse_entry(written)
        except ConfigurationError:
            continue
        served = [Path(word) for word in entry.args if word.endswith(".toolpickr.json")]
        if not (served and is_proxy(entry.command, entry.args)):
            continue
        if (text := read_exactly(served[0])) is None:
            raise FileFormatError(
                f"{served[0]}: the config of the entry {name!r} is gone. Remove that entry from {own.path}, "
                f"or restore a backup from {path.parent}."
            )
        behind = _ConfigFile.parse(served[0], text)
        source = read_options(behind.document, str(behind.path)).installed_from
        # A project that has moved keeps its proxy. A copied entry belongs to the file it came from.
        if source and (not source.exists() or source.samefile(own.path)):
            return name, behind
    return None


def _plan_install(client: Client, own: _ConfigFile) -> _Plan:
    names = itertools.chain(["toolpickr"], (f"toolpickr-{number}" for number in itertools.count(2)))
    name, behind = _find_proxy(own) or (
        next(name for name in names if name not in own.servers),
        _new_proxy_config(client, own),
    )
    old_entry = own.servers.get(name, {})
    env = dict(old_entry.get("env") or {})
    moved, kept = [], {}
    rules = restricted(client, own.path, own.servers)
    for server, written in own.servers.items():
        if server == name:
            continue
        reason = rules.get(server) or client.reason_to_keep(written, own.path) or _clash(server, own, behind)
        wanted = {} if reason else client.forwarded(written, own.path)
        if taken := [variable for variable, form in wanted.items() if env.get(variable, form) != form]:
            reason = f"the proxy's variable {taken[0]} has another value already"
        if reason:
            kept[server] = reason
        else:
            moved.append(server)
            env |= wanted
    entry = {**({"type": "stdio"} if client.variables else {}), **old_entry, **({"env": env} if env else {})}
    # Clients seldom have the user's PATH. Without -P, a project's own modules would shadow ours.
    command = [sys.executable, "-P", "-m", "toolpickr_integrations", "serve", str(behind.path)]
    stale = bool(old_entry) and os.path.isabs(entry["command"]) and not os.path.exists(entry["command"])
    starts = []
    if not old_entry or stale:
        entry |= {"command": command[0], "args": command[1:]}
        starts = [f"  + {name}: runs {shlex.join(command)}"]
    staying = [f"  = {server}: stays with {client.title}, as {reason}" for server, reason in kept.items()]
    if others := sum(bool(lookup(project, ("mcpServers",))) for project in _projects(own)):
        staying.append(f"  = The servers of single projects ({others}) stay with {client.title}.")
    change = Change(own.path, behind.path, tuple(moved), kept)
    if not moved and not stale:
        state = "The proxy is installed already" if old_entry else "No server can go behind the proxy"
        return replace(change, report=(f"{state} in {own.path}. Nothing to change.", *staying)), []
    check_server_count({*behind.servers, *moved}, behind.path)
    proxy_text = set_members(behind.text, behind.keys, own.written(moved))
    report = [
        f"In {own.path}:",
        *(f"  - {server}: moves behind the proxy" for server in moved),
        *starts,
        *(
            f"  + {name}: is given {variable}"
            for variable in env
            if variable not in (old_entry.get("env") or {})
        ),
        *staying,
        f"The proxy's servers and options are kept in {behind.path}.",
        "Its servers get the environment that the client gives to the proxy (inherit_env).",
        "Their tools, resources and prompts pass through the proxy. What is lost:",
        f"  ! {client.title}'s approvals for these servers. It will ask about the proxy's tools, "
        "and one approval covers many tools behind them.",
        f"  ! Switches for single tools that were set in {client.title}'s interface. Set deny in that file.",
        *(
            ["  ! Switches for whole servers there too: check the list above."]
            if client.variables is None
            else []
        ),
        "  ! Sampling: a server can no longer ask the client's model.",
    ]
    if project_folder(own.path):
        report.append("The new entry has this machine's paths: do not commit it to a shared project.")
    elif WORKSPACE_VARIABLE in env:
        report.append("A server uses ${workspaceFolder}, so the proxy may need an open folder to start.")
    return replace(change, report=tuple(report)), [
        Rewrite(behind.path, behind.text if old_entry else read_exactly(behind.path), proxy_text),
        Rewrite(own.path, own.text, _swap(own, moved, name, entry)),
    ]


def _new_proxy_config(client: Client, own: _ConfigFile) -> _ConfigFile:
    path = companion(own.path, ".toolpickr.json")
    left_over = _ConfigFile.parse(path, read_exactly(path) or "")  # Its rules must not lapse unnoticed.
    options: dict[str, Any] = {"version": FORMAT_VERSION}
    for file in (left_over, own):
        read_options(file.document, str(file.path))
        options |= file.document.get(OPTIONS_KEY) or {}
    options |= {"installed_from": str(own.path), "inherit_env": True}
    if client.variables is None:
        options["expand_variables"] = False
    if project := project_folder(own.path):
        options.setdefault("workspace", str(project))
    text = json.dumps({OPTIONS_KEY: options, "mcpServers": {}}, indent=indentation(own.text))
    return _ConfigFile.parse(path, text + "\n")


def _projects(own: _ConfigFile) -> list[Any]:
    """Claude Code's settings for single projects."""
    projects = own.document.get("projects")
    return list(projects.values()) if isinstance(projects, dict) else []


def _clash(server: str, own: _ConfigFile, behind: _ConfigFile) -> str | None:
    if not server.strip():
        return "it has no name"
    if behind.servers.get(server, own.servers[server]) != own.servers[server]:
        return "another server of that name is behind the proxy"
    for project in _projects(own):
        if server in (lookup(project, ("mcpServers",)) or ()):
            return "a project replaces it"
    return None


def _swap(own: _ConfigFile, servers: list[str], name: str, entry: dict[str, Any]) -> str:
    """The client's text with the proxy in place of these servers."""
    text = own.text
    if own.servers.get(name) != entry:
        text = set_members(text, own.keys, {name: json.dumps(entry, indent=indentation(text))})
    return remove_members(text, own.keys, servers)


def _plan_undo(own: _ConfigFile) -> _Plan:
    if (found := _find_proxy(own)) is None:
        return _plan_clearing(own)
    name, behind = found
    others = {server: written for server, written in own.servers.items() if server != name}
    kept = {
        server: "the client has another server of that name"
        for server, written in behind.servers.items()
        if others.get(server, written) != written
    }
    moved = [server for server in behind.servers if server not in others]
    text = set_members(remove_members(own.text, own.keys, [name]), own.keys, behind.written(moved))
    text = _original(own, name, _ConfigFile.parse(own.path, text), moved) or text
    lines = (
        f"In {own.path}:",
        f"  - {name}: is removed",
        *(f"  + {server}: goes back to the client" for server in moved),
        *(f"  = {server}: is left in the backup, as {reason}" for server, reason in kept.items()),
        f"{behind.path} becomes a backup, and its deny and read_only rules end.",
    )
    change = Change(own.path, behind.path, tuple(moved), kept, report=lines)
    return change, [Rewrite(own.path, own.text, text), Rewrite(behind.path, behind.text, None)]


def _plan_clearing(own: _ConfigFile) -> _Plan:
    """With no proxy in the client's file, end an undo that was killed after it gave the servers back."""
    path = companion(own.path, ".toolpickr.json")
    state = f"The proxy is not installed in {own.path}."
    with suppress(FileFormatError, ConfigurationError):
        left = _ConfigFile.parse(path, read_exactly(path) or "")
        if left.servers and left.servers.keys() <= own.servers.keys():
            report = (state, f"{path} was left behind. It becomes a backup.")
            return Change(own.path, path, report=report), [Rewrite(path, left.text, None)]
    return Change(own.path, path, report=(f"{state} Nothing to change.",)), []


def _original(own: _ConfigFile, name: str, undone: _ConfigFile, moved: list[str]) -> str | None:
    """The backup's text if nothing was edited since, so that undoing restores the old layout too."""
    for path in reversed(backups_of(own.path)):
        with suppress(FileFormatError, ConfigurationError):
            backup = _ConfigFile.parse(path, read_exactly(path) or "", own.keys[-1])
            if (
                backup.document == undone.document
                and _swap(backup, moved, name, own.servers[name]) == own.text
            ):
                return backup.text
    return None

"""How other programs spell an MCP config, and what a file seems to be when it is none."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..._support.text import nearest_name, shorten
from ...errors import ConfigurationError
from .json_files import SERVER_KEYS, listed, lookup, read_if_present

# Each key of an entry, with its spellings in Gemini CLI, Codex, Copilot, Cursor, Windsurf and Roo.
ENTRY_SPELLINGS = {
    "type": ("transport",),
    "url": ("httpUrl", "serverUrl"),
    "headers": ("http_headers",),
    "includeTools": ("enabled_tools", "tools"),
    "excludeTools": ("disabled_tools", "disabledTools"),
    "oauth": ("auth",),
}
OAUTH_SPELLINGS = {
    "clientId": ("client_id", "CLIENT_ID"),
    "clientSecret": ("client_secret", "CLIENT_SECRET"),
    "callbackPort": ("callback_port",),
    "scopes": ("scope",),
}
# The key that gives a file away, and what it then is.
_OTHER_FILES = {
    "openapi": "an OpenAPI document. Give it as a catalog",
    "swagger": "a Swagger document. Give it as a catalog",
    "context_servers": 'Zed\'s settings. Copy the servers under "mcpServers"',
    "amp.mcpServers": 'Amp\'s settings. Copy the servers under "mcpServers"',
    "packages": 'a registry\'s description of one server. Write an entry for it under "mcpServers"',
    "remotes": 'a registry\'s description of one server. Write an entry for it under "mcpServers"',
    "command": 'the entry of one server. Write {"mcpServers": {"NAME": ...}} around it',
    "url": 'the entry of one server. Write {"mcpServers": {"NAME": ...}} around it',
}
_NOT_GEMINI = ("mcp.json", ".claude.json", "claude_desktop_config.json", ".toolpickr.json")
_GEMINI_KEYS = {"httpUrl", "trust", "includeTools", "excludeTools"}


def respell(written: Mapping[str, Any], spellings: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    """The object with each key in its first spelling, and without nulls."""
    usual = {other: key for key, others in spellings.items() for other in others}
    result: dict[str, Any] = {}
    for key, value in written.items():
        if value is not None and result.setdefault(name := usual.get(key, key), value) != value:
            raise ConfigurationError(f'its entry gives "{name}" twice, in two spellings. Remove one')
    return result


def seeming(document: Mapping[str, Any]) -> str | None:
    """What a document without servers seems to be, with the fix."""
    for key, what in _OTHER_FILES.items():
        if key in document:
            return f"It seems to be {what}."
    if isinstance(document.get("tools"), list):
        return "It seems to be a list of tools. Give it as a catalog."
    if any(map(_is_entry, document.values())):
        return 'It seems to be the servers alone. Write {"mcpServers": ...} around them.'
    for key, value in document.items():
        name = shorten(repr(key), 40)
        if value and (key,) not in SERVER_KEYS and nearest_name(str(key), ["mcpservers", "servers"]):
            return f'The key {name} seems to be misspelt. Write "mcpServers".'
        if any(lookup(value, keys) for keys in SERVER_KEYS):
            return f"It seems to have them inside {name}. Move them to the top."
        if isinstance(value, Mapping) and any(map(_is_entry, value.values())):
            return (
                f'It seems to be another client\'s, with servers under {name}. Copy them under "mcpServers".'
            )
    return None


def is_gemini(document: Mapping[str, Any], path: Path | None) -> bool:
    """Whether Gemini CLI's rules apply. Its settings have no mark of their own."""
    if path and path.name.endswith(_NOT_GEMINI):
        return False
    table = document.get("mcpServers")
    entries = table.values() if isinstance(table, Mapping) else ()
    return (
        (
            path is not None
            and (path.parent.name == ".gemini" or (path.name == "settings.json" and bool(table)))
        )
        or any(lookup(document, ("mcp", key)) is not None for key in ("allowed", "excluded"))
        or bool({"allowMCPServers", "excludeMCPServers"} & document.keys())
        or any(isinstance(entry, Mapping) and _GEMINI_KEYS & entry.keys() for entry in entries)
    )


def gemini_limits(
    document: Mapping[str, Any], path: Path | None, names: list[str]
) -> tuple[set[str], list[str]]:
    """The servers that Gemini CLI would not start, and the tools that it would hide on any server."""
    documents = [document]
    switches: dict[str, Any] = {}
    if path and path.parent.name == ".gemini":  # The user's lists hold for a project's servers too.
        home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
        documents.append(read_if_present(home / "settings.json"))
        for folder in (home, path.parent):
            switches |= read_if_present(folder / "mcp-server-enablement.json")
    off = {name for name in names if lookup(switches, (name.lower(), "enabled")) is False}
    tools: list[str] = []
    for settings in documents:  # The second key of each pair is that of older releases.
        allowed = _folded(listed(settings, "mcp", "allowed") + listed(settings, "allowMCPServers"))
        excluded = _folded(listed(settings, "mcp", "excluded") + listed(settings, "excludeMCPServers"))
        off |= {
            name for name in names if name.lower() in excluded or (allowed and name.lower() not in allowed)
        }
        tools += map(str, listed(settings, "tools", "exclude") + listed(settings, "excludeTools"))
    return off, tools


def _folded(names: list[Any]) -> set[str]:
    return {str(name).strip().lower() for name in names}


def _is_entry(value: object) -> bool:
    return isinstance(value, Mapping) and bool({"command", "cmd", "url", "uri", "httpUrl"} & value.keys())

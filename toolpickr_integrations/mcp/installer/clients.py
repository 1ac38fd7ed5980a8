"""The clients that the proxy can be installed in: their files, and which servers the proxy can take over."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from ..._support.text import shorten
from ...errors import ConfigurationError
from ..config.json_files import project_folder
from ..config.servers import Entry, is_disabled, is_proxy, parse_entry
from ..config.variables import (
    ENVIRONMENT_FORM,
    MACHINE_FORMS,
    VARIABLE,
    WORKSPACE_FORMS,
    WORKSPACE_VARIABLE,
    input_variable,
)
from ..upstream.oauth import is_signed_in

_ENTRY_KEYS = {"type", "transport", "command", "args", "env", "url", "headers", "oauth", "auth"}
_LABEL_KEYS = {"name", "description", "gallery", "version", "enabled"}
_PORTABLE_FILES = (".mcp.json", "mcp-config.json")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CREDENTIAL_HEADER = re.compile("auth|key|token|secret", re.IGNORECASE)


@dataclass(frozen=True)
class Client:
    """An MCP client. `variables` is its syntax: "shell" for `${NAME}`, or "editor" for `${env:NAME}`."""

    name: str
    title: str
    servers_key: str
    variables: Literal["shell", "editor"] | None
    more_keys: tuple[str, ...] = ()

    def reading(self, path: Path, document: Mapping[str, Any]) -> "Client":
        """The client as it reads this file. VS Code's portable layout is like Claude Code's."""
        if self.name == "vscode" and path.name.lower() in _PORTABLE_FILES and "servers" not in document:
            more_keys = ("tools",) if project_folder(path) else ("tools", "cwd")
            return replace(self, servers_key="mcpServers", variables="shell", more_keys=more_keys)
        return self

    def user_file(self) -> Path:
        if self.name == "claude-code":
            return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
        if self.name == "cursor":
            return Path.home() / ".cursor" / "mcp.json"
        if self.name == "vscode":
            own, portable = (
                application_data() / "Code" / "User" / "mcp.json",
                copilot_home() / "mcp-config.json",
            )
            return portable if portable.exists() and not own.exists() else own
        name = "Claude/claude_desktop_config.json"
        # The MSIX package on Windows reads a private copy of the folder (anthropics/claude-code#26073).
        local = os.environ.get("LOCALAPPDATA")
        packaged = sorted(Path(local).glob(f"Packages/Claude_*/LocalCache/Roaming/{name}")) if local else []
        return packaged[0] if packaged else application_data() / name

    def reason_to_keep(self, written: Any, path: Path) -> str | None:
        """Why the server would not run behind the proxy as it does in this client."""
        if is_disabled(written):
            return "it is disabled"
        try:
            entry = parse_entry(written)
        except ConfigurationError as error:
            return str(error).partition(". ")[0]
        if is_proxy(entry.command, entry.args):
            return "it is another toolpickr proxy"
        known = _ENTRY_KEYS | _LABEL_KEYS | set(self.more_keys)
        if others := [key for key, value in written.items() if key not in known and value]:
            return f"the proxy cannot treat {shorten(repr(others[0]), 40)} as {self.title} does"
        if not all(map(self._expands_alike, self._forms(written))):
            return f"it has a ${{...}} that the proxy would not fill in as {self.title} does"
        if project_folder(path) is None and any(map(_is_relative, (entry.cwd, entry.env_file))):
            return "its cwd or envFile is relative to a folder that the proxy cannot know"
        return _remote_reason(entry) if entry.url else None

    def forwarded(self, written: Any, path: Path) -> dict[str, str]:
        """The `env` of the proxy's entry. It passes on what only the client knows, such as the workspace."""
        env = {}
        for form in self._forms(written) if self.name != "claude-code" else ():
            kind, _, name = form.partition(":")
            if self.variables == "shell":  # Copilot gives a server only the variables that its entry names.
                env[kind] = f"${{{kind}:-}}" if name else f"${{{kind}}}"
            elif kind in ("env", "input"):
                env[name if kind == "env" else input_variable(name)] = f"${{{form}}}"
            elif form in WORKSPACE_FORMS and project_folder(path) is None:
                env[WORKSPACE_VARIABLE] = "${workspaceFolder}"
        return env

    def _forms(self, written: Any) -> Iterator[str]:
        if self.variables:
            used = [value for key, value in written.items() if key not in _LABEL_KEYS]
            yield from VARIABLE.findall(json.dumps(used, ensure_ascii=False))

    def _expands_alike(self, form: str) -> bool:
        if form in WORKSPACE_FORMS + MACHINE_FORMS:
            return self.variables == "editor"
        if form.startswith("input:"):
            return self.name == "vscode" and self.variables == "editor"
        if not (parts := ENVIRONMENT_FORM.fullmatch(form)):
            return False
        return bool(parts[1]) and parts[3] is None if self.variables == "editor" else not parts[1]


CLIENTS: Mapping[str, Client] = {
    client.name: client
    for client in (
        Client("claude-desktop", "Claude Desktop", "mcpServers", None),
        Client("claude-code", "Claude Code", "mcpServers", "shell"),
        Client("cursor", "Cursor", "mcpServers", "editor", ("envFile", "cwd")),
        Client("vscode", "VS Code", "servers", "editor", ("envFile", "cwd")),
    )
}


def find_client(name: str) -> Client:
    for client in CLIENTS.values():
        if re.sub(r"[-_ ]", "", str(name).lower()) == client.name.replace("-", ""):
            return client
    raise ConfigurationError(
        f"The client {shorten(repr(name), 60)} is not known. Use {', '.join(CLIENTS)}. "
        "In another, add a server that runs `toolpickr serve` on a copy of its config."
    )


def copilot_home() -> Path:
    return Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")


def application_data() -> Path:
    """Where Electron applications keep their settings."""
    folders = {
        "darwin": Path.home() / "Library" / "Application Support",
        "win32": os.environ.get("APPDATA") or Path.home() / "AppData" / "Roaming",
    }
    return Path(folders.get(sys.platform) or os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _is_relative(path: str) -> bool:
    return bool(path) and not path.startswith(("${", "~")) and not os.path.isabs(path)


def _remote_reason(entry: Entry) -> str | None:
    try:
        address = urlsplit(entry.url)
    except ValueError:
        return 'its "url" is not valid'
    if not entry.url.startswith("${") and address.scheme not in ("http", "https"):
        return 'its "url" is not an http:// or https:// address'
    has_key = any(map(_CREDENTIAL_HEADER.search, entry.headers))
    may_sign_in = entry.oauth.model_fields_set or not (address.hostname in _LOOPBACK or has_key)
    if may_sign_in and not is_signed_in(entry.url.strip()):
        return "it may need OAuth, and the client's sign-in cannot move. Run `toolpickr login` for it first"
    return None

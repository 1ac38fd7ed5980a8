"""The config of the proxy: a client's own file, with our options under the key "toolpickr"."""

import os
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, ValidationError, field_validator

from ..._support.text import nearest_name, shorten, summarise
from ...errors import ConfigurationError, ToolPickrError
from ...models.loading import DEFAULT_EMBEDDER, model_or_none
from ...tools.tool import Tool
from .json_files import OPTIONS_KEY, SERVER_KEYS, check_server_count, lookup, project_folder, read_document
from .layouts import gemini_limits, is_gemini, seeming
from .servers import ServerConfig, is_disabled, is_proxy, parse_entry, resolve_entry
from .variables import WORKSPACE_VARIABLE, Variables

FORMAT_VERSION = 1  # Of the options. A file with a higher one is refused.


class ProxyConfig(BaseModel):
    """The servers by namespace, and the options, which `docs/mcp-clients.md` describes."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, allow_inf_nan=False)

    servers: dict[str, InstanceOf[ServerConfig]] = {}
    version: int = Field(FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()
    read_only: bool = False
    startup_timeout: float = Field(30.0, gt=0)
    call_timeout: float = Field(300.0, gt=0)
    usage_log: Path | None = None
    k: int = Field(5, ge=1)
    embedder: str | None = DEFAULT_EMBEDDER
    reranker: str | None = None
    min_score: float | None = None
    workspace: Path | None = None
    inherit_env: bool = False
    expand_variables: bool = True
    installed_from: Path | None = None

    @field_validator("allow", "deny", "pinned", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("embedder", "reranker")
    @classmethod
    def _none_by_name(cls, model: str | None) -> str | None:
        return model_or_none(model)

    def allows(self, tool: Tool) -> bool:
        """Whether the tool may be found and run. `deny` wins over `allow`."""
        if self.read_only and lookup(tool.metadata, ("annotations", "readOnlyHint")) is not True:
            return False
        if (server := self.servers.get(tool.namespace or "")) and not server.offers(tool.name):
            return False
        names = (tool.id, tool.qualified_name)
        # The bare name can deny but not allow: any server may give a tool any name.
        if tool.namespace in self.deny or _matches((*names, tool.name), self.deny):
            return False
        return self.allow is None or tool.namespace in self.allow or _matches(names, self.allow)


ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | ProxyConfig
_OPTIONS = [name for name in ProxyConfig.model_fields if name != "servers"]


def read_config(source: ConfigSource) -> ProxyConfig:
    """Read the config of Claude, Codex, Cursor, Gemini CLI or VS Code, from its file or as a mapping.

    A server that cannot be started has a `problem`. Disabled ones are left out, as is the proxy itself.

    Raises:
        FileFormatError: The file cannot be read.
        ConfigurationError: It has no list of servers, or an option is wrong.
    """
    if isinstance(source, ProxyConfig):
        return source
    if isinstance(source, Mapping):
        return _build(source, None, (), {})
    if not isinstance(source, (str, os.PathLike)):
        raise ConfigurationError(f"An MCP config is a path or a mapping, not {type(source).__name__}.")
    path = Path(os.path.abspath(Path(source).expanduser()))
    return _build(read_document(path), path, (), {})


def unmatched_patterns(config: ProxyConfig, tools: Iterable[Tool]) -> list[str]:
    """A warning for each pattern that matches no tool. A slip in `deny` would leave tools open unnoticed."""
    listed = list(tools)
    full = tuple(name for tool in listed for name in (tool.id, tool.qualified_name))
    servers = {tool.namespace for tool in listed}
    rules = ("allow", config.allow or (), full), ("deny", config.deny, (*full, *(t.name for t in listed)))
    return [
        f'The {option} pattern {pattern!r} matches no tool now. Write "SERVER.TOOL", or "SERVER.*" for all.'
        for option, patterns, names in rules
        for pattern in dict.fromkeys(patterns)
        if pattern not in servers and not _matches(names, (pattern,))
    ]


def _matches(names: tuple[str, ...], patterns: tuple[str, ...]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns for name in names)


def _build(
    document: Mapping[str, Any], path: Path | None, parents: tuple[Path, ...], inputs: Mapping[str, str]
) -> ProxyConfig:
    """The config of one document. `inputs` are the defaults in the file that its servers came from."""
    where = str(path or "The MCP config")
    folder = path.parent if path else Path.cwd()
    options = read_options(document, where)
    entries = _entries(document, where)
    given = options.workspace or (path and project_folder(path))
    project = folder / Path(given).expanduser() if given else None
    workspace = project or Path(os.environ.get(WORKSPACE_VARIABLE) or Path.cwd())
    inputs = {**inputs, **_input_defaults(document)}
    gemini = is_gemini(document, path)
    off, hidden = gemini_limits(document, path, list(entries)) if gemini else (set(), [])
    variables = Variables(os.environ, workspace, inputs, bare=gemini)
    codex = path is not None and path.suffix.lower() == ".toml"  # It passes `${...}` on as text.
    expands = options.expand_variables and (not codex or "expand_variables" in options.model_fields_set)
    # Ours hold the proxy's own token and other servers' inputs.
    inherited = {name: text for name, text in os.environ.items() if not name.startswith("TOOLPICKR_")}
    servers = {
        name: resolve_entry(
            entry,
            variables=variables if expands else None,
            inherited=inherited if options.inherit_env else {},
            project=project,
            folder=folder,
        )
        for name, entry in entries.items()
        if not is_disabled(entry) and name not in off
    }
    for name, server in servers.items() if hidden else ():
        own = (tool.removeprefix(f"{name}__").removeprefix(f"mcp_{name}_") for tool in hidden)
        servers[name] = replace(server, exclude_tools=(*server.exclude_tools, *own))
    if options.usage_log:
        try:
            log = folder / Path(variables.expand(str(options.usage_log))).expanduser()
        except ConfigurationError as error:
            raise ConfigurationError(f"{where}: usage_log cannot be used: {error}.") from None
        options = options.model_copy(update={"usage_log": log})
    reading = (*parents, path.resolve()) if path else parents
    for name, server in list(servers.items()):
        with suppress(ConfigurationError):  # An unset input must not hide the servers that were moved.
            if server.problem and is_proxy((entry := parse_entry(entries[name])).command, entry.args):
                server = ServerConfig(entry.command, tuple(entry.args))
        if is_proxy(server.command, server.args):
            # A proxy is never started from a proxy: that could be this one, or one that leads back here.
            del servers[name]
            options = _take_over(name, _served_file(server, folder), servers, options, reading, inputs)
    return options.model_copy(update={"servers": servers})


def _served_file(proxy: ServerConfig, folder: Path) -> Path | None:
    """The config file that a `toolpickr serve` command names, if it exists."""
    words = list(proxy.args)
    with suppress(ValueError):
        words += shlex.split(" ".join([proxy.command or "", *proxy.args]))  # As in `sh -c "..."`.
    for word in words:
        for base in (Path(proxy.cwd or "."), folder):
            path = base / os.path.expanduser(word)
            if path.suffix.lower() in (".json", ".jsonc", ".yaml", ".yml", ".toml") and os.path.isfile(path):
                return path.absolute()
    return None


def _take_over(
    name: str,
    path: Path | None,
    servers: dict[str, ServerConfig],
    options: ProxyConfig,
    reading: tuple[Path, ...],
    inputs: Mapping[str, str],
) -> ProxyConfig:
    """Add the servers that `toolpickr install` moved out of this file, and return the options to use."""
    if not reading or path is None or path.resolve() in reading:
        return options
    try:
        behind = _build(read_document(path), path, reading, inputs)
    except ToolPickrError as error:
        servers[name] = ServerConfig(problem=f"its config cannot be read. {error}".rstrip("."))
        return options
    if behind.installed_from is None or behind.installed_from.resolve() != reading[-1]:
        servers[name] = ServerConfig(problem=f"it is another toolpickr proxy. Copy its servers from {path}")
        return options
    servers.update({**behind.servers, **servers})
    own = {option: getattr(options, option) for option in options.model_fields_set}
    rules = {"deny": behind.deny + options.deny, "read_only": behind.read_only or options.read_only}
    return behind.model_copy(update={**own, **rules})


def read_options(document: Mapping[str, Any], where: str) -> ProxyConfig:
    # An overlooked `deny` or `read_only` would leave tools open, so near misses are errors.
    for key in map(str, document):
        if key in ("allow", "deny", "pinned", "read_only"):
            raise ConfigurationError(f'{where}: "{key}" is an option. Move it under "{OPTIONS_KEY}".')
        if key != OPTIONS_KEY and nearest_name(key, [OPTIONS_KEY]):
            raise ConfigurationError(f'{where}: the key {key!r} is not known. Write "{OPTIONS_KEY}".')
    given = {} if document.get(OPTIONS_KEY) is None else document[OPTIONS_KEY]
    if not isinstance(given, Mapping):
        raise ConfigurationError(f'{where}: "{OPTIONS_KEY}" must be an object of options.')
    if isinstance(version := given.get("version"), int) and version > FORMAT_VERSION:
        raise ConfigurationError(
            f"{where}: the options have format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade toolpickr-integrations."
        )
    for key in given:
        if key not in _OPTIONS:
            close = nearest_name(str(key), _OPTIONS, likeness=60)  # Only a hint, so a loose match will do.
            fix = f'Did you mean "{close}"?' if close else f"The options are: {', '.join(_OPTIONS)}."
            raise ConfigurationError(f"{where}: the option {shorten(repr(key), 60)} is not known. {fix}")
    if given.get("allow", ()) is None:  # As in YAML whose items are commented out.
        raise ConfigurationError(
            f'{where}: "allow" has no value. Write [] for no tool, or remove it for all.'
        )
    try:
        return ProxyConfig.model_validate(given)
    except ValidationError as error:
        raise ConfigurationError(f"{where}: an option is not valid. {summarise(error)}.") from None


def _entries(document: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The entries by name. As in Claude Code, the current folder's servers win over the user's."""
    project = lookup(document, ("projects", Path.cwd().as_posix()))
    tables = [table for keys in SERVER_KEYS if (table := lookup(document, keys)) is not None]
    local = [table for table in [lookup(project, ("mcpServers",))] if table is not None]
    if not tables + local:
        keys = shorten(", ".join(map(repr, document)), 200) or "none"
        fix = seeming(document) or f"Its keys are: {keys}. List the servers there."
        raise ConfigurationError(f'{where}: there is no "mcpServers", "servers" or "mcp_servers" key. {fix}')
    entries: dict[str, Any] = {}
    for number, table in enumerate(tables + local):
        if not isinstance(table, Mapping):
            what = f" {seems}" if (seems := seeming(document)) else ""
            raise ConfigurationError(
                f'{where}: the servers must be an object, {{"name": {{...}}, ...}}.{what}'
            )
        for name, entry in table.items():
            if not isinstance(name, str) or not name.strip():
                raise ConfigurationError(f"{where}: {name!r} cannot name a server. Use text, in quotes.")
            if number < len(tables) and entries.get(name, entry) != entry:
                raise ConfigurationError(f"{where}: two servers are named {name!r}. Rename one.")
            entries[name] = entry
    check_server_count(entries, where)
    if isinstance(ours := entries.get(OPTIONS_KEY), Mapping) and ours and ours.keys() <= set(_OPTIONS):
        raise ConfigurationError(f'{where}: "{OPTIONS_KEY}" holds options. Move it out of the servers.')
    switched_off = lookup(project, ("disabledMcpServers",)) or ()
    return {name: entry for name, entry in entries.items() if name not in switched_off}


def _input_defaults(document: Mapping[str, Any]) -> dict[str, str]:
    inputs = document.get("inputs") or lookup(document, ("mcp", "inputs"))
    return {
        str(item.get("id")): item["default"]
        for item in (inputs if isinstance(inputs, list) else ())
        if isinstance(lookup(item, ("default",)), str)
    }

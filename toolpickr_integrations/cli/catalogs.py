"""The CATALOG argument: a file of tools, or an MCP config whose servers are asked for theirs."""

import re
from pathlib import Path

import typer

from ..catalog import Catalog
from ..display import printable
from ..errors import ConfigurationError, DuplicateToolError, FileFormatError
from ..files.records import read_records
from ..files.storage import read_text

_CONFIG_KEYS = {"mcpServers", "servers", "mcp", "projects"}
_SERVERS_KEY = re.compile(r"""(?:"|^)(?:mcpServers|servers)"?\s*:""", re.MULTILINE)


def load_catalog(path: Path) -> Catalog:
    """The tools to look at. Those of MCP servers cannot be run: the servers have been stopped again."""
    path = path.expanduser()
    try:
        return Catalog.from_file(path)
    except (FileFormatError, DuplicateToolError):
        if not _lists_servers(path):
            raise
    return _ask_servers(path)


def _lists_servers(path: Path) -> bool:
    try:
        first = next(read_records(path), None)
    except FileFormatError:  # A config may have comments, and a broken one deserves the config's own error.
        return bool(_SERVERS_KEY.search(read_text(path)))
    value = first.value if first else None
    return isinstance(value, dict) and "tools" not in value and bool(_CONFIG_KEYS & value.keys())


def _ask_servers(path: Path) -> Catalog:
    from ..mcp import UpstreamManager, read_config
    from ..mcp.config import unmatched_patterns

    config = read_config(path)
    with UpstreamManager(config) as manager:
        missing = manager.not_ready()
        tools = list(manager.catalog)
    for name, reason in missing.items():
        typer.echo(printable(f"Warning: the tools of '{name}' are left out: {reason}"), err=True)
    if missing and missing.keys() == config.servers.keys():
        raise ConfigurationError(f"{path}: none of its servers could be reached. See the warnings above.")
    for warning in unmatched_patterns(config, [*tools, *manager.denied()]):
        typer.echo(printable(f"Warning: {warning}"), err=True)
    return Catalog(tools)

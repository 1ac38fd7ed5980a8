"""The CATALOG argument: a file of tools, or an MCP config whose servers are asked for theirs."""

import logging
import re
from pathlib import Path

from .._support.files.records import read_records
from .._support.files.storage import read_text
from ..errors import ConfigurationError, DuplicateToolError, FileFormatError
from ..tools.catalog import Catalog

logger = logging.getLogger(__name__)

_CONFIG_KEYS = {"mcpServers", "servers", "mcp", "mcp_servers", "context_servers", "projects"}
_SERVERS_KEY = re.compile(r"""(?:"|^)(?:mcpServers|servers)"?\s*:""", re.MULTILINE)
# An OpenAPI document has `servers` too, and a broken one deserves its own error.
_CATALOG_KEYS = {"tools", "openapi", "swagger", "asyncapi", "openrpc", "paths"}
_PATHS_KEY = re.compile(r"""(?:"|^)paths"?\s*:""", re.MULTILINE)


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
    if path.suffix.lower() == ".toml":  # No catalog is.
        return True
    try:
        first = next(read_records(path), None)
    except FileFormatError:  # A config may have comments, and a broken one deserves the config's own error.
        text = read_text(path)
        return bool(_SERVERS_KEY.search(text)) and not _PATHS_KEY.search(text)
    value = first.value if first else None
    if not isinstance(value, dict):
        return False
    # Gemini CLI's settings have an object of "tools" beside their servers.
    is_geminis = "mcpServers" in value and isinstance(value.get("tools"), dict)
    return is_geminis or (not value.keys() & _CATALOG_KEYS and bool(_CONFIG_KEYS & value.keys()))


def _ask_servers(path: Path) -> Catalog:
    from ..mcp import UpstreamManager, read_config
    from ..mcp.config.settings import unmatched_patterns

    config = read_config(path)
    with UpstreamManager(config) as manager:
        late, missing = manager.starting(), manager.not_ready()  # It has logged the others' reasons itself.
        tools = list(manager.catalog)
    for name in sorted(late):
        logger.warning("MCP server %r is left out: it is still starting. Raise startup_timeout.", name)
    if missing and missing.keys() == config.servers.keys():
        raise ConfigurationError(f"{path}: none of its servers could be reached. See the warnings above.")
    for warning in unmatched_patterns(config, [*tools, *manager.denied()]):
        logger.warning("%s", warning)
    return Catalog(tools)

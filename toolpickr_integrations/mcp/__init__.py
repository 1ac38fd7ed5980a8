"""MCP servers as a catalog, and one small proxy in front of them. Needs the `mcp` extra."""

from ..errors import needs_extra

with needs_extra("mcp"):
    from .config import read_config
    from .installer import install
    from .server import create_server
    from .serving import run_http_server, run_stdio_server
    from .upstream import UpstreamManager

__all__ = [
    "UpstreamManager",
    "create_server",
    "install",
    "read_config",
    "run_http_server",
    "run_stdio_server",
]

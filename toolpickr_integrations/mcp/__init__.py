"""MCP servers as a catalog, and one small proxy in front of them. Needs the `mcp` extra."""

from ..errors import needs_extra

with needs_extra("mcp"):
    from .config.settings import read_config
    from .installer.install import install
    from .proxy.server import create_server
    from .proxy.serving import run_http_server, run_stdio_server
    from .upstream.manager import UpstreamManager

__all__ = [
    "UpstreamManager",
    "create_server",
    "install",
    "read_config",
    "run_http_server",
    "run_stdio_server",
]

"""MCP servers as a catalog, and one small proxy in front of them. Needs the `mcp` extra."""

from ..errors import needs_extra

with needs_extra("mcp"):
    from .config import read_config

__all__ = ["read_config"]

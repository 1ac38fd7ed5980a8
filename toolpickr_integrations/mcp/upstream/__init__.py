"""MCP servers as tools of a catalog."""

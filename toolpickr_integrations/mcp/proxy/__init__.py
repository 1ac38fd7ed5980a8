"""The MCP server that stands for all of them."""

"""Reading the proxy's config, and the servers that it lists."""

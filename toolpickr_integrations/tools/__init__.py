"""What a tool is, the catalog that holds them, and who may use which."""

"""Reading a request: its parts, whether it follows up on an earlier one, and the tools that it names."""

"""JSON Schema: checking it, making it from a function, and writing it for each provider."""

"""The words of requests and tools."""

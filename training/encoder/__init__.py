"""Tuning all-MiniLM-L6-v2 for tools."""

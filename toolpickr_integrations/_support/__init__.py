"""Plumbing that knows nothing about tools."""

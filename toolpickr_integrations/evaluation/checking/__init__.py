"""Checking a catalog without labels."""

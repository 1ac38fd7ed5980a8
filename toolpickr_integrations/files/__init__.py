"""Catalog files, and the plain records that other files are read as too."""

from .catalogs import read_tools, write_tools

__all__ = ["read_tools", "write_tools"]

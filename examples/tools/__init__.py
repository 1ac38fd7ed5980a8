"""210 small working tools over in-memory data, written in four styles."""

from .catalog import example_catalog

__all__ = ["example_catalog"]

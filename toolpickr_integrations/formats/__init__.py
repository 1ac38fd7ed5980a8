"""A tool's definition in each provider's format. Plain data in and out."""

from .layouts import FORMATS, canonical_format, definition, layout

__all__ = ["FORMATS", "canonical_format", "definition", "layout"]

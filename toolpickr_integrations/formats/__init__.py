"""A tool's definition in each provider's format. Plain data in and out."""

from .layouts import FORMATS, canonical_format, definition, layout
from .nulls import drop_null_optionals

__all__ = ["FORMATS", "canonical_format", "definition", "drop_null_optionals", "layout"]

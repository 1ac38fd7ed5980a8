"""A tool's definition in each provider's format. Plain data in and out."""

from .layouts import FORMATS
from .nulls import drop_null_optionals

__all__ = ["FORMATS", "drop_null_optionals"]

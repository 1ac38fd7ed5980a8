"""Turn any supported object into `Tool`s."""

from .dispatch import to_tools

__all__ = ["to_tools"]

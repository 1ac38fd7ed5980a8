"""Turn any supported object into `Tool`s."""

from .dispatch import to_tools as to_tools

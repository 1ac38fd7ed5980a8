"""Give an agent only the tools it needs."""

from .catalog import Catalog
from .tool import Tool

__version__ = "0.1.0"

__all__ = ["Catalog", "Tool", "__version__"]

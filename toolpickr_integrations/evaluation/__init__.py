"""Measuring selection on your own catalog and requests. It needs no chat model and no key."""

from .cases import Case, read_cases
from .report import Report
from .run import evaluate

__all__ = ["Case", "Report", "evaluate", "read_cases"]

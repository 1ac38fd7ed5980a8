"""Measuring selection on your own catalog and requests. It needs no chat model and no key."""

from .cases import Case, read_cases
from .checking.report import CheckReport
from .checking.run import check
from .replaying.report import ReplayReport
from .replaying.run import replay
from .report import Report
from .run import evaluate

__all__ = ["Case", "CheckReport", "ReplayReport", "Report", "check", "evaluate", "read_cases", "replay"]

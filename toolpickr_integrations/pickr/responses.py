"""What `ToolPickr` returns."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class SearchResult:
    """A tool's name and its score for one query. Higher is better."""

    tool_name: str
    score: float


@dataclass
class ToolCallResult:
    """The outcome of one call of the meta-tool.

    Attributes:
        data: `available_tools` for a search, `result` if a handler ran, and `tool_name` with
            `tool_arguments` if the call is yours to run. Empty on failure.
        error: On failure, a short message for the model.
        executed: Whether a handler was started, even one that then raised.
    """

    action: str
    success: bool
    data: dict[str, Any] = field(default_factory=dict)
    tool_name: str | None = None
    error: str | None = None
    executed: bool = False

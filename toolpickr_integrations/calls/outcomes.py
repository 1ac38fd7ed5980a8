"""What a call can give besides its handler's own value."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from .._support.text import sendable, shorten, well_formed
from ..errors import ToolCallError


class ToolFailure(str):
    """The result of a failed call: a short message for the model. Tell it by `isinstance`.

    Attributes:
        exception: What was raised, if it was raised in this process.
    """

    exception: BaseException | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ToolFailure, (str(self),)  # Many exceptions survive neither copying nor pickling.

    def __repr__(self) -> str:
        return f"ToolFailure({str(self)!r})"


def raised(tool_id: str, error: BaseException) -> ToolFailure:
    detail = error_text(error)
    if not isinstance(error, ToolCallError):
        detail = f"Tool '{tool_id}' failed: {type(error).__name__}: {shorten(detail, 300)}"
    failure = ToolFailure(shorten(detail.removesuffix(": "), 1_000))
    failure.exception = error
    return failure


def error_text(error: BaseException) -> str:
    try:
        return well_formed(str(error))
    except Exception:  # A handler's exception may be as broken as the handler.
        return ""


def timed_out(tool_id: str, seconds: float | None) -> ToolFailure:
    return ToolFailure(f"Tool '{tool_id}' timed out after {seconds:g} s. It may still have taken effect.")


@dataclass(frozen=True)
class FoundTools:
    """The result of a native search: definitions in the provider's format, best first."""

    definitions: list[dict[str, Any]]


def result_text(tool_id: str, result: object) -> tuple[str, bool]:
    """Text as it is and anything else as JSON, and whether it tells of a failure."""
    if isinstance(result, BaseException):
        result = raised(tool_id, result)
    if isinstance(result, str):
        return sendable(result), isinstance(result, ToolFailure)
    try:
        written = to_json(result, fallback=_as_data, bytes_mode="base64", inf_nan_mode="strings")
    except Exception as error:
        cause = shorten(str(error), 100)
        return f"Tool '{tool_id}' ran, but its result cannot be written as JSON ({cause}).", True
    return written.decode(), False


def _as_data(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy's values have `tolist`.

"""Checking the numbers that options take. NumPy's numbers will do; text and booleans will not."""

import math
from contextlib import suppress
from functools import cache
from numbers import Real
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from ..errors import ConfigurationError


def check_count(name: str, value: object, least: int = 1) -> int:
    return int(_checked(name, value, f"a whole number, at least {least}", int, ge=least))


def check_weight(name: str, value: object) -> float:
    return _checked(name, value, "a number, at least 0", float, ge=0, allow_inf_nan=False)


def check_threshold(name: str, value: object) -> float | None:
    return None if value is None else _checked(name, value, "a number or None", float, ge=-math.inf)


def check_timeout(timeout: object, name: str = "timeout") -> float | None:
    """Seconds, or None for no limit."""
    if timeout is None or timeout == math.inf:
        return None
    return _checked(name, timeout, "seconds above zero, or None", float, gt=0)


def _checked(name: str, value: object, wanted: str, kind: type, **bounds: Any) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(ValidationError):
            return _adapter(kind, **bounds).validate_python(value)
    raise ConfigurationError(f"{name} must be {wanted}, not {value!r}.")


@cache
def _adapter(kind: Any, **bounds: Any) -> TypeAdapter[float]:
    return TypeAdapter(Annotated[kind, Field(**bounds)])

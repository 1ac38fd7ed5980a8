"""Checking the numbers that options take."""

import math

from ..errors import ConfigurationError


def check_count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise ConfigurationError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    return int(value.__index__())


def check_timeout(timeout: float | None, name: str = "timeout") -> float | None:
    if timeout is not None and not (isinstance(timeout, (int, float)) and timeout > 0):
        raise ConfigurationError(f"{name} must be seconds above zero, or None, not {timeout!r}.")
    return None if timeout == math.inf else timeout

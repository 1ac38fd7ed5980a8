"""Tool definitions given as plain data."""

from collections.abc import Mapping
from typing import Any

from ..tool import Tool


def from_definition(definition: Mapping[str, Any]) -> list[Tool]:
    known = {key: value for key, value in definition.items() if key in Tool.model_fields}
    rest = {key: value for key, value in definition.items() if key not in known}
    return [Tool(**{**known, "metadata": {**rest, **known.get("metadata", {})}})]

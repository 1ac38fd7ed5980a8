"""Reading the arguments that a model sent, as an object or as JSON text."""

import json
from typing import Any, NoReturn

from .._support.text import shorten
from ..errors import invalid_arguments
from ..schema.json_data import copy_json


def read_arguments(value: object, tool_name: str) -> dict[str, Any]:
    """A copy, so that a handler cannot change the history. Nothing at all counts as an empty object.

    Raises:
        ToolCallError: They are not one JSON object.
    """

    def refuse(problem: str) -> NoReturn:
        raise invalid_arguments(tool_name, problem) from None

    try:
        if isinstance(value, (str, bytes)):
            value = json.loads(value.strip() or "{}", parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        refuse(f"they are not valid JSON ({shorten(str(error), 100)}). Send one JSON object.")
    try:
        value = {} if value is None else copy_json(value)
    except ValueError as error:
        refuse(f"the object {error}")
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:  # 1e999 is read as infinity, which no SDK can send back.
        refuse("a number is out of range")
    if not isinstance(value, dict):
        refuse(f"expected an object, not {type(value).__name__}")
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")

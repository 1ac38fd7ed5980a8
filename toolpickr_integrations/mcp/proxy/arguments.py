"""Checking a call's arguments before the proxy acts on them."""

import json
from contextlib import suppress
from typing import Any

from ...errors import invalid_arguments
from ...schema.formats.nulls import drop_null_optionals
from ...schema.validate import argument_problems
from .meta_tools import EXECUTE, SEARCH


def meant(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Undo common slips of models that have only one reading: a lone query, and an object as text."""
    if name == SEARCH and arguments.keys() == {"query"}:
        arguments = {"queries": arguments["query"]}
    if name == SEARCH and isinstance(query := arguments.get("queries"), str):
        return {**arguments, "queries": [query]}
    if name == EXECUTE and isinstance(text := arguments.get("arguments"), str):
        with suppress(ValueError, RecursionError):
            return {**arguments, "arguments": json.loads(text)}
    return arguments


def checked(name: str, schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments to use. Raises ToolCallError."""
    arguments = dict(drop_null_optionals(schema, arguments))
    # A server's schema may hold what only it can apply, such as a pattern in JavaScript's dialect.
    if problems := argument_problems(schema, arguments, checked_again=True):
        raise invalid_arguments(name, "; ".join(problems))
    return arguments

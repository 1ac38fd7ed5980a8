"""Checking a call's arguments before the proxy acts on them."""

import json
from contextlib import suppress
from typing import Any

from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator
from referencing import Registry

from ..errors import ToolCallError
from ..formats import drop_null_optionals
from ..schema import argument_problems
from .meta_tools import EXECUTE, SEARCH


def meant(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Undo two common slips of models that have only one reading: a lone query, and an object as text."""
    if name == SEARCH and isinstance(query := arguments.get("queries"), str):
        return {**arguments, "queries": [query]}
    if name == EXECUTE and isinstance(text := arguments.get("arguments"), str):
        with suppress(ValueError, RecursionError):
            return {**arguments, "arguments": json.loads(text)}
    return arguments


def checked(name: str, schema: dict[str, Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments to use. Raises ToolCallError."""
    arguments = dict(drop_null_optionals(schema, arguments))
    if not _valid_in_every_draft(schema, arguments) and (problems := argument_problems(schema, arguments)):
        raise ToolCallError(f"Invalid arguments for tool '{name}': {'; '.join(problems)}")
    return arguments


def _valid_in_every_draft(schema: dict[str, Any], arguments: dict[str, Any]) -> bool:
    """Finding out a schema's draft takes milliseconds, and is needless where all of them agree."""
    body = {key: value for key, value in schema.items() if key != "$schema"}
    drafts = (Draft202012Validator, Draft7Validator, Draft4Validator)
    try:
        return all(draft(body, registry=Registry()).is_valid(arguments) for draft in drafts)
    except Exception:  # A keyword of another draft, or a `$ref` that leads nowhere.
        return False

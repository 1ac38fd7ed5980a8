"""Checking a model's arguments, for every surface: drop nulls, validate, convert, or raise ToolCallError."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from .._support.text import shorten, summarise
from ..errors import ToolCallError, invalid_arguments
from ..schema.formats.nulls import drop_null_optionals
from ..schema.signatures import Signature, read_signature
from ..schema.validate import argument_problems
from .handlers import ForeignHandler, mismatch

if TYPE_CHECKING:
    from .tool import Tool

# How pydantic's names begin, for the error of a value of another JSON type.
_JSON_TYPE_ERRORS = ("int_", "float_", "bool_", "string_type", "list_type", "dict_type")


def check_arguments(
    name: str, schema: Mapping[str, Any], arguments: object, *, checked_again: bool = False
) -> dict[str, Any]:
    """Check arguments against a schema alone. Returns them without the nulls that mean "not given".

    Args:
        checked_again: The receiver checks them too, so a schema that cannot be applied here passes.
    """
    given = _given(name, schema, arguments)
    if problems := argument_problems(schema, given, checked_again=checked_again):
        raise invalid_arguments(name, "; ".join(problems))
    return given


def bind_arguments(tool: "Tool", arguments: object, name: str | None = None) -> partial[Any]:
    """The tool's handler with the arguments checked, converted by its type hints and filled in.

    Args:
        name: What the model calls the tool, if that is not its id.
    """
    name, handler = name or tool.id, tool.handler
    if handler is None:
        raise ToolCallError(f"Tool '{name}' has no handler, so it cannot be run here.")
    given = _given(name, tool.parameters, arguments)
    if fixed := sorted(_fixed(tool) & given.keys()):
        raise invalid_arguments(name, f"{', '.join(fixed)} cannot be set")
    signature = _signature(tool)
    if isinstance(handler, ForeignHandler) and handler.server_schema == tool.parameters:
        bound = partial(handler, **given)  # Servers take more than their schemas say, such as "3" for 3.
    elif signature is None:
        again = isinstance(handler, ForeignHandler) and handler.checks_arguments
        bound = partial(handler, **check_arguments(name, tool.parameters, given, checked_again=again))
    else:
        positional, keywords = signature.split(_converted(name, tool.parameters, signature, given))
        bound = partial(handler, *positional, **keywords)
    if problem := mismatch(bound):
        raise invalid_arguments(name, shorten(problem))
    return bound


def plain_arguments(tool: "Tool", arguments: object, name: str) -> dict[str, Any]:
    """Checked arguments as JSON data, for a caller who runs the tool. The verdict is `bind_arguments`'s."""
    if tool.handler is None:
        return check_arguments(name, tool.parameters, arguments)
    bound = bind_arguments(tool, arguments, name)
    signature = _signature(tool)
    positional = dict(zip(signature.positional_only, bound.args, strict=False)) if signature else {}
    return dict(_retyped(_given(name, tool.parameters, arguments), positional | bound.keywords))


def _given(name: str, schema: Mapping[str, Any], arguments: object) -> dict[str, Any]:
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise invalid_arguments(name, f"expected an object, not {type(arguments).__name__}")
    return drop_null_optionals(schema, arguments)  # In strict mode, a model sends null for "not given".


def _converted(
    name: str, schema: dict[str, Any], signature: Signature, given: dict[str, Any]
) -> dict[str, Any]:
    """The values that the type hints make. A schema that was edited or written by hand must hold too."""
    is_own = schema == signature.schema
    try:
        values = signature.convert(given) if is_own else signature.convert_given(given)
    except ValidationError as error:
        if is_own:
            raise invalid_arguments(name, summarise(error)) from None
        check_arguments(name, schema, given)  # Its complaint comes first, as the model has seen it.
        # Among JSON's own types the schema has the last word, since hints are often narrower than meant.
        unfit = {key: given[key] for problem in error.errors() if (key := str(problem["loc"][0])) in given}
        if not all(problem["type"].startswith(_JSON_TYPE_ERRORS) for problem in error.errors()) or any(
            isinstance(value, dict) for value in unfit.values()
        ):
            raise invalid_arguments(name, summarise(error)) from None
        return signature.convert_given({key: given[key] for key in given.keys() - unfit.keys()}) | unfit
    if not is_own and argument_problems(schema, given):
        check_arguments(name, schema, _retyped(given, values))
    return values


def _retyped(sent: Any, converted: Any) -> Any:
    """What was sent, with the numbers and booleans that the type hints read in it, such as 7 for "7"."""
    if isinstance(sent, dict | list) and not isinstance(converted, dict | list):
        with suppress(Exception):  # A model's own serialiser may raise anything.
            converted = to_jsonable_python(converted)
    if isinstance(sent, dict) and isinstance(converted, dict):
        return {key: _retyped(value, converted.get(key)) for key, value in sent.items()}
    if isinstance(sent, list) and isinstance(converted, list) and len(sent) == len(converted):
        return list(map(_retyped, sent, converted))
    is_retyped = isinstance(sent, str) or isinstance(sent, bool) != isinstance(converted, bool)
    return converted if is_retyped and type(converted) in (bool, int, float) else sent


def _fixed(tool: "Tool") -> set[str]:
    """The keywords that a partial sets and the schema hides, such as a user id. A model may not set them."""
    keywords = tool.handler.keywords if isinstance(tool.handler, partial) else {}
    return set(keywords) - set(tool.parameters.get("properties") or ())


def _signature(tool: "Tool") -> Signature | None:
    """The handler's signature, unless it is a framework's tool or JSON cannot describe its parameters."""
    if tool.handler is None or isinstance(tool.handler, ForeignHandler):
        return None
    try:
        return read_signature(tool.handler)
    except Exception:
        return None

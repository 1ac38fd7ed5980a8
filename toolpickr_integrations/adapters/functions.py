"""Plain functions, sync or async, as tools."""

from collections.abc import Callable
from typing import Any

from ..errors import InvalidToolError, shorten
from ..signatures import read_signature, unwrap
from ..tool import Tool


def from_function(function: Callable[..., Any], *, name: str | None = None) -> Tool:
    """The schema comes from the type hints, and the descriptions from the docstring."""
    target = unwrap(function)
    name = name or getattr(function, "__name__", None) or getattr(target, "__name__", type(target).__name__)
    fix = "or pass Tool(name=..., parameters=..., handler=...)"
    if name == "<lambda>":
        raise InvalidToolError(f"A lambda has no name to be called by. Write it with def, {fix}.")
    try:
        signature = read_signature(function)
    except Exception as error:
        cause = shorten(str(error).partition(". Set `")[0].partition("\n")[0])
        raise InvalidToolError(
            f"The parameters of function '{name}' cannot be described in JSON Schema: {cause}. "
            f"Use JSON types or pydantic models defined at module level, {fix}."
        ) from error
    return Tool(name=name, description=signature.description, parameters=signature.schema, handler=function)

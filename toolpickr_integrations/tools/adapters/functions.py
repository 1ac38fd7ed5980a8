"""Plain functions, sync or async, as tools."""

from collections.abc import Callable
from typing import Any

from ...errors import InvalidToolError
from ...schema.signatures import unwrap
from ..tool import Tool, describing_signature


def from_function(function: Callable[..., Any], *, name: str | None = None) -> Tool:
    """The schema comes from the type hints, and the descriptions from the docstring."""
    target = unwrap(function)
    name = name or getattr(function, "__name__", None) or getattr(target, "__name__", type(target).__name__)
    if name == "<lambda>":
        raise InvalidToolError(
            "A lambda has no name to be called by. Write it with def, or pass Tool(name=..., handler=...)."
        )
    signature = describing_signature(function, repr(name))
    return Tool(name=name, description=signature.description, parameters=signature.schema, handler=function)

"""A function's type hints and docstring, read as a schema that also validates and coerces."""

import functools
import inspect
import sys
import typing
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

LANGCHAIN = frozenset({"langchain", "langchain_core", "langgraph"})
LLAMAINDEX = frozenset({"llama_index", "workflows"})
_INJECTED = {
    **dict.fromkeys(
        ["ToolRuntime", "RunnableConfig", "InjectedToolArg", "_DirectlyInjectedToolArg"], LANGCHAIN
    ),
    "Context": LLAMAINDEX,
}


@dataclass(frozen=True)
class Signature:
    description: str
    schema: dict[str, Any]
    model: type[BaseModel]
    positional_only: tuple[str, ...]
    fixed: frozenset[str]

    def bind(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Coerced positional and keyword arguments. Raises ValueError, often pydantic's."""
        if fixed := sorted(self.fixed & arguments.keys()):
            raise ValueError(f"{', '.join(fixed)} cannot be set")
        parsed = self.model.model_validate(dict(arguments))
        values = {str(f.title): getattr(parsed, key) for key, f in self.model.model_fields.items()}
        positional = [values.pop(name) for name in self.positional_only]
        return positional, {**(parsed.model_extra or {}), **values}


def unwrap(function: Callable[..., Any]) -> Any:
    """What `function` runs in the end, under any `functools.partial`."""
    while isinstance(function, functools.partial):
        function = function.func
    return function


def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    """The resolved hints of the parameters. The return hint is left out, so it need not resolve."""
    target = inspect.unwrap(unwrap(function))
    module = sys.modules.get(getattr(target, "__module__", ""))
    scope = getattr(target, "__globals__", None) or (vars(module) if module else {})

    def stand_in() -> None: ...

    parameters = inspect.signature(function).parameters.values()
    stand_in.__annotations__ = {p.name: p.annotation for p in parameters if p.annotation is not p.empty}
    return typing.get_type_hints(stand_in, scope, include_extras=True)


def injecting_framework(function: Callable[..., Any]) -> frozenset[str] | None:
    """The framework that must supply one of a plain function's arguments, if any."""
    pending: list[Any] = []
    with suppress(Exception):  # `read_signature` reports hints that do not resolve.
        pending = list(type_hints(function).values())
    while pending:
        hint = pending.pop()
        pending.extend(typing.get_args(hint))
        origin = getattr(hint, "__origin__", hint)
        for cls in (origin if isinstance(origin, type) else type(origin)).__mro__:
            if cls.__module__.partition(".")[0] in _INJECTED.get(cls.__name__, ()):
                return _INJECTED[cls.__name__]
    return None


def read_signature(function: Callable[..., Any]) -> Signature:
    """Raises whatever inspect or pydantic raise for a function that JSON cannot describe."""
    return _read_cached(function) if isinstance(function, Hashable) else _read(function)


def _read(function: Callable[..., Any]) -> Signature:
    import docstring_parser  # A catalog from a file never needs it.

    doc = docstring_parser.parse(inspect.getdoc(unwrap(function)) or "")
    notes = {param.arg_name: param.description for param in doc.params}
    hints = type_hints(function)
    # What a partial fixes, such as a key or a user id, is not the model's to see or to change.
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in fixed]
    fields: dict[str, Any] = {}
    for position, parameter in enumerate(parameters):
        name = parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            raise TypeError(f"*{name} has no names for a model to fill in; take a list instead")
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        hint = hints.get(name, Any)
        default = ... if parameter.default is parameter.empty else parameter.default
        if isinstance(default, FieldInfo):
            hint, default = Annotated[hint, default], ...
        note = next((m for m in getattr(hint, "__metadata__", ()) if isinstance(m, str)), notes.get(name))
        described: dict[str, Any] = {"description": note} if note else {}
        # Fields go by position, since pydantic reserves names such as `_id`, `json` and `model_config`.
        field: Any = Annotated[hint, Field(alias=name, title=name, **described)]
        fields[f"field_{position}"] = field if default is ... else (field, default)
    open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters)
    config = ConfigDict(extra="allow" if open_ended else "forbid")
    model = create_model("Arguments", __config__=config, **fields)
    schema = model.model_json_schema(schema_generator=_Untitled)
    del schema["title"]
    for parameter_schema in schema["properties"].values():
        parameter_schema.pop("title", None)
    if not open_ended:
        del schema["additionalProperties"]
    positional_only = tuple(p.name for p in parameters if p.kind is p.POSITIONAL_ONLY)
    return Signature((doc.description or "").strip(), schema, model, positional_only, frozenset(fixed))


_read_cached = functools.lru_cache(maxsize=1024)(_read)


class _Untitled(GenerateJsonSchema):
    """Titles made from field names cost tokens and say nothing new."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

"""A function's type hints and docstring, read as a schema that also validates and coerces."""

import functools
import inspect
import sys
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from .._support.forking import cached_property

LANGCHAIN = frozenset({"langchain", "langchain_core", "langgraph"})
LLAMAINDEX = frozenset({"llama_index", "workflows"})
_INJECTED = {
    **dict.fromkeys(
        ["ToolRuntime", "RunnableConfig", "InjectedToolArg", "_DirectlyInjectedToolArg"], LANGCHAIN
    ),
    "Context": LLAMAINDEX,
}
# The run contexts of frameworks that we have no surface for, by package. Nothing here can supply one.
_FOREIGN_CONTEXTS = {
    "pydantic_ai": {"RunContext"},
    "agents": {"RunContextWrapper", "ToolContext"},
    "mcp": {"Context", "RequestContext", "ServerRequestContext"},
    "fastmcp": {"Context"},
    "google": {"ToolContext", "CallbackContext", "ReadonlyContext", "InvocationContext"},
    "strands": {"ToolContext"},
    "livekit": {"RunContext"},
    "agno": {"RunContext"},
}


@dataclass(frozen=True)
class Signature:
    """A function's parameters.

    Attributes:
        model: Validates the arguments. Each field has its parameter's name as its alias and title.
        field_defaults: The parameters whose default is a pydantic `Field`, which Python cannot fill in.
    """

    description: str
    schema: dict[str, Any]
    model: type[BaseModel]
    positional_only: tuple[str, ...]
    field_defaults: frozenset[str]

    def convert(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """A value for every parameter, converted by its type hint. Raises pydantic's ValidationError."""
        parsed = self.model.model_validate(dict(arguments))
        values = {str(f.title): getattr(parsed, key) for key, f in self.model.model_fields.items()}
        return {**(parsed.model_extra or {}), **values}

    def convert_given(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Like `convert`, but any argument may be missing or unknown, as another schema decides that."""
        parsed = self._optional_model.model_validate(dict(arguments))
        values = {str(f.title): getattr(parsed, key) for key, f in self.model.model_fields.items()}
        wanted = arguments.keys() | self.field_defaults
        return {**arguments, **{name: value for name, value in values.items() if name in wanted}}

    def split(self, values: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The values as positional and keyword arguments."""
        keywords = dict(values)
        positional = [keywords.pop(name) for name in takewhile(values.__contains__, self.positional_only)]
        return positional, keywords

    @cached_property
    def _optional_model(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            key: (f.rebuild_annotation(), Field(None, alias=f.alias))
            for key, f in self.model.model_fields.items()
            if f.title not in self.field_defaults
        }
        return create_model("Arguments", __base__=self.model, __cls_kwargs__={"extra": "ignore"}, **fields)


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
    for _, package, name in _hinted_classes(function):
        if package in _INJECTED.get(name, ()):
            return _INJECTED[name]
    return None


def foreign_context(function: Callable[..., Any]) -> str | None:
    """The parameter that takes the run context of some other framework, unless a partial fixes it."""
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    for parameter, package, name in _hinted_classes(function):
        by_name = (parameter, name) == ("tool_context", "_empty")  # Google's ADK needs no hint.
        if parameter not in fixed and (by_name or name in _FOREIGN_CONTEXTS.get(package, ())):
            return parameter
    return None


def _hinted_classes(function: Callable[..., Any]) -> Iterator[tuple[str, str, str]]:
    """Each parameter, with the package and the name of every class in its hint and of their bases."""
    pending: list[tuple[str, Any]] = []
    with suppress(Exception):  # `read_signature` reports hints that do not resolve.
        hints = type_hints(function)
        pending = [(n, hints.get(n, p.empty)) for n, p in inspect.signature(function).parameters.items()]
    while pending:
        parameter, hint = pending.pop()
        pending.extend((parameter, inner) for inner in typing.get_args(hint))
        origin = getattr(hint, "__origin__", hint)
        for cls in (origin if isinstance(origin, type) else type(origin)).__mro__:
            yield parameter, cls.__module__.partition(".")[0], cls.__name__


def read_signature(function: Callable[..., Any]) -> Signature:
    """The function's signature. If JSON cannot describe it, what inspect or pydantic raise passes."""
    try:
        hash(function)
    except TypeError:  # Such as a frozen dataclass that holds a dict.
        return _read(function)
    return _read_cached(function)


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
    field_defaults = frozenset(p.name for p in parameters if isinstance(p.default, FieldInfo))
    return Signature((doc.description or "").strip(), schema, model, positional_only, field_defaults)


_read_cached = functools.lru_cache(maxsize=1024)(_read)


class _Untitled(GenerateJsonSchema):
    """Leaves out the titles that pydantic makes from field names, which cost tokens and say nothing new."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

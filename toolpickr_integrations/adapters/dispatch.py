"""Decide which adapter an object goes to, without importing a framework that is not in use."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, get_args

from pydantic import BaseModel

from ..errors import InvalidToolError
from ..signatures import type_hints
from ..tool import Tool
from .definitions import from_definition
from .functions import from_function

_LANGCHAIN = frozenset({"langchain", "langchain_core", "langgraph"})
_LLAMAINDEX = frozenset({"llama_index", "workflows"})
_INJECTED = {
    **dict.fromkeys(
        ["ToolRuntime", "RunnableConfig", "InjectedToolArg", "_DirectlyInjectedToolArg"], _LANGCHAIN
    ),
    "Context": _LLAMAINDEX,
}


def to_tools(source: object) -> list[Tool]:
    """The tools that `source` stands for: usually one, several for a ToolSpec or a Gemini tool."""
    if isinstance(source, Tool):
        return [source]
    if isinstance(source, Mapping):
        return from_definition(source)
    if (framework := framework_of(source)) is _LANGCHAIN:
        from .langchain import from_langchain

        return from_langchain(source)
    if framework is _LLAMAINDEX:
        from .llamaindex import from_llamaindex

        return from_llamaindex(source)
    if callable(source) and not isinstance(source, type):
        return [from_function(source)]
    if isinstance(source, BaseModel):  # The definition objects of the MCP and provider SDKs.
        return from_definition(source.model_dump(mode="json", by_alias=True, exclude_none=True))
    what = f"The class {source.__name__}" if isinstance(source, type) else f"A {type(source).__name__}"
    raise InvalidToolError(
        f"{what} is not a tool. Pass a function, a LangChain or LlamaIndex tool, a Tool, "
        "or an OpenAI, Anthropic, Gemini or MCP definition."
    )


def framework_of(source: object) -> frozenset[str] | None:
    """The packages of the framework that `source` belongs to, or that must supply one of its arguments."""
    packages = {cls.__module__.partition(".")[0] for cls in type(source).__mro__}
    injected_by = _injecting_framework(source) if callable(source) else None
    return next((own for own in (_LANGCHAIN, _LLAMAINDEX) if packages & own or injected_by is own), None)


def _injecting_framework(function: Callable[..., Any]) -> frozenset[str] | None:
    """The framework that must supply one of a plain function's arguments, if any."""
    pending: list[Any] = []
    with suppress(Exception):  # The function adapter reports hints that do not resolve.
        pending = list(type_hints(function).values())
    while pending:
        hint = pending.pop()
        pending.extend(get_args(hint))
        origin = getattr(hint, "__origin__", hint)
        for cls in (origin if isinstance(origin, type) else type(origin)).__mro__:
            if cls.__module__.partition(".")[0] in _INJECTED.get(cls.__name__, ()):
                return _INJECTED[cls.__name__]
    return None

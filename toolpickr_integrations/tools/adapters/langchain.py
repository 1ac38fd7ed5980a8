"""LangChain tools as `Tool`s."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, get_type_hints
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from ..._support.loop import wait_for
from ..._support.text import shorten, summarise
from ...errors import InvalidToolError, ToolCallError, invalid_arguments, needs_extra
from ..handlers import ForeignHandler
from ..tool import Tool

with needs_extra("langchain"):
    from langchain_core.messages import ToolCall, ToolMessage
    from langchain_core.tools import BaseTool, BaseToolkit, InjectedToolCallId, StructuredTool
    from langchain_core.tools import Tool as SingleStringTool
    from langchain_core.tools.base import get_all_basemodel_annotations
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langchain_core.utils.pydantic import get_fields

    from ._langchain_compat import is_injected


def from_langchain(source: object) -> list[Tool]:
    """The tools of a BaseTool, a toolkit, or a function with arguments that LangChain injects."""
    if isinstance(source, BaseToolkit):
        return [tool for member in source.get_tools() for tool in from_langchain(member)]
    if not isinstance(source, BaseTool) and not inspect.isroutine(source):
        raise InvalidToolError(
            f"A {type(source).__name__} is not a LangChain tool. Pass a BaseTool, a toolkit or a function "
            "written with def. A Runnable has .as_tool(), and a retriever has create_retriever_tool()."
        )
    try:
        original = source if isinstance(source, BaseTool) else _from_function(source)
        parameters = _parameters(original)
    except Exception as error:
        name = source.name if isinstance(source, BaseTool) else source.__name__
        raise InvalidToolError(
            f"The parameters of tool '{name}' cannot be described in JSON Schema: "
            f"{shorten(str(error).partition(chr(10))[0])}. Use JSON types or pydantic models, "
            "and mark what the model must not supply with InjectedToolArg."
        ) from error
    tool = Tool(
        name=original.name,
        description=original.description,
        parameters=parameters,
        tags=tuple(original.tags or ()),
        metadata=dict(original.metadata or {}),
    )
    return [tool.model_copy(update={"handler": LangChainHandler(original, tool.parameters)})]


def _from_function(function: Callable[..., Any]) -> BaseTool:
    is_async = inspect.iscoroutinefunction(function)
    build = functools.partial(
        StructuredTool.from_function,
        func=None if is_async else function,
        coroutine=function if is_async else None,
        description=None if function.__doc__ else "",
    )
    try:
        return build(parse_docstring=True)
    except ValueError:  # The docstring names an argument that the function does not have.
        return build()


def _parameters(tool: BaseTool) -> dict[str, Any]:
    if isinstance(tool.args_schema, dict):
        return tool.args_schema
    if isinstance(tool, SingleStringTool) and not tool.args_schema:
        plain = tool.model_copy(update={"metadata": None})  # Metadata can make it an OpenAI custom tool.
        return dict(convert_to_openai_tool(plain)["function"]["parameters"])
    model: Any = tool.tool_call_schema
    schema = model.model_json_schema() if issubclass(model, BaseModel) else model.schema()
    # At the root, these two only repeat the tool's name and description.
    return {key: value for key, value in schema.items() if key not in {"title", "description"}}


class Injected(NamedTuple):
    hint: Any
    required: bool


def injected_arguments(tool: BaseTool) -> dict[str, Injected]:
    """The arguments that the framework supplies and the model never sees."""
    arguments = {}
    # A schema that was written by hand leaves them out, so the function is read too.
    if function := getattr(tool, "func", None) or getattr(tool, "coroutine", None):
        with suppress(NameError, TypeError, ValueError):  # A built-in, or hints that do not resolve.
            hints = get_type_hints(function, include_extras=True)
            for name, parameter in inspect.signature(function).parameters.items():
                arguments[name] = Injected(hints.get(name), parameter.default is parameter.empty)
    if not isinstance(tool.args_schema, dict):
        schema = tool.get_input_schema()
        for name, hint in get_all_basemodel_annotations(schema).items():
            field: Any = get_fields(schema)[name]
            required = field.is_required() if issubclass(schema, BaseModel) else field.required
            arguments[name] = Injected(hint, required)
    return {name: argument for name, argument in arguments.items() if is_injected(argument.hint)}


def with_sync(tool: BaseTool) -> BaseTool:
    """The tool or, if it is async-only, a copy that sync code can call too."""
    coroutine = getattr(tool, "coroutine", None)
    if coroutine is None or getattr(tool, "func", None) is not None:
        return tool

    @functools.wraps(coroutine)
    def func(*positional: Any, **keywords: Any) -> Any:
        return wait_for(coroutine(*positional, **keywords))

    return tool.model_copy(update={"func": func})


class LangChainHandler(ForeignHandler):
    """Runs a LangChain tool outside a LangGraph run."""

    original: BaseTool

    def __init__(self, original: BaseTool, parameters: dict[str, Any]) -> None:
        super().__init__(original)
        self.parameters = parameters
        # Kept because each new copy builds its schema again, which takes milliseconds.
        self._copies: dict[str, BaseTool] = {}

    def shown_as(self, name: str, description: str) -> BaseTool:
        """The original, or a copy if one of these differs or the tool asks for deferred loading."""
        original, extras = self.original, self.original.extras or {}
        if (name, description) == (original.name, original.description) and "defer_loading" not in extras:
            return original
        if (copy := self._copies.get(name)) is None or copy.description != description:
            # A provider hides or rejects a deferred tool unless its own search tool is bound too.
            extras = {key: value for key, value in extras.items() if key != "defer_loading"}
            changes = {"name": name, "description": description, "extras": extras or None}
            copy = self._copies[name] = original.model_copy(update=changes)
        return copy

    def __call__(self, /, **arguments: Any) -> Any:
        with self._call(arguments) as call:
            return _content(with_sync(self.original).invoke(call))

    async def acall(self, /, **arguments: Any) -> Any:
        with self._call(arguments) as call:
            return _content(await self.original.ainvoke(call))

    @contextmanager
    def _call(self, arguments: dict[str, Any]) -> Iterator[ToolCall]:
        name, schema = self.original.name, self.original.get_input_schema()
        call_id = None  # Without an id, LangChain returns the tool's value instead of its text.
        for argument, (hint, required) in injected_arguments(self.original).items():
            if is_injected(hint, InjectedToolCallId):
                call_id = uuid4().hex
            elif required or argument in arguments:
                raise ToolCallError(
                    f"Tool '{name}' takes '{argument}' from LangGraph, so only a LangGraph agent can run it."
                )
        try:
            yield ToolCall(name=name, args=arguments, id=call_id, type="tool_call")
        except ValidationError as error:
            if error.title != schema.__name__:  # Raised by the tool's own code.
                raise
            raise invalid_arguments(name, summarise(error)) from None


def _content(result: object) -> object:
    return result.content if isinstance(result, ToolMessage) else result

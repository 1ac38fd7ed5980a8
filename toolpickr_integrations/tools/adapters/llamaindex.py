"""LlamaIndex tools as `Tool`s, and the wrapper in which LlamaIndex runs a `Tool`."""

import asyncio
import copy
import inspect
import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ConfigDict

from ..._support.loop import in_thread
from ..._support.text import shorten
from ...errors import InvalidToolError, ToolCallError, invalid_arguments, needs_extra
from ...schema.formats.portable import portable
from ...schema.signatures import type_hints
from .. import handlers
from ..arguments import bind_arguments
from ..media import PDF, Media, Takes, media_in, parts, portable_images
from ..tool import Tool
from .functions import from_function

with needs_extra("llamaindex"):
    from llama_index.core.base.llms.types import AudioBlock, DocumentBlock, ImageBlock, TextBlock, VideoBlock
    from llama_index.core.tools import (
        AsyncBaseTool,
        BaseTool,
        FunctionTool,
        ToolMetadata,
        ToolOutput,
    )
    from llama_index.core.tools.tool_spec.base import BaseToolSpec
    from llama_index.core.tools.types import DefaultToolFnSchema
    from llama_index.core.workflow import Context

    from ._llamaindex_compat import field_defaults, output_blocks

_CHECKED_DESCRIPTION = 1_024  # Past this, ToolMetadata.to_openai_tool raises unless told not to check.


def from_llamaindex(source: object) -> list[Tool]:
    """The tools of a LlamaIndex tool, a ToolSpec, or a function that takes a workflow `Context`."""
    if isinstance(source, BaseToolSpec):
        return [_from_tool(tool) for tool in _spec_tools(source)]
    if isinstance(source, BaseTool):
        return [_from_tool(source)]
    if callable(source) and not isinstance(source, type) and (names := _context_parameters(source)):
        hidden = partial(source, **dict.fromkeys(names))
        tool = from_function(hidden, name=getattr(source, "__name__", None))
        return [_run_by(WrappedTool(tool, names), tool)]
    what = f"The class {source.__name__}" if isinstance(source, type) else f"A {type(source).__name__}"
    raise InvalidToolError(
        f"{what} is not a LlamaIndex tool. Pass an instance of a tool or a ToolSpec. Wrap a query engine "
        "with QueryEngineTool.from_defaults(...), and a retriever with RetrieverTool.from_defaults(...)."
    )


def _spec_tools(spec: BaseToolSpec) -> list[FunctionTool]:
    """A ToolSpec's tools. `McpToolSpec` lists them on a loop of its own, so it needs a thread without one."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # The SDK's own client answers on the loop that opened it, which would be waiting for that thread.
        if type(getattr(spec, "client", None)).__module__.partition(".")[0] == "mcp":
            raise InvalidToolError(
                f"This {type(spec).__name__} has an open MCP session, which only its event loop can ask. "
                "Pass its tools instead: await spec.to_tool_list_async()."
            )
        return in_thread(spec.to_tool_list, blocking=True).result()
    return spec.to_tool_list()


def _context_parameters(function: Callable[..., Any]) -> list[str]:
    def is_context(hint: object) -> bool:
        return Context in (hint, get_origin(hint)) or any(map(is_context, get_args(hint)))

    try:
        return [name for name, hint in type_hints(function).items() if is_context(hint)]
    except (NameError, TypeError, ValueError):
        return []


def _from_tool(original: BaseTool) -> Tool:
    name = original.metadata.name
    if not name:
        raise InvalidToolError(
            f"This {type(original).__name__} has no name ({shorten(original.metadata.description, 60)!r}). "
            "Set one with ToolMetadata(name=...)."
        )
    try:
        parameters = _parameters(original)
    except Exception as error:
        cause = shorten(str(error).partition("\n")[0])
        raise InvalidToolError(
            f"The parameters of LlamaIndex tool '{name}' cannot be described in JSON Schema: {cause} "
            "Give it an fn_schema, or add the plain function, whose string annotations are resolved."
        ) from error
    # A default description opens with the Python signature, which repeats the schema.
    description = re.sub(
        rf"\A{re.escape(name)}\(.*\)( -> .*)?(\n|\Z)", "", original.metadata.description or ""
    )
    return _run_by(
        original, Tool(name=name, description=inspect.cleandoc(description), parameters=parameters)
    )


def _run_by(original: BaseTool, definition: Tool) -> Tool:
    return definition.model_copy(update={"handler": LlamaIndexHandler(original, definition)})


def _parameters(original: BaseTool) -> dict[str, Any]:
    metadata = original.metadata
    declared: Any = metadata.fn_schema
    if isinstance(declared, dict):
        schema = dict(declared)
    else:
        # get_parameters_dict drops root keywords such as $ref and additionalProperties.
        whole = {} if declared is None else declared.model_json_schema()
        schema = {
            key: value for key, value in whole.items() if key != "title"
        } | metadata.get_parameters_dict()
        if declared is DefaultToolFnSchema:
            schema.pop("description", None)  # That class's docstring says nothing about the tool.
    if fixed := _fixed(original):
        schema["properties"] = {k: v for k, v in schema.get("properties", {}).items() if k not in fixed}
        if "required" in schema:
            schema["required"] = [name for name in schema["required"] if name not in fixed]
    return schema


def _fixed(original: BaseTool) -> set[str]:
    return set(original.partial_params) if isinstance(original, FunctionTool) else set()


class LlamaIndexHandler(handlers.ForeignHandler):
    """Runs a LlamaIndex tool outside a LlamaIndex agent."""

    def __init__(self, original: BaseTool, definition: Tool) -> None:
        super().__init__(original)
        self.definition = definition

    @property
    def fixed(self) -> set[str]:
        """The arguments that `partial_params` sets. LlamaIndex itself lets a model override them."""
        return _fixed(self.original)

    def check_fixed(self, name: str, arguments: dict[str, Any]) -> None:
        if overridden := sorted(arguments.keys() & self.fixed):
            raise invalid_arguments(name, f"leave out {', '.join(overridden)}.")

    def shows(self, tool: Tool) -> bool:
        """Whether the original still says what `tool` does, which may have been renamed or edited."""
        own = self.definition
        return (own.name, own.description, own.parameters) == (tool.id, tool.description, tool.parameters)

    def __call__(self, /, **arguments: Any) -> Any:
        return self._result(self._bind(self.original, arguments)())

    async def acall(self, /, **arguments: Any) -> Any:
        if isinstance(self.original, AsyncBaseTool):
            return self._result(await self._bind(self.original.acall, arguments)())
        return await asyncio.to_thread(partial(self, **arguments))

    def _bind(self, method: Callable[..., Any], arguments: dict[str, Any]) -> partial[Any]:
        tool = self.original
        name = tool.metadata.get_name()
        if getattr(tool, "requires_context", False):
            raise ToolCallError(
                f"Tool '{name}' needs a LlamaIndex workflow Context, so only a LlamaIndex agent can run it."
            )
        self.check_fixed(name, arguments)
        if arguments.keys() == {"input"} and tool.metadata.fn_schema in (None, DefaultToolFnSchema):
            # The default schema says `input` whatever the one parameter is really called.
            target = tool.real_fn if isinstance(tool, FunctionTool) else method
            if "input" not in inspect.signature(target).parameters:
                return partial(method, arguments["input"])
        # LlamaIndex's schemas allow more arguments than the function takes. A subclass may change them.
        if type(tool) is FunctionTool:
            supplied = {**field_defaults(tool), **tool.partial_params, **arguments}
            if problem := handlers.mismatch(partial(tool.real_fn, **supplied)):
                raise invalid_arguments(name, shorten(problem))
        return partial(method, **arguments)

    def _result(self, output: ToolOutput) -> Any:
        if output.is_error:
            raise ToolCallError(output.content or f"Tool '{self.original.metadata.name}' failed.")
        if not all(isinstance(block, TextBlock) for block in output.blocks):
            return output.blocks
        # A callback may have rewritten the text, for instance to redact it. Then the raw value stays in.
        untouched = output.raw_output == [] if not output.blocks else output.content == str(output.raw_output)
        return output.raw_output if untouched and isinstance(self.original, FunctionTool) else output.content


class WholeMetadata(ToolMetadata):
    """Describes a `Tool` with its whole schema, of which the base class keeps five keywords."""

    def __init__(self, tool: Tool) -> None:
        schema = portable(tool.parameters)

        class Arguments(BaseModel):
            model_config = ConfigDict(extra="allow", defer_build=True)

            @classmethod
            def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:
                return copy.deepcopy(schema)  # LLM classes edit what they get.

        original = tool.handler.original if isinstance(tool.handler, handlers.ForeignHandler) else None
        flags = original.metadata if isinstance(original, BaseTool) else original
        super().__init__(tool.description, tool.id, Arguments, getattr(flags, "return_direct", False) is True)

    def get_parameters_dict(self) -> dict[str, Any]:
        return self.fn_schema.model_json_schema() if self.fn_schema else {}

    def to_openai_tool(self, skip_length_check: bool = False) -> dict[str, Any]:
        definition = super().to_openai_tool(skip_length_check=True)
        if not skip_length_check:
            definition["function"]["description"] = shorten(self.description, _CHECKED_DESCRIPTION)
        return definition


class WrappedTool(FunctionTool):
    """Runs a `Tool`. It is a FunctionTool because agents pass their `Context` to no other kind.

    Args:
        takes: Which of a result's media become blocks. The default suits an LLM that is not known.
    """

    def __init__(
        self, tool: Tool, context_parameters: Sequence[str] = (), takes: Takes = portable_images
    ) -> None:
        def run(**arguments: Any) -> Any:
            return tool.run(arguments)

        async def arun(**arguments: Any) -> Any:
            return await tool.arun(arguments)

        # CodeActAgent describes a tool from its function.
        run.__name__ = tool.id
        run.__doc__ = f"{tool.description}\n\nArguments: {json.dumps(tool.parameters, ensure_ascii=False)}"
        super().__init__(fn=run, async_fn=arun, metadata=WholeMetadata(tool))
        self._tool, self._takes = tool, takes
        self._context_parameters = context_parameters
        self.requires_context = bool(context_parameters)
        self.ctx_param_name = next(iter(context_parameters), None)

    # `self` is positional-only throughout, so that a tool may have a parameter of that name.
    def __call__(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        return self.call(*args, **kwargs)

    def call(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        arguments, injected = self._split(args, kwargs)
        try:
            result = handlers.call(partial(bind_arguments(self._tool, arguments), **injected))
        except ToolCallError as error:
            return self._failure(arguments, error)
        return self._success(arguments, result)

    async def acall(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        arguments, injected = self._split(args, kwargs)
        try:
            result = await handlers.acall(partial(bind_arguments(self._tool, arguments), **injected))
        except ToolCallError as error:
            return self._failure(arguments, error)
        return self._success(arguments, result)

    def _split(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model's arguments by name, and the agent's."""
        names = list(self._tool.parameters.get("properties") or ())
        if len(args) > len(names):
            raise TypeError(f"Tool '{self.metadata.name}' takes {len(names)} arguments, not {len(args)}.")
        arguments = dict(zip(names, args, strict=False)) | kwargs
        if self.ctx_param_name is None:
            return arguments, {}
        if self.ctx_param_name not in arguments:
            raise ValueError(f"Tool '{self.metadata.name}' needs a Context as '{self.ctx_param_name}'.")
        return arguments, dict.fromkeys(self._context_parameters, arguments.pop(self.ctx_param_name))

    def _success(self, arguments: dict[str, Any], result: Any) -> ToolOutput:
        found = parts(result, media, self._takes) if (media := media_in(result)) else []
        shown = [block for part in found for block in _blocks(part)]
        # LlamaIndex takes an empty list for no content at all, which providers reject.
        blocks = shown or output_blocks(self, result) or [TextBlock(text="[]")]
        return ToolOutput(self.metadata.get_name(), blocks=blocks, raw_input=arguments, raw_output=result)

    def _failure(self, arguments: dict[str, Any], error: ToolCallError) -> ToolOutput:
        text = str(error)
        return ToolOutput(
            self.metadata.get_name(),
            text,
            raw_input=arguments,
            raw_output=text,
            is_error=True,
            exception=error,
        )


def _blocks(part: str | Media) -> list[Any]:
    if isinstance(part, str):
        return [TextBlock(text=part)]
    data, mime_type = part.data.encode(), part.mime_type
    # Some LLM classes send only a result's text, which must then still tell that there was more.
    caption = TextBlock(text=f"[{mime_type} content]")
    if part.kind == "image":
        return [caption, ImageBlock(image=data, image_mimetype=mime_type)]
    if part.kind == "audio":
        return [caption, AudioBlock(audio=data, format=mime_type.partition("/")[2])]
    if part.kind == "video":
        return [caption, VideoBlock(video=data, video_mimetype=mime_type)]
    title = "result.pdf" if mime_type == PDF else None
    return [caption, DocumentBlock(data=data, document_mimetype=mime_type, title=title)]

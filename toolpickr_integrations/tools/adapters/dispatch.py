"""Decide which adapter an object goes to, without importing a framework that is not in use."""

from collections.abc import Mapping

from pydantic import BaseModel

from ...errors import InvalidToolError
from ...schema.signatures import LANGCHAIN, LLAMAINDEX, injecting_framework
from ..tool import Tool
from .definitions import from_definition
from .functions import from_function

# Other frameworks' tools, with what to pass instead. Unwrapping one here would drop its approval rules.
_OTHERS = {
    ("pydantic_ai", "Tool"): ("Pydantic AI", "tool.function"),
    ("pydantic_ai", "AbstractToolset"): ("Pydantic AI", "the function of each of its tools"),
    ("agents", "FunctionTool"): ("the OpenAI Agents SDK", "without @function_tool"),
    ("google", "BaseTool"): ("Google's ADK", "tool.func"),
}


def to_tools(source: object) -> list[Tool]:
    """The tools that `source` stands for: usually one, several for a ToolSpec or a Gemini tool."""
    if isinstance(source, Tool):
        return [source]
    if isinstance(source, Mapping):
        try:
            return from_definition(source)
        except RecursionError:
            raise InvalidToolError("These groups of tools are nested too deeply. Flatten them.") from None
    if (framework := framework_of(source)) is LANGCHAIN:
        from .langchain import from_langchain

        return from_langchain(source)
    if framework is LLAMAINDEX:
        from .llamaindex import from_llamaindex

        return from_llamaindex(source)
    for cls in type(source).__mro__:
        if other := _OTHERS.get((cls.__module__.partition(".")[0], cls.__name__)):
            raise InvalidToolError(
                f"This {type(source).__name__} belongs to {other[0]}, whose tools cannot be run here. "
                f"Pass the plain function ({other[1]}), or Tool(name=..., parameters=..., handler=...)."
            )
    if callable(source) and not isinstance(source, type):
        return [from_function(source)]
    if isinstance(source, BaseModel):  # The definition objects of the MCP and provider SDKs.
        return from_definition(source.model_dump(mode="json", by_alias=True, exclude_none=True))
    what = f"The class {source.__name__}" if isinstance(source, type) else f"A {type(source).__name__}"
    if what == "A Tool":
        what = f"A {type(source).__module__}.Tool"
    raise InvalidToolError(
        f"{what} is not a tool. Pass a function, a LangChain or LlamaIndex tool, a Tool, "
        "or an OpenAI, Anthropic, Gemini or MCP definition."
    )


def framework_of(source: object) -> frozenset[str] | None:
    """The packages of the framework that `source` belongs to, or that must supply one of its arguments."""
    packages = {cls.__module__.partition(".")[0] for cls in type(source).__mro__}
    injected_by = injecting_framework(source) if callable(source) else None
    return next((own for own in (LANGCHAIN, LLAMAINDEX) if packages & own or injected_by is own), None)

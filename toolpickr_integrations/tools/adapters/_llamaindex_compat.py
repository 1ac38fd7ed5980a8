"""Every reach into the internals of LlamaIndex. tests/llamaindex/test_compat.py names each one."""

import copy
from typing import Any

from llama_index.core.tools import BaseTool, FunctionTool, ToolMetadata
from llama_index.core.workflow import Context

# Keys under which an agent keeps its run in the Context's store.
REQUEST, MEMORY, CALLS, AGENT_NAME = "user_msg_str", "memory", "current_tool_calls", "current_agent_name"


def step_event() -> object | None:
    """The event that the running step is handling, or None if that cannot be told."""
    try:
        from workflows.runtime.types.results import StepWorkerStateContextVar

        return StepWorkerStateContextVar.get().event
    except (ImportError, LookupError, AttributeError):
        return None


def workflow_of(context: Context) -> Any:
    """The agent or workflow that is running, or None if that cannot be told."""
    return getattr(getattr(context, "_face", None), "_workflow", None)


def with_metadata(tool: BaseTool, metadata: ToolMetadata) -> BaseTool | None:
    """A copy of the tool with other metadata. None for a class that keeps its metadata in its own way."""
    if vars(tool).get("_metadata") is not tool.metadata:
        return None
    changed = copy.copy(tool)
    vars(changed)["_metadata"] = metadata
    return changed


def field_defaults(tool: FunctionTool) -> dict[str, Any]:
    """The defaults that a function's parameters have as pydantic Fields."""
    return dict(getattr(tool, "_field_defaults", {}))


def output_blocks(tool: FunctionTool, result: object) -> list[Any]:
    """A function's result as content blocks."""
    return tool._parse_tool_output(result)

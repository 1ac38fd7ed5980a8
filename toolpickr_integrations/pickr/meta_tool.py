"""What the model is told about the meta-tool, and reading what it sends back."""

from .._support.text import shorten, well_formed
from ..tools.tool import Tool

MAX_QUERIES = 25  # Each query is a ranking of its own, and adds its tools to the model's context.

INSTRUCTIONS = """\
More tools are available than you can see. You reach them through the `toolpickr` tool, in two steps.

1. Call it with action "search". In `queries`, write one short phrase for each thing that you need to do. \
The answer lists the tools that fit, each with the JSON Schema of its parameters.
2. Call it with action "execute", a `tool_name` copied from that list, and `tool_arguments` that follow \
the tool's schema.

A tool that you have found stays usable without another search. If none fits, search in other words \
before you say that the task cannot be done. If a call returns an error, correct what it names."""

META_TOOL = Tool(
    name="toolpickr",
    description=(
        "Find and run tools that are not in your tool list. Search by what you need to do, "
        "then execute one of the tools found."
    ),
    parameters={
        "type": "object",
        "properties": {
            "action": {"type": "string", "description": 'Either "search" or "execute".'},
            "queries": {
                "type": "array",
                "description": 'To search: one short phrase for each task, such as "refund an order".',
                "items": {"type": "string"},
            },
            "tool_name": {"type": "string", "description": "To execute: a name that a search returned."},
            "tool_arguments": {
                "type": "object",
                "description": "To execute: the arguments, following the parameters of that tool.",
            },
        },
        "required": ["action"],
    },
)

CARD_INSTRUCTIONS = """\
More tools are available than you can see. You reach them through the `toolpickr` tool, in three steps.

1. Call it with action "search". In `queries`, write one short phrase for each thing that you need to do.
2. Call it with action "view" and, as `tool_name`, the id of a tool that fits. The answer has its parameters.
3. Call it with action "execute", the same `tool_name`, and `tool_arguments` that follow those parameters.

If no tool fits, search in other words before you say that the task cannot be done."""

CARD_META_TOOL = Tool(
    name=META_TOOL.name,
    description=f"{META_TOOL.description} View a tool's parameters before you execute it.",
    parameters={
        **META_TOOL.parameters,
        "properties": {
            **META_TOOL.parameters["properties"],
            "action": {"type": "string", "description": 'One of "search", "view" and "execute".'},
            "tool_name": {"type": "string", "description": "To view or execute: an id from a search."},
        },
    },
)


def echo(value: object) -> str:
    """A value from the model, made short and safe to send back."""
    if isinstance(value, str):
        return well_formed(shorten(value, 100))
    return "" if value is None else f"<{type(value).__name__}>"

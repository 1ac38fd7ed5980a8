"""Answering a model's search, on every surface, and our two tools `search_tools` and `call_tool`."""

import json
import time
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._support.text import sendable
from ..errors import ConfigurationError, ToolCallError, invalid_arguments
from ..messages.conversation import Event
from ..messages.dispatch import SEARCH_TOOL, ToolCall, real_call
from ..schema.formats.repairs import repaired
from ..schema.validate import with_object_root
from ..tools.tool import Tool
from .observing.reporting import report_search
from .result import Selection
from .toolkits import within_bounds

if TYPE_CHECKING:
    from .view import View

Hits = list[dict[str, Any]]
"""What a search found, best first. Each hit has at least an `id`."""


def find_tools(view: "View", query: str, k: int | None = None) -> Selection:
    """Answer one query with the best tools and their prerequisites. A surface only formats this."""
    started = time.perf_counter()
    selection = view.select([Event("user", query)], k)
    # A query of exact names asks for those tools and no others.
    if named := [match for match in selection if "exact" in match.signals]:
        selection = Selection(named, view.needed_by(match.tool for match in named), view.selector.card_packer)
    report_search(view, query, selection, started)
    return selection


def scored_tools(selections: Sequence[Selection]) -> dict[Tool, float | None]:
    """Each tool once: the matches with their scores, then the prerequisites with None."""
    scores: dict[Tool, float | None] = {match.tool: match.score for each in selections for match in each}
    needed = (tool for each in selections for tool in each.prerequisites if tool not in scores)
    return scores | dict.fromkeys(needed)


def as_query_list(value: object) -> object:
    """A list for a string: its items if it is a JSON array, or else itself. Other values stay as they are."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return [value]


def read_queries(value: object) -> list[str]:
    """The distinct queries that are not blank. Raises ToolCallError for anything but text or a list of it."""
    queries = [] if value is None else as_query_list(value)
    if not isinstance(queries, (list, tuple)) or not all(isinstance(query, str) for query in queries):
        raise ToolCallError('queries must be an array of strings, such as ["refund an order"].')
    return list(dict.fromkeys(query for query in queries if query.strip()))


def search_tool(name: str, toolkits: Iterable[str], handler: Callable[..., Any] | None = None) -> Tool:
    """The search tool. Its description names the toolkits, or else models do not think to use it."""
    listed = within_bounds(toolkits)
    return Tool(
        name=name,
        description="Find more tools, when none of yours fits the next step."
        + (f" There are tools for: {listed}." if listed else ""),
        parameters={
            "type": "object",
            "properties": {"query": {"type": "string", "description": "What to do, or tool names."}},
            "required": ["query"],
        },
        handler=handler,
    )


@dataclass(frozen=True)
class SearchHandler:
    """Answers a search, from more than one catalog if an agent has several.

    Attributes:
        dispatcher: Its name, if the hits hold definitions of tools that cannot be put in `tools`.
    """

    searches: tuple[Callable[[str], Hits], ...]
    dispatcher: str | None = None

    def __call__(self, query: str, **_: object) -> str:
        hits = [hit for search in self.searches for hit in search(query)]
        result: dict[str, Any] = {"tools": hits}
        if not hits:
            result["note"] = "Nothing was found. Try other words."
        elif self.dispatcher:
            result["note"] = f"Run one that is not among your tools with {self.dispatcher}(name, arguments)."
        return compact_json(result)


def found_ids(result: str) -> list[str]:
    """The ids in a result of the search tool, best first. An error, or a result that was cut, has none."""
    try:
        return [str(hit["id"]) for hit in json.loads(result)["tools"]]
    except (ValueError, TypeError, KeyError, RecursionError):
        return []


def dispatcher_tool(name: str, handler: Callable[..., Any] | None = None, *, as_text: bool = False) -> Tool:
    """The dispatcher, with which a model runs tools whose definitions it was given as text.

    Args:
        as_text: Take the arguments as JSON text. Strict mode and Gemini's schemas have no free-form object.
    """
    arguments = (
        {"type": "string", "description": "A JSON object."}
        if as_text
        else {"type": "object", "additionalProperties": True}
    )
    return Tool(
        name=name,
        description="Run a tool whose definition was given in the conversation.",
        parameters={
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": arguments},
            "required": ["name", "arguments"],
        },
        handler=handler,
    )


def dispatched_call(dispatcher: str, arguments: object) -> ToolCall:
    """The call inside a call of the dispatcher. Raises ToolCallError if there is none."""
    if (call := real_call(arguments)) is None:
        raise invalid_arguments(
            dispatcher, 'send {"name": the exact name of a tool, "arguments": one JSON object}, and no more.'
        )
    if call.name == dispatcher:
        raise ToolCallError(f"'{dispatcher}' cannot call itself. Name the tool to run.")
    return call


def written_definition(tool: Tool) -> dict[str, Any]:
    """A tool's definition for a model to read as text."""
    parameters = with_object_root(repaired(tool.parameters))
    parameters.pop("$schema", None)
    return {"name": tool.id, "description": tool.description, "parameters": parameters}


def compact_json(value: object) -> str:
    """JSON without spaces. Lone surrogates stay escaped, as no client can send them."""
    return sendable(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def check_name_is_free(ids: Container[str]) -> None:
    if SEARCH_TOOL in ids:
        raise ConfigurationError(
            f"The catalog has a tool '{SEARCH_TOOL}', which is also the name of the search tool. "
            "Rename yours or give it a namespace."
        )

"""The providers' own tool search, answered from our ranking.

The request's `tools` never change, which keeps the prompt cache: found tools arrive in the history.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from .._support.text import shorten
from ..calls.outcomes import FoundTools
from ..calls.run import prepare_call, run_call
from ..errors import ConfigurationError
from ..messages.dispatch import SEARCH_TOOL
from ..messages.fields import read_field
from ..messages.replies import Call, read_calls
from ..selection.search import check_name_is_free, find_tools, scored_tools, search_tool
from ..selection.selector import ToolSelector, as_selector
from ..selection.view import View
from ..tools.offering import can_offer
from ..tools.tool import Tool
from .history import anthropic_result, responses_output

_MAX_ANTHROPIC_TOOLS = 10_000  # The API's limit on one request.


class NativeSearch(ABC):
    """What both providers share. `tools` is the request's list, the same on every call."""

    tools: list[dict[str, Any]]

    def __init__(self, selector: ToolSelector | Iterable[object], context: Any, api_format: str) -> None:
        self.selector = as_selector(selector)
        self._context = context
        self._format = api_format
        tools = self.selector.catalog.snapshot().tools
        check_name_is_free(tools)
        view = View(self.selector, context)
        self._loaded = {tool.id: tool for tool in view.get_all(view.pinned) if can_offer(tool, api_format)}
        self._search_tool = search_tool(SEARCH_TOOL, view.toolkits)

    def _resolve(self, tool_id: str, context: Any) -> Tool:
        """Like the selector's `resolve`, with this search as `search_tools`."""
        if tool_id != SEARCH_TOOL:
            return self.selector.resolve(tool_id, context)

        def handler(query: str, **_: object) -> FoundTools:
            found = find_tools(View(self.selector, context, self._can_load), query)
            return FoundTools([self._deferred(tool) for tool in scored_tools([found])])

        return self._search_tool.model_copy(update={"handler": handler})

    def _search(self, item: object) -> tuple[Call, object]:
        calls = read_calls([item])
        if not calls or calls[0].name != SEARCH_TOOL:
            raise ConfigurationError(
                f"{shorten(repr(item), 80)} is not a call of the search. To answer all calls of a reply, "
                "use registry.execute_tool_calls(reply, selector=search)."
            )
        job = prepare_call(calls[0], partial(self._resolve, context=self._context))
        return calls[0], run_call(SEARCH_TOOL, job)

    def _definition(self, tool: Tool) -> dict[str, Any]:
        return tool.get_json_schema(api_format=self._format)

    def _deferred(self, tool: Tool) -> dict[str, Any]:
        return {**self._definition(tool), "defer_loading": True}

    @abstractmethod
    def _can_load(self, tool: Tool) -> bool: ...


class AnthropicToolSearch(NativeSearch):
    """Declares the allowed tools as deferred, and answers searches with `tool_reference` blocks.

    Make one for each conversation. Tools that join the catalog later are not declared, so not found.

    Args:
        selector: A `ToolSelector`, or what one is made from. Its `always` tools are not deferred.
        context: Passed to `allow`.
        history: A conversation to resume. Tools that it refers to stay declared, as the API demands,
            but by name alone if they are now gone or denied.
    """

    def __init__(
        self, selector: ToolSelector | Iterable[object], *, context: Any = None, history: Sequence[Any] = ()
    ) -> None:
        super().__init__(selector, context, "anthropic")
        listed = (tool for tool in View(self.selector, context).tools() if can_offer(tool, self._format))
        allowed = islice(listed, _MAX_ANTHROPIC_TOOLS)  # With the search, one too many.
        self._allowed = {tool.id: tool for tool in sorted(allowed, key=lambda tool: tool.id)}
        gone = sorted(_referenced(history) - {SEARCH_TOOL, *self._allowed})
        self.tools = [
            *map(self._definition, (self._search_tool, *self._loaded.values())),
            *(self._deferred(tool) for tool in self._allowed.values() if self._can_load(tool)),
            *({**self._deferred(Tool(name=n, description="No longer available.")), "name": n} for n in gone),
        ]
        if len(self.tools) > _MAX_ANTHROPIC_TOOLS:
            raise ConfigurationError(
                f"Anthropic takes {_MAX_ANTHROPIC_TOOLS:,} tools at most, and these are more. "
                "Narrow them with namespaces= or allow=, or use a Conversation instead."
            )

    def answer(self, call: object) -> dict[str, Any]:
        """The `tool_result` block for a `tool_use` block that names `search_tools`."""
        return anthropic_result(*self._search(call))

    def _can_load(self, tool: Tool) -> bool:
        return tool.id in self._allowed and tool.id not in self._loaded


class OpenAIToolSearch(NativeSearch):
    """Client-side `tool_search` for the Responses API. Answers carry definitions from the current catalog.

    Args:
        selector: A `ToolSelector`, or what one is made from. Its `always` tools are sent up front.
        context: Passed to `allow`.
    """

    def __init__(self, selector: ToolSelector | Iterable[object], *, context: Any = None) -> None:
        super().__init__(selector, context, "openai-responses")
        closed = {**self._search_tool.parameters, "additionalProperties": False}
        described = {"description": self._search_tool.description, "parameters": closed}
        self.tools = [
            {"type": "tool_search", "execution": "client", **described},
            *map(self._definition, self._loaded.values()),
        ]

    def answer(self, call: object) -> dict[str, Any]:
        """The `tool_search_output` item for a `tool_search_call` item."""
        return responses_output(*self._search(call))

    def _can_load(self, tool: Tool) -> bool:
        return tool.id not in self._loaded and can_offer(tool, self._format)


def _referenced(history: Sequence[Any]) -> set[str]:
    """The names that the history refers to, and had not defined itself by then."""
    names, defined = set(), set()
    for part in _parts(list(history)):
        if (kind := read_field(part, "type")) == "tool_definition":
            defined.add(read_field(read_field(part, "definition"), "name"))
        elif kind == "tool_reference":
            names |= {read_field(part, "tool_name") or read_field(part, "name")} - defined
    return names


def _parts(item: object) -> Iterator[object]:
    """Messages and what is inside them, in order: results, a server's search, additions and compactions."""
    if isinstance(item, (list, tuple)):
        for each in item:
            yield from _parts(each)
    elif item is not None and not isinstance(item, str):
        yield item
        for key in ("content", "tool_references", "tool", "tool_changes"):
            yield from _parts(read_field(item, key))

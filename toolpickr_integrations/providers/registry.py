"""Plain function calling: a catalog that speaks the providers' formats and runs their calls."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, TypeVar, overload

from ..calls.batch import Batch
from ..calls.outcomes import ToolFailure
from ..errors import ConfigurationError, InvalidToolError, ToolCallError
from ..messages.conversation import Request
from ..messages.dispatch import DISPATCHER_NAMES, SEARCH_NAMES
from ..messages.replies import Call, read_calls, real_calls
from ..schema.formats.layouts import canonical_format
from ..selection.policy import BindingPolicy
from ..selection.selector import ToolSelector
from ..selection.usage.recording import record_calls
from ..selection.view import View
from ..tools.access import Access, Allow, Filter, Guarded, Namespaces
from ..tools.adapters import to_tools
from ..tools.adapters.functions import from_function
from ..tools.offering import definitions
from ..tools.tool import Tool
from .history import build_messages
from .native_search import NativeSearch

logger = logging.getLogger(__name__)
T = TypeVar("T")

_OUR_TOOLS = (*SEARCH_NAMES, *DISPATCHER_NAMES)


class ToolRegistry(Guarded):
    """Tools for your own loop on a provider's SDK. It is accepted wherever a `Catalog` is.

    Args:
        tools: A `Catalog` to follow, or a list of tools to make one from.
        allow: `allow(tool, context)`, for what is listed, exported, selected and executed. Looking a
            tool up by name, as with `get_tool`, is your own code's access and is not checked.
        namespaces: As for `ToolSelector`. It holds wherever `allow` does.

    Examples:
        ```python
        from toolpickr_integrations import ToolRegistry

        def refund_order(order_id: int) -> str:
            "Refund an order."
            return f"Refunded order {order_id}"

        registry = ToolRegistry([refund_order])
        print(registry.get_schemas(api_format="anthropic")[0]["name"])
        call = {"type": "tool_use", "id": "t1", "name": "refund_order", "input": {"order_id": 7}}
        print(registry.execute_tool_calls([call])["t1"])
        ```

        ```text
        refund_order
        Refunded order 7
        ```
    """

    def __init__(
        self,
        tools: Iterable[object] = (),
        *,
        allow: Allow | None = None,
        namespaces: Namespaces | None = None,
    ) -> None:
        self._access = Access.of(tools, allow, namespaces)

    @overload
    def register(
        self,
        *,
        name: str | None = None,
        description: str | None = None,
        namespace: str | None = None,
        tags: Iterable[str] | None = None,
        replace: bool = False,
    ) -> Callable[[T], T]: ...
    @overload
    def register(
        self,
        tool: T,
        *,
        name: str | None = None,
        description: str | None = None,
        namespace: str | None = None,
        tags: Iterable[str] | None = None,
        replace: bool = False,
    ) -> T: ...
    def register(
        self,
        tool: object = None,
        *,
        name: str | None = None,
        description: str | None = None,
        namespace: str | None = None,
        tags: Iterable[str] | None = None,
        replace: bool = False,
    ) -> object:
        """Add any kind of tool, and return it unchanged. Also a decorator, bare or with options."""
        given = {"name": name, "description": description, "namespace": namespace, "tags": tags}
        changes = {field: value for field, value in given.items() if value is not None}

        def add(source: T) -> T:
            is_lambda = callable(source) and getattr(source, "__name__", None) == "<lambda>"
            tools = [from_function(source, name=name)] if callable(source) and is_lambda else to_tools(source)
            if name is not None and len(tools) != 1:
                raise InvalidToolError(f"{len(tools)} tools cannot share the name {name!r}. Leave it out.")
            self.catalog.add_all([each.replace(**changes) for each in tools], replace=replace)
            return source

        if isinstance(tool, str):
            raise InvalidToolError(f"Text is not a tool. To name one, write register(name={tool!r}).")
        return add if tool is None else add(tool)

    def get_available_tools(self, *, context: Any = None) -> list[str]:
        """The allowed tools, by the names that the model calls: their ids."""
        return [tool.id for tool in self._access.view(context).tools()]

    def get_tool(self, name: str) -> Tool:
        """A tool, by its id, `namespace.name` or an unambiguous name."""
        return self.catalog[name]

    def get_callable(self, name: str) -> Callable[..., Any]:
        """The tool's own handler, which checks no arguments."""
        tool = self.catalog[name]
        if tool.handler is None:
            raise ToolCallError(f"Tool '{tool.id}' has no handler. Register a function, not a definition.")
        return tool.handler

    def get_schemas(
        self,
        tool_name: str | None = None,
        api_format: str = "openai-chat",
        *,
        strict: bool = False,
        context: Any = None,
    ) -> list[dict[str, Any]]:
        """The definitions of the allowed tools, or of the one named, in a provider's format.

        A tool that the format cannot express is left out, with one warning. One that is named raises.
        """
        api_format = canonical_format(api_format)
        allowed = self._access.view(context)
        if tool_name is None:
            return definitions(allowed.tools(), api_format, strict=strict)
        return [allowed.resolve(self.catalog[tool_name].id).get_json_schema(api_format, strict=strict)]

    def execute_tool_calls(
        self,
        calls: object,
        execution_mode: Literal["thread", "process"] = "thread",
        *,
        timeout: float | None = None,
        context: Any = None,
        selector: ToolSelector | NativeSearch | None = None,
        history: Request | None = None,
    ) -> dict[str, Any]:
        """Run the calls in parallel. Returns, by call id, the handler's value or a `ToolFailure`.

        Args:
            calls: A response, its message or a list of its calls, as the SDK's objects or as dicts.
                A call whose id is missing or repeated gets a key of its own.
            timeout: Seconds for each call.
            context: Passed to `allow`.
            selector: Answers `search_tools` and `call_tool`, and its `allow` holds too. A native search also
                does. Without it, those two are answered by the selectors of this registry's catalog.
            history: The conversation, so that calls that succeed go to the selector's usage log.
        """
        read, batch = self._batch(calls, selector, context, history, execution_mode, timeout)
        results = batch.run()
        _record(selector, history, read, results)
        return results

    async def aexecute_tool_calls(
        self,
        calls: object,
        execution_mode: Literal["thread", "process"] = "thread",
        *,
        timeout: float | None = None,
        context: Any = None,
        selector: ToolSelector | NativeSearch | None = None,
        history: Request | None = None,
    ) -> dict[str, Any]:
        """Like `execute_tool_calls`, without blocking the event loop. Async handlers run on that loop."""
        read, batch = await asyncio.to_thread(
            self._batch, calls, selector, context, history, execution_mode, timeout
        )
        results = await batch.arun()
        await asyncio.to_thread(_record, selector, history, read, results)
        return results

    def build_tool_call_messages(
        self, calls: object, results: Mapping[str, Any], api_format: str = "openai-chat"
    ) -> list[dict[str, Any]]:
        """The assistant's message and the results, to append to the history.

        Args:
            calls: What `execute_tool_calls` got. A whole response also keeps its text, reasoning and
                thought signatures, which providers demand back.
        """
        return build_messages(calls, results, api_format)

    def _batch(
        self,
        calls: object,
        source: ToolSelector | NativeSearch | None,
        context: Any,
        history: Request | None,
        mode: str,
        timeout: float | None,
    ) -> tuple[list[Call], Batch]:
        if source is None and history is not None:
            raise ConfigurationError("history is for a selector's usage log. Pass selector= as well.")
        read, snapshot = read_calls(calls), self.catalog.snapshot()
        where = None
        if source is None and any(c.name in _OUR_TOOLS and c.name not in snapshot.tools for c in read):
            source, where = self._following_selectors(context)
        find: Callable[[str], Tool] | None = None
        if isinstance(source, NativeSearch):
            context = source._context if context is None else context
            find = partial(source._resolve, context=context)
        elif source is not None:
            view = View(source, context, where)
            read = real_calls(read, view.is_dispatcher)
            find = partial(view.resolve, defined=_may_be_frozen(view.policy, read))
        allowed = self._access.view(context)

        def resolve(tool_id: str) -> Tool:
            tool = find(tool_id) if find else None
            if tool and tool_id not in snapshot.tools and tool_id in _OUR_TOOLS:
                return tool
            return allowed.resolve(tool_id)

        return read, Batch(read, resolve, mode, timeout)

    def _following_selectors(self, context: Any) -> tuple[ToolSelector | None, Filter]:
        """A selector to answer a search with, and the rules of all the catalog's selectors as one filter.

        All of the rules apply because any of the selectors may have offered the search.
        """
        selectors = list(self.catalog._selectors)
        rules = [each._access.view(context).keep for each in (self, *selectors)]
        source = next((each for each in selectors if each.policy.search_tool is not False), None)
        if source is None:
            logger.warning(
                "The model asked for more tools, which needs execute_tool_calls(..., selector=...)."
            )
        return source, lambda tool: all(rule(tool) for rule in rules)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        return self.get_callable(name)

    def __contains__(self, tool: object) -> bool:
        return tool in self.catalog

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.catalog)

    def __len__(self) -> int:
        return len(self.catalog)

    def __repr__(self) -> str:
        return f"<ToolRegistry of {len(self)} tools>"


def _may_be_frozen(policy: BindingPolicy, calls: list[Call]) -> bool:
    """Whether the list of `bind` may have stopped growing. Only Anthropic's format has signed thinking."""
    may_be_signed = any(call.api_format in ("anthropic", None) for call in calls)
    return not policy.rebinds and (may_be_signed or policy.delivery == "text")


def _record(
    source: ToolSelector | NativeSearch | None,
    history: Request | None,
    calls: list[Call],
    results: Mapping[str, Any],
) -> None:
    selector = source.selector if isinstance(source, NativeSearch) else source
    if selector is not None and history is not None:
        succeeded = (call.name for call in calls if not isinstance(results[call.key], ToolFailure))
        record_calls(selector, history, succeeded)

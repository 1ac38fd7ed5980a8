"""Running catalog tools in a ToolNode.

A call is only pointed at its tool and handed on. Running the tool here would skip the approval
that an inner middleware asks for.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime

from ..errors import ToolCallError
from ..messages.dispatch import DISPATCHER_NAMES, SEARCH_NAMES, real_call
from ..messages.stops import not_run, unfinished
from ..selection.delivery.lists import frozen_at
from ..selection.delivery.record import Record, digest
from ..selection.following import Follower
from ..selection.search import SearchHandler, dispatched_call, search_tool
from ..selection.selector import ToolSelector
from ..selection.usage.recording import is_recording
from ..selection.view import View
from ..tools.access import Among, not_allowed
from ..tools.adapters._langchain_compat import is_unknown_tool_error
from ..tools.adapters.langchain import with_sync
from ..tools.arguments import check_arguments
from ..tools.media import everything
from ..tools.origins import Origins, in_catalog
from ..tools.tool import Tool
from .exchange import record_of
from .media import has_media, taken_by_author, with_blocks
from .request_tools import as_tool, is_own, name_of
from .served_calls import record_result, state_messages
from .stand_ins import AsyncHandler, Guard, Handler, Result, in_place_of, refusal
from .tools import WrappedTool, has_edited_schema, to_langchain


class Router:
    """Finds each called tool in the catalog as it is now, whatever was bound or registered.

    Args:
        registered: The tools that the ToolNode got from the catalog, which they may have left since.
        owner: The name under which the replies' records are kept.
        follower: Set if the catalog only describes the agent's own tools. Calls are then just checked.
    """

    def __init__(
        self,
        selector: ToolSelector,
        registered: Mapping[str, BaseTool],
        owner: str,
        messages_key: str = "messages",
        follower: Follower | None = None,
    ) -> None:
        self.selector = selector
        self.origins = Origins(selector.catalog)
        self._registered = registered
        self._owner = owner
        self._messages_key = messages_key
        self._follower = follower
        self._guards: dict[str, Guard] = {}

    def call(self, request: ToolCallRequest, handler: Handler) -> Result:
        try:
            routed = self._route(request, with_sync)
        except ToolCallError as error:
            return refusal(request.tool_call, error)
        result = self._with_short_error(routed, handler(self._guarded(routed)))
        if is_recording(self.selector):
            record_result(self.selector, request, result, self._messages_key)
        return self._with_blocks(request, result)

    async def acall(self, request: ToolCallRequest, handler: AsyncHandler) -> Result:
        catalog = self.selector.catalog
        run: Any = asyncio.to_thread if self._follower else catalog.look_up
        try:
            routed = await run(self._route, request, lambda tool: tool)
        except ToolCallError as error:
            return refusal(request.tool_call, error)
        result: Result = await handler(await catalog.look_up(self._guarded, routed))
        result = cast(Result, await run(self._with_short_error, routed, result))
        if is_recording(self.selector):
            await asyncio.to_thread(record_result, self.selector, request, result, self._messages_key)
        return self._with_blocks(request, result)

    def undispatched(self, request: ToolCallRequest) -> ToolCallRequest:
        """A call through the dispatcher as the call of the real tool. Any other call stays as it is."""
        call = request.tool_call
        is_dispatch = request.tool is None and View(self.selector, None).is_dispatcher(call["name"])
        if not is_dispatch or (real := real_call(call["args"])) is None:
            return request
        tool = next((tool for tool in request.runtime.tools if tool.name == real.name), None)
        return replace(request, tool=tool, tool_call={**call, "name": real.name, "args": real.arguments})

    def manages(self, name: str) -> bool:
        return name in self._registered or in_catalog(
            name, self.selector.catalog.snapshot(), self.selector.allow
        )

    def is_own(self, tool: object) -> bool:
        return tool is not self._registered.get(name_of(tool) or "") and is_own(tool, self.origins)

    def _allowed_target(self, current: BaseTool) -> BaseTool:
        return self._target(self.selector.resolve(current.name, get_runtime().context), current)

    def _target(self, found: Tool, current: BaseTool) -> BaseTool:
        """What runs for an id that the catalog and the ToolNode both have."""
        only_defined = found.handler is None and current is not self._registered.get(found.id)
        stays = self.is_own(current) or (only_defined and not self.origins.is_renamed(found.id, current))
        return current if stays else to_langchain(found)

    def _route(self, request: ToolCallRequest, adapt: Callable[[BaseTool], BaseTool]) -> ToolCallRequest:
        name, current = request.tool_call["name"], request.tool
        messages = state_messages(request.state, self._messages_key)
        reply = _caller(messages, request.tool_call["id"])
        if reason := unfinished(reply):
            raise not_run(name, reason)
        record = record_of(reply, self._owner)
        if name in SEARCH_NAMES and not self.manages(name) and (current is None or _search_of(current)):
            return self._with_search(request, record, messages)
        if record and name in record.withdrawn:
            raise not_allowed(name)
        if not self._is_ours(name, current) and not (self._follower and current):
            return request
        if self._follower:
            # With no tool, a later middleware may supply one: the definition last seen stands for it.
            tool = as_tool(current) if current else self.selector.catalog.snapshot().tools.get(name)
            if tool and not View(self.selector, request.runtime.context).keep(tool):
                raise not_allowed(name)
            return request
        found = self._view(request).resolve(name)
        if has_edited_schema(found):
            check_arguments(name, found.parameters, request.tool_call["args"], checked_again=True)
        if current is None:
            return request.override(tool=adapt(to_langchain(found)))
        if not any(current is tool for tool in request.runtime.tools):
            return request  # An outer middleware chose the tool.
        return request.override(tool=in_place_of(current, adapt(self._target(found, current))))

    def _view(self, request: ToolCallRequest) -> View:
        if self._follower is None:
            return View(self.selector, request.runtime.context)
        tools = {t.id: t for each in (*request.runtime.tools, request.tool) if each and (t := as_tool(each))}
        with self._follower.holding(tools.values()):
            return View(self.selector, request.runtime.context, Among(tools))

    def _with_search(self, request: ToolCallRequest, record: Record | None, messages: Any) -> ToolCallRequest:
        """Point the call at our search, together with that of an earlier middleware if there is one."""
        if self.selector.policy.search_tool is False:
            return request
        view, name = self._view(request), request.tool_call["name"]
        # With a record, the next request delivers the hits. Without one, its list may be frozen.
        events = [] if record else view.read(messages)
        ours = view.search_handler(defined=frozen_at(events, view.policy) is not None)
        if (
            record
            and (hits := record.answers.get(digest(request.tool_call["args"].get("query")))) is not None
        ):
            ours = SearchHandler((lambda query: hits,))
        earlier = _search_of(request.tool)
        handler = replace(ours, searches=(*earlier.searches, *ours.searches)) if earlier else ours
        return request.override(tool=to_langchain(search_tool(name, (), handler)))

    def _is_ours(self, name: str, tool: BaseTool | None) -> bool:
        return self.manages(name) or self.origins.id_of(name, tool) is not None

    def _guarded(self, request: ToolCallRequest) -> ToolCallRequest:
        """Put a guard on each of `runtime.tools`, since an inner middleware may send the call to any."""
        is_unchanged = self._follower or self.selector.catalog.snapshot() is self.origins.at_start
        if self.selector.allow is None and is_unchanged:
            return request

        def guarded(tool: BaseTool) -> BaseTool:
            name = tool.name
            if not self._is_ours(name, tool):
                return tool
            if (guard := self._guards.get(name)) is None or guard.tool is not tool:
                shown = {
                    key: getattr(tool, key) for key in ("description", "args_schema", "extras", "metadata")
                }
                guard = self._guards[name] = Guard(
                    name=name, tool=tool, find=self._allowed_target, catalog=self.selector.catalog, **shown
                )
            return guard

        tools = [guarded(tool) for tool in request.runtime.tools]
        return replace(request, runtime=replace(request.runtime, tools=tools))

    def _with_blocks(self, request: ToolCallRequest, result: Result) -> Result:
        """A reply with a record came through `Exchange`, which will fit the blocks to each next model."""
        if not has_media(result):
            return result
        reply = _caller(state_messages(request.state, self._messages_key), request.tool_call["id"])
        takes = everything if record_of(reply, self._owner) else taken_by_author(reply)
        return cast(Result, with_blocks(result, takes))

    def _with_short_error(self, request: ToolCallRequest, result: Result) -> Result:
        """Replace LangGraph's error for an unknown name, which lists every tool, with our short one."""
        name = request.tool_call["name"]
        if request.tool is None and is_unknown_tool_error(result, name):
            try:
                view = self._view(request)
                if name in DISPATCHER_NAMES and not view.policy.rebinds:
                    # It is never run here: by now, approval has seen only the dispatcher's name.
                    name = dispatched_call(name, request.tool_call["args"]).name
                if self._follower:  # The catalog also has other requests' tools, which are unknown here.
                    raise view.unknown(name)
                view.resolve(name)
            except ToolCallError as error:
                return refusal(request.tool_call, error)
        return result


def _caller(messages: Sequence[Any], call_id: str | None) -> AIMessage | None:
    replies = (message for message in reversed(messages) if isinstance(message, AIMessage))
    return next((reply for reply in replies if any(call["id"] == call_id for call in reply.tool_calls)), None)


def _search_of(tool: BaseTool | None) -> SearchHandler | None:
    handler = tool.tool.handler if isinstance(tool, WrappedTool) else None
    return handler if isinstance(handler, SearchHandler) else None


def returns_direct(selector: ToolSelector, messages: Sequence[Any]) -> bool:
    """Whether the conversation ends in results that all came from `return_direct` tools of the catalog."""
    if not messages or not isinstance(messages[-1], ToolMessage):
        return False
    tools = selector.catalog.snapshot().tools
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return True
        if isinstance(message, ToolMessage):
            tool = tools.get(message.name or "")
            if tool is None or message.status == "error" or not to_langchain(tool).return_direct:
                return False
    return False

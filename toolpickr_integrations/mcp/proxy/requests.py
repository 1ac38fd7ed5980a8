"""What the proxy's tools do, apart from any transport."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from mcp import MCPError, types
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from ..._support.loop import off_loop
from ..._support.text import shorten
from ...calls.outcomes import ToolFailure
from ...calls.run import arun_call, prepare_job
from ...errors import DatabaseError, InvalidToolError, ToolCallError, ToolPickrError
from ...models.loading import DEFAULT_EMBEDDER
from ...schema.formats.layouts import check_well_formed
from ...selection.cards import Card
from ...selection.result import Selection
from ...selection.search import find_tools, read_queries
from ...selection.selector import ToolSelector
from ...selection.usage.log import UsageLog
from ...selection.usage.recording import is_recording
from ...selection.view import View
from ...tools.access import Access, not_allowed
from ...tools.arguments import bind_arguments, check_arguments
from ...tools.ids import tool_id as make_id
from ...tools.tool import Tool
from ..config.settings import ProxyConfig, unmatched_patterns
from ..upstream.instructions import instructions_id, is_instructions
from ..upstream.manager import UpstreamManager
from ..upstream.tools import UpstreamHandler
from .approval import check_runner, runner_of
from .asking import Progress
from .content import tool_result
from .meta_tools import BROWSE, EXECUTE, NAMES, RUNNERS, SEARCH, VIEW, meta_tools, repair_arguments
from .resources import Resources
from .searches import Searches
from .warmup import Warmup

logger = logging.getLogger(__name__)

_MAX_SCHEMA = (
    8_000  # Characters, about 2,000 tokens. A longer schema is not sent on the chance that it is wanted.
)
_POLL_SECONDS = 0.05  # How often a call looks whether its starting server has brought the tool.


class Proxy:
    """Lists, finds and runs the tools of upstreams, a catalog or a selector. Make it on the serving loop."""

    def __init__(
        self,
        source: UpstreamManager | ToolSelector | Access,
        config: ProxyConfig,
        call_timeout: float | None,
    ) -> None:
        self._config, self._call_timeout = config, call_timeout or config.call_timeout
        self._upstreams = source if isinstance(source, UpstreamManager) else None
        self._catalog = source.catalog
        self._deadline = time.monotonic() + config.startup_timeout
        self._meta_tools = meta_tools(config.servers, config.read_only)
        self.resources = Resources(self._upstreams) if self._upstreams else None
        given = source if isinstance(source, ToolSelector) else None
        self._access = Access.of(source, self._allows if self._upstreams else None)
        self._pinned: Sequence[str] = given.always if given else config.pinned
        log = given.usage_log if given else UsageLog(config.usage_log) if config.usage_log else None
        self._searches = Searches()
        k = given.k if given else config.k
        make = partial(ToolSelector, self._access, k=k, usage_log=log)
        embedder = ... if config.embedder == DEFAULT_EMBEDDER else config.embedder  # Or a shared catalog's.
        self._warmup = Warmup(
            lambda: given or make(embedder=embedder, reranker=config.reranker, min_score=config.min_score),
            partial(make, embedder=None),
            self._deadline,
        )

    def _allows(self, tool: Tool, _: object) -> bool:
        return self._config.allows(tool) and not is_instructions(tool)  # Those come with the server's tools.

    async def warm_up(self) -> None:
        await self._all_upstreams()
        await self._catalog.look_up(self._report_pins)
        with suppress(DatabaseError):
            await self._catalog.look_up(self._report_patterns)
        await self._warmup.index()
        if servers := len(self._config.servers):
            logger.info("Ready, with %d of %d servers.", servers - len(self._not_ready()), servers)

    async def list_tools(self) -> list[types.Tool]:
        """The proxy's tools, then the pinned ones that the catalog has now. No request changes it."""
        return [*self._meta_tools.values(), *await self._catalog.look_up(self._pins)]

    def _pins(self) -> list[types.Tool]:
        pinned: dict[str, types.Tool] = {}
        told: set[str] = set()
        for name in filter(self._catalog.snapshot().named, self._pinned):
            try:
                tool = self._pin(name)
                texts = self._instructions([self._catalog[tool.name]])
            except (ToolPickrError, ValidationError):
                continue  # `_report_pins` says why, once.
            # The model may never search, so the first pinned tool of a server carries its instructions.
            for key, text in texts.items():
                if key not in told and tool.name not in pinned:
                    told.add(key)
                    tool.description = f"{tool.description or ''}\n\n{text}".lstrip()
            pinned.setdefault(tool.name, tool)
        return list(pinned.values())

    async def pins_known(self) -> None:
        for name in self._pinned:
            await self._upstream_of(name)

    async def call(self, name: str, arguments: dict[str, Any], progress: Progress) -> types.CallToolResult:
        """Answer a client's call. An unlisted name raises MCPError; every other failure is a result."""
        try:
            if name not in self._meta_tools:
                return await self._call_pinned(name, arguments, progress)
            # Closed, or a tool's arguments put beside `tool_id` would be lost and the tool run without them.
            schema = {**self._meta_tools[name].input_schema, "additionalProperties": False}
            given = check_arguments(name, schema, repair_arguments(name, arguments))
            if name in RUNNERS:
                tool = await self._tool(given["tool_id"])
                check_runner(name, tool, read_only=self._config.read_only)
                return await self._run(tool, given.get("arguments", {}), progress)
            if name == VIEW:
                return tool_result(
                    VIEW, await self._catalog.look_up(self._view, await self._tool(given["tool_id"]))
                )
            return await (self._search(**given) if name == SEARCH else self._browse(**given))
        except ToolPickrError as error:
            return tool_result(name, ToolFailure(error))

    async def _search(self, queries: list[str]) -> types.CallToolResult:
        if not (queries := read_queries(queries)):
            raise ToolCallError("The queries are empty. Say in a few words what you need to do.")
        await self._all_upstreams()
        selector, note = await self._warmup.selector()
        found = await off_loop(lambda: {query: find_tools(View(selector, None), query) for query in queries})
        results = await off_loop(lambda: [self._search_result(selector, *each) for each in found.items()])
        told = await off_loop(lambda: self._told(tool for each in found.values() for tool in each.tools))
        if is_recording(selector):
            self._searches.remember(selector, found)
        return tool_result(SEARCH, {"results": results, **told, **self._caveats(note)})

    async def _browse(self, path: str = "") -> types.CallToolResult:
        await self._all_upstreams()
        selector, note = await self._warmup.selector()
        try:
            page = await off_loop(lambda: selector.browse(path))
        except ToolCallError as error:
            raise self._with_absent(error) from None
        return tool_result(BROWSE, {**page.model_dump(mode="json"), **self._caveats(note)})

    async def _call_pinned(
        self, name: str, arguments: dict[str, Any], progress: Progress
    ) -> types.CallToolResult:
        if self._pinned:
            await self._upstream_of(name)
        if any(tool.name == name for tool in await self.list_tools()):
            return await self._run(await self._tool(name), arguments, progress)
        unknown = f"Unknown tool {shorten(repr(name), 80)}. Run tools that are not listed with {EXECUTE}."
        if self._pinned and self._owners(name) & self._not_ready().keys():
            raise self._with_absent(ToolCallError(f"Tool {shorten(repr(name), 80)} is not available."))
        raise MCPError(types.INVALID_PARAMS, unknown)

    async def _run(self, tool: Tool, arguments: dict[str, Any], progress: Progress) -> types.CallToolResult:
        query = self._searches.query_for(tool.id)
        if isinstance(tool.handler, UpstreamHandler):  # Its `arun` would flatten the result to text.
            forward: Callable[..., Awaitable[types.CallToolResult]] = tool.handler.call
            arguments = bind_arguments(tool, arguments).keywords
            result = await forward(tool.handler.tool_id, arguments, on_progress=progress)
            if self.resources:
                self.resources.note_links(tool.handler.key, result.content)
        else:
            value = await arun_call(tool.id, prepare_job(tool, arguments), self._call_timeout)
            result = tool_result(tool.id, value)
        if query and not result.is_error:
            await asyncio.to_thread(query.record, tool.id)
        return result

    async def _tool(self, tool_id: str) -> Tool:
        await self._upstream_of(tool_id)
        return await self._catalog.look_up(self._called, tool_id)

    def _called(self, tool_id: str) -> Tool:
        try:
            return self._access.view(None).resolve(tool_id)
        except ToolCallError as error:
            if any(tool.id == tool_id for tool in self._denied()):
                raise not_allowed(tool_id) from None
            raise error if tool_id in self._catalog.snapshot().tools else self._with_absent(error) from None

    def _denied(self) -> list[Tool]:
        return self._upstreams.denied() if self._upstreams else []

    def _pin(self, name: str) -> types.Tool:
        allowed = self._access.view(None)
        tool = allowed.resolve(allowed.snapshot.resolve(name).id)
        if tool.id in NAMES:
            raise InvalidToolError("The proxy has a tool of that name. Give yours a namespace.")
        check_well_formed(tool.id, tool.parameters)
        fields = ("_meta", "icons") if isinstance(tool.handler, UpstreamHandler) else ("_meta",)
        kept = {key: tool.metadata[key] for key in fields if key in tool.metadata}
        return types.Tool.model_validate(tool.get_json_schema("mcp") | kept)

    def _view(self, tool: Tool) -> dict[str, Any]:
        definition = tool.get_json_schema("mcp")
        return {"id": definition.pop("name"), **definition, **self._run_with(tool), **self._told([tool])}

    def _search_result(self, selector: ToolSelector, query: str, found: Selection) -> dict[str, Any]:
        cards = [self._card(card, tool) for card, tool in zip(found.cards(), found.tools, strict=True)]
        with suppress(InvalidToolError):  # `tool_view` says what is wrong with it.
            if cards and len(json.dumps(found.tools[0].parameters)) <= _MAX_SCHEMA:
                cards[0]["inputSchema"] = found.tools[0].get_json_schema("mcp")["inputSchema"]
        needed = [
            self._card(selector.card_packer(tool, None), tool)
            for tool in found.prerequisites
            if not is_instructions(tool)
        ]
        return {"query": shorten(query), "tools": cards} | ({"prerequisites": needed} if needed else {})

    def _card(self, card: Card, tool: Tool) -> dict[str, Any]:
        return {**to_jsonable_python(card), **self._run_with(tool)}

    def _run_with(self, tool: Tool) -> dict[str, str]:
        runner = runner_of(tool)
        return {} if runner == EXECUTE or self._config.read_only else {"run_with": runner}

    def _told(self, tools: Iterable[Tool]) -> dict[str, Any]:
        return {"instructions": texts} if (texts := self._instructions(tools)) else {}

    def _instructions(self, tools: Iterable[Tool]) -> dict[str, str]:
        """The instructions of these tools' servers, by key."""
        named = self._catalog.snapshot().named
        wanted = dict.fromkeys(filter(None, map(instructions_id, tools)))
        found = (tool for tool_id in wanted for tool in named(tool_id) if is_instructions(tool))
        return {tool.namespace or "": tool.description for tool in found}

    def _report_pins(self) -> None:
        for name in self._pinned:
            try:
                self._pin(name)
            except (ToolPickrError, ValidationError) as error:
                logger.warning("The pinned tool %r is not listed. %s", name, error)

    def _report_patterns(self) -> None:
        if self._config.allow or self._config.deny:
            snapshot = self._catalog.snapshot()
            held = (
                snapshot.tools.values()
                if self._catalog.in_memory
                else snapshot.in_namespaces(self._config.servers.keys())
            )
            for warning in unmatched_patterns(self._config, [*held, *self._denied()]):
                logger.warning("%s", warning)

    async def _all_upstreams(self) -> None:
        if self._upstreams:
            await self._upstreams.await_ready()

    async def _upstream_of(self, name: str) -> None:
        """Wait, up to the start-up limit, for only those upstreams that could bring this tool."""
        while self._upstreams and self._owners(name) & self._upstreams.starting():
            # A shared catalog may hold the tool before this process has connected to its server.
            found = await self._catalog.look_up(self._catalog.snapshot().named, name)
            if (found and all(tool.handler for tool in found)) or time.monotonic() >= self._deadline:
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _owners(self, name: str) -> set[str]:
        keys = set(self._config.servers)
        named = {k for k in keys if name.startswith((f"{k}.", make_id("x", k).rpartition("__")[0] + "__"))}
        return named or keys  # A bare name, or an id in which the key was shortened, could be anyone's.

    def _not_ready(self) -> dict[str, str]:
        return self._upstreams.not_ready() if self._upstreams else {}

    def _caveats(self, note: str | None) -> dict[str, Any]:
        return {key: value for key, value in {"not_ready": self._not_ready(), "note": note}.items() if value}

    def _with_absent(self, error: ToolCallError) -> ToolCallError:
        absent = "; ".join(f"'{key}' ({reason})" for key, reason in self._not_ready().items())
        return ToolCallError(f"{error} These servers are not ready: {absent}.") if absent else error

"""The tools of any number of MCP servers, in one catalog."""

import asyncio
import atexit
import inspect
import logging
import os
import threading
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

import anyio
from mcp import ClientSession
from mcp.shared.dispatcher import ProgressFnT
from mcp_types import CallToolResult, ClientCapabilities, ServerCapabilities, TextContent
from mcp_types import Tool as McpTool

from ..._support.copying import Shared
from ..._support.forking import Lock, watch_forks
from ..._support.text import shorten
from ...errors import ConfigurationError, ToolCallError, UnknownToolError
from ...tools.catalog import Catalog
from ...tools.tool import Tool
from ..config.settings import ConfigSource, ProxyConfig, read_config
from .connection import Connection, Send
from .instructions import is_instructions
from .listing import Warn
from .questions import read_roots
from .redaction import Secrets
from .requests import Requests
from .tools import UpstreamHandler, update_catalog

logger = logging.getLogger(__name__)

T = TypeVar("T")
OnProgress = Callable[[float, float | None, str | None], object]

# A parent's loops, kept from the collector: closing their transports here would cut the parent off.
_inherited: list[object] = []


class UpstreamManager(Shared):
    """Connects to MCP servers and keeps their tools in a catalog, each under its key as the namespace.

    The connections run on a thread of their own, so the tools work from sync code and from any event
    loop. `with` and `async with` start it, wait up to the start-up limit, and close it.

    Args:
        config: The path of an MCP config file, or its contents.
        catalog: A catalog to add the tools to, in place of a new one. Replicas may share one.
        roots: Folders to name to the servers that ask where they may work.
    """

    def __init__(
        self,
        config: ConfigSource,
        *,
        catalog: Catalog | None = None,
        roots: Iterable[str | os.PathLike[str]] = (),
    ) -> None:
        self._roots = read_roots(roots)
        self._config = read_config(config)
        self.catalog = Catalog() if catalog is None else catalog
        self._denied: dict[str, list[Tool]] = {}
        self._secrets = Secrets(self._config.servers.values())
        self._lock = Lock()
        self._closed = self._forked = False
        self._make_connections()
        watch_forks(self)

    def _make_connections(self) -> None:
        self._connections: dict[str, Connection] = {}
        self._requests: dict[str, Requests] = {}
        for key in self._config.servers:
            connect = partial(Connection, key, self._config, self._secrets)
            self._connections[key] = main = connect(partial(self._publish, key), self._roots)
            self._requests[key] = Requests(main, partial(connect, None), self._config.call_timeout)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread = threading.Thread(target=self._run, name="toolpickr-upstreams", daemon=True)
        self._closing = asyncio.Event()
        self._started: Future[None] = Future()
        self._started.set_running_or_notify_cancel()  # So that no waiter can cancel it for the others.

    def after_fork(self) -> None:
        """Internal: the connections are the parent's, so a child makes its own on first use."""
        if self._loop and not self._closed:
            _inherited.append((self._loop, self._requests))
            self._forked = True
            self._make_connections()
        elif self._loop and not self._started.done():  # The parent was still closing.
            self._started.set_result(None)

    @property
    def config(self) -> ProxyConfig:
        """The servers and options, as read."""
        return self._config

    def denied(self) -> list[Tool]:
        """The servers' tools that the config keeps out of the catalog. They have no handlers."""
        return [tool for tools in self._denied.values() for tool in tools]

    def start(self) -> None:
        """Begin to connect, without waiting. Harmless when repeated."""
        with self._lock:
            if self._closed:
                raise ConfigurationError("This UpstreamManager is closed. Make a new one.")
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._thread.start()
                atexit.register(self.close)

    def wait_ready(self) -> None:
        """Wait until each server is ready or has failed, for what is left of the start-up limit."""
        self._startup().result()

    async def await_ready(self) -> None:
        """Like `wait_ready`, without blocking the event loop."""
        if not self._started.done():
            await asyncio.wrap_future(self._startup())

    def not_ready(self) -> dict[str, str]:
        """The key of each server that cannot be used now, with the reason."""
        self._resume()
        return {key: problem for key, each in self._connections.items() if (problem := each.problem)}

    def starting(self) -> set[str]:
        """The keys of the servers whose first attempt to connect has neither succeeded nor failed yet."""
        self._resume()
        return {key for key, each in self._connections.items() if not each.tried.is_set()}

    def refresh(self) -> None:
        """List every server's tools again, and try at once those that are down."""
        self.start()
        self._submit(self._refresh).result()

    async def arefresh(self) -> None:
        """Like `refresh`, without blocking the event loop."""
        self.start()
        await asyncio.wrap_future(self._submit(self._refresh))

    async def call_tool(
        self,
        tool_id: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        on_progress: OnProgress | None = None,
    ) -> CallToolResult:
        """Call a tool once and return its server's whole result. Cancelling this cancels it there too.

        Args:
            on_progress: A sync or async `(progress, total, message)` function, run on the caller's loop.

        Raises:
            ToolCallError: The tool is unknown, or its server is down, too slow or refuses the request.
        """
        self._resume()
        if not await self.catalog.look_up(self._can_run, tool_id):
            await self.await_ready()
        handler = await self.catalog.look_up(self._handler, tool_id)
        if is_instructions(handler.original):
            return CallToolResult(content=[TextContent(text=handler.original.description or "")])

        async def call(progress: ProgressFnT | None) -> CallToolResult:
            # Not Client.call_tool, which sends some calls a second time.
            send = partial(
                ClientSession.call_tool,
                name=handler.original.name,
                arguments=dict(arguments or {}),
                progress_callback=progress,
                allow_input_required=True,
            )
            result: CallToolResult = await self._requests[handler.key].request(
                f"Tool '{handler.tool_id}'", send
            )
            return result

        if on_progress is None:
            return await asyncio.wrap_future(self._submit(partial(call, None)))

        loop = asyncio.get_running_loop()
        updates: asyncio.Queue[tuple[float, float | None, str | None] | None] = asyncio.Queue()

        async def forward(progress: float, total: float | None, message: str | None) -> None:
            loop.call_soon_threadsafe(updates.put_nowait, (progress, total, message))

        result = asyncio.wrap_future(self._submit(partial(call, forward)))
        result.add_done_callback(lambda _: updates.put_nowait(None))
        try:
            while update := await updates.get():
                try:
                    if inspect.isawaitable(outcome := on_progress(*update)):
                        await outcome
                except Exception as error:  # The call itself is still good.
                    logger.warning("on_progress raised %s for %r.", type(error).__name__, handler.tool_id)
            return await result
        finally:
            result.cancel()

    async def send_request(self, key: str, subject: str, send: Send) -> Any:
        """Internal: the result of any request to one server."""
        self._resume()
        return await asyncio.wrap_future(self._submit(partial(self._requests[key].request, subject, send)))

    def server_capabilities(self) -> dict[str, ServerCapabilities]:
        """Internal: each server's capabilities, as last seen."""
        return {key: each.offers for key, each in self._connections.items()}

    def expect_clients(self, capabilities: ClientCapabilities) -> None:
        """Internal: say which questions of the servers the proxy's clients answer."""
        with self._lock:
            for connection in () if self._closed else self._connections.values():
                if self._loop:
                    self._loop.call_soon_threadsafe(connection.expect, capabilities)
                else:
                    connection.expect(capabilities)

    def close(self) -> None:
        """Disconnect and end the servers that were started. The tools stay listed, and refuse calls."""
        with self._lock:
            if self._loop and not self._closed:
                self._loop.call_soon_threadsafe(self._closing.set)
            elif not self._closed:
                self._started.set_result(None)
            self._closed = True
        if self._loop:
            self._thread.join()
        atexit.unregister(self.close)

    async def aclose(self) -> None:
        """Like `close`, without blocking the event loop."""
        with anyio.CancelScope(shield=True):
            await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        self.start()
        try:
            self.wait_ready()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        self.start()
        try:
            await self.await_ready()
        except BaseException:
            await self.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _startup(self) -> Future[None]:
        if not self._closed:
            self.start()
        return self._started

    def _resume(self) -> None:
        if self._forked:
            self._startup()

    def _can_run(self, tool_id: str) -> bool:
        return any(tool.handler for tool in self.catalog.snapshot().named(tool_id))

    def _handler(self, tool_id: str) -> UpstreamHandler:
        try:
            tool = self.catalog[tool_id]
        except UnknownToolError as error:
            down = [self._connections[key].unavailable() for key in self.not_ready()]
            raise ToolCallError(shorten(" ".join([str(error), *down]), 1_000)) from None
        if (handler := tool.handler) is None and tool.namespace and tool.namespace in self.not_ready():
            reason = self._connections[tool.namespace].unavailable()
            raise ToolCallError(f"Tool '{tool.id}' was not run. {reason}")
        if not isinstance(handler, UpstreamHandler) or handler.key not in self._connections:
            raise ToolCallError(f"Tool '{tool_id}' does not belong to one of these MCP servers.")
        return handler

    async def _publish(self, key: str, tools: list[McpTool], warn: Warn) -> None:
        update = partial(update_catalog, self.catalog, key, tools, self.call_tool, self._config.allows, warn)
        # A shared catalog embeds and writes, which must not hold up the calls that this loop carries.
        denied = await anyio.to_thread.run_sync(update) if self.catalog.is_shared else update()
        self._denied = {**self._denied, key: denied}

    def _submit(self, work: Callable[[], Coroutine[Any, Any, T]]) -> Future[T]:
        with self._lock:
            if self._closed or self._loop is None:
                raise ToolCallError("The connections to the MCP servers are closed.")
            return asyncio.run_coroutine_threadsafe(work(), self._loop)

    async def _refresh(self) -> None:
        await asyncio.gather(*(connection.refresh() for connection in self._connections.values()))

    def _run(self) -> None:
        self._secrets.guard_thread()
        loop = self._loop
        assert loop is not None
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        async with anyio.create_task_group() as group:
            for requests in self._requests.values():
                group.start_soon(requests.run)
            startup = asyncio.create_task(self._watch_startup())
            await self._closing.wait()
            group.cancel_scope.cancel()
        # Calls under way get their error. Cancelling them would look as if their own callers had.
        await asyncio.wait(
            {startup, *(t for t in asyncio.all_tasks() if t is not asyncio.current_task())}, timeout=5
        )

    async def _watch_startup(self) -> None:
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._config.startup_timeout):
                    for connection in self._connections.values():
                        await connection.tried.wait()
        finally:
            self._started.set_result(None)

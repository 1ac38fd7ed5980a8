"""The proxy as a server of the MCP SDK."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import anyio
from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from ..._support.checks import check_timeout
from ..._support.version import __version__
from ...selection.selector import ToolSelector
from ...selection.usage.log import UsageLog
from ...tools.access import Access
from ..config.settings import ConfigSource, ProxyConfig, read_config
from ..upstream.manager import UpstreamManager
from .meta_tools import instructions
from .requests import Proxy

Source: TypeAlias = ConfigSource | UpstreamManager | ToolSelector | Iterable[object]

# Many clients list once and ignore changes, so a prompt upstream gets this long to bring its pinned tools.
PIN_GRACE_SECONDS = 2.0
_WATCH_SECONDS = 0.25  # How soon a client hears that the pinned tools have changed.


@dataclass
class _Run:
    proxy: Proxy
    changes: InMemorySubscriptionBus = field(default_factory=InMemorySubscriptionBus)
    started: float = field(default_factory=time.monotonic)


_Context = ServerRequestContext[_Run, Any]


def create_server(source: Source, *, call_timeout: float | None = None) -> "ProxyServer":
    """An MCP server with four tools that find and run any number of others. Nothing starts until it runs.

    Args:
        source: An MCP config (a path or a mapping), whose upstreams start and end with the server; an
            `UpstreamManager`, which stays yours to close; or a `ToolSelector`, a `Catalog` or a list of
            tools. A selector's `allow` holds, and its `always` tools are pinned.
        call_timeout: Seconds that a Python handler may take, 300 by default. Upstreams have their config's.
    """
    check_timeout(call_timeout, "call_timeout")
    if isinstance(source, str | os.PathLike | Mapping):
        source = read_config(source)
    if not isinstance(source, ProxyConfig | UpstreamManager | ToolSelector):
        return ProxyServer(Access.of(source), call_timeout)
    return ProxyServer(source, call_timeout)


class ProxyServer(Server[_Run]):
    """What `create_server` returns. Only the members of the SDK's `Server` are public."""

    def __init__(
        self,
        source: ProxyConfig | UpstreamManager | ToolSelector | Access,
        call_timeout: float | None,
    ) -> None:
        self._source, self._call_timeout = source, call_timeout
        held = source.config if isinstance(source, UpstreamManager) else source
        self._config = held if isinstance(held, ProxyConfig) else ProxyConfig()
        if self._config.usage_log:
            UsageLog(self._config.usage_log)  # A log that cannot be written is refused before serving.
        self._pins = bool(source.always if isinstance(source, ToolSelector) else self._config.pinned)
        self._upstreams = {source} if isinstance(source, UpstreamManager) else set()
        self._closing = threading.Lock()
        super().__init__(
            "toolpickr",
            version=__version__,
            instructions=instructions(self._config.servers),
            lifespan=lambda _: self._running(),
            on_list_tools=_list_tools,
            on_call_tool=_call_tool,
            on_subscriptions_listen=_listen if self._pins else None,
        )
        if self._pins:
            self.add_notification_handler("notifications/initialized", types.NotificationParams, _notify)

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *args: Any, **kwargs: Any
    ) -> InitializationOptions:
        options = notification_options or NotificationOptions(tools_changed=self._pins)
        return super().create_initialization_options(options, *args, **kwargs)

    def close_upstreams(self) -> None:
        """End every child process, whoever started it. This is for a process that is about to end."""
        for upstreams in list(self._upstreams):
            self._close(upstreams)

    def _close(self, upstreams: UpstreamManager) -> None:
        with self._closing:  # A signal during a close must not end the process before the children.
            upstreams.close()
            self._upstreams.discard(upstreams)

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[_Run]:
        source = UpstreamManager(self._source) if isinstance(self._source, ProxyConfig) else self._source
        tasks = []
        try:
            if isinstance(source, UpstreamManager):
                self._upstreams.add(source)
                source.start()
            run = _Run(Proxy(source, self._config, self._call_timeout))
            tasks = [asyncio.create_task(run.proxy.warm_up())]
            tasks += [asyncio.create_task(_watch(run))] if self._pins else []
            yield run
        finally:
            for task in tasks:
                task.cancel()
            if isinstance(source, UpstreamManager) and source is not self._source:
                with anyio.CancelScope(shield=True):
                    await asyncio.to_thread(self._close, source)


async def _list_tools(context: _Context, _: object) -> types.ListToolsResult:
    run = context.lifespan_context
    with anyio.move_on_after(run.started + PIN_GRACE_SECONDS - time.monotonic()):
        await run.proxy.pins_known()
    return types.ListToolsResult(tools=await run.proxy.list_tools())


async def _call_tool(context: _Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    proxy = context.lifespan_context.proxy
    return await proxy.call(params.name, params.arguments or {}, context.session.report_progress)


async def _watch(run: _Run) -> None:
    listed = await run.proxy.list_tools()
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        if (now := await run.proxy.list_tools()) != listed:
            listed = now
            await run.changes.publish(ToolsListChanged())


async def _listen(
    context: _Context, params: types.SubscriptionsListenRequestParams
) -> types.SubscriptionsListenResult:
    return await ListenHandler(context.lifespan_context.changes)(context, params)


async def _notify(context: _Context, _: object) -> None:
    """Before revision 2026-07-28, changes are sent unasked. This runs until the connection ends."""
    changes: asyncio.Queue[object] = asyncio.Queue()
    unsubscribe = context.lifespan_context.changes.subscribe(changes.put_nowait)
    try:
        while True:
            await changes.get()
            await context.session.send_tool_list_changed()
    finally:
        unsubscribe()

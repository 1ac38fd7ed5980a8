"""The proxy as a server of the MCP SDK."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import anyio
from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from starlette.applications import Starlette

from ..._support.checks import check_timeout
from ..._support.version import __version__
from ...selection.selector import ToolSelector
from ...selection.usage.log import UsageLog
from ...tools.access import Access
from ..config.settings import ConfigSource, ProxyConfig, read_config
from ..upstream.manager import UpstreamManager
from .asking import Asker
from .meta_tools import instructions
from .requests import Proxy
from .resources import Resources

Source: TypeAlias = ConfigSource | UpstreamManager | ToolSelector | Iterable[object]

# Many clients list once and ignore changes, so an upstream gets this long to bring its pinned tools.
# It is under the 30 s after which Claude Code gives up on a server.
PIN_GRACE_SECONDS = 25.0
_WATCH_SECONDS = 0.25  # How soon a client hears that the pinned tools have changed.


@dataclass
class _Run:
    proxy: Proxy
    asker: Asker
    upstreams: UpstreamManager | None
    knows_clients: bool  # Whether the upstreams have been told which questions get an answer.
    changes: InMemorySubscriptionBus = field(default_factory=InMemorySubscriptionBus)
    started: float = field(default_factory=time.monotonic)


_ANY_CLIENT = types.ClientCapabilities.model_validate({"roots": {}, "elicitation": {"form": {}, "url": {}}})
_Context = ServerRequestContext[_Run, Any]


def create_server(source: Source, *, call_timeout: float | None = None) -> "ProxyServer":
    """An MCP server with a few tools that find and run any number of others. Nothing starts until it runs.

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
        self._over_http = False
        super().__init__(
            "toolpickr",
            version=__version__,
            instructions=instructions(self._config.servers),
            lifespan=lambda _: self._running(),
            on_list_tools=_list_tools,
            on_call_tool=_call_tool,
            on_subscriptions_listen=_listen if self._pins else None,
        )
        self.middleware.append(_meet_client)
        if self._config.servers:
            for method, (params, handler) in _RESOURCE_METHODS.items():
                self.add_request_handler(method, params, partial(_resource_request, handler))
        if self._pins:
            self.add_notification_handler("notifications/initialized", types.NotificationParams, _notify)

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *args: Any, **kwargs: Any
    ) -> InitializationOptions:
        options = notification_options or NotificationOptions(tools_changed=self._pins)
        return super().create_initialization_options(options, *args, **kwargs)

    def streamable_http_app(self, **options: Any) -> Starlette:
        self._over_http = True
        return super().streamable_http_app(**options)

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
        upstreams = source if isinstance(source, UpstreamManager) else None
        asker = Asker(source is not self._source, self._config.call_timeout)
        tasks = []
        try:
            if upstreams:
                self._upstreams.add(upstreams)
                if self._over_http:
                    upstreams.expect_clients(_ANY_CLIENT)
                upstreams.start()
            run = _Run(Proxy(source, self._config, self._call_timeout), asker, upstreams, self._over_http)
            tasks = [asyncio.create_task(run.proxy.warm_up())]
            tasks += [asyncio.create_task(_watch(run))] if self._pins else []
            yield run
        finally:
            asker.close()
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


async def _call_tool(
    context: _Context, params: types.CallToolRequestParams
) -> types.CallToolResult | types.InputRequiredResult:
    run = context.lifespan_context
    return await run.asker.run(context, params, partial(run.proxy.call, params.name, params.arguments or {}))


_RESOURCE_METHODS: dict[str, tuple[Any, Callable[[Resources, Any], Awaitable[Any]]]] = {
    "resources/list": (types.PaginatedRequestParams, lambda of, _: of.list_resources()),
    "resources/templates/list": (types.PaginatedRequestParams, lambda of, _: of.list_templates()),
    "resources/read": (types.ReadResourceRequestParams, lambda of, params: of.read(params.uri)),
    "prompts/list": (types.PaginatedRequestParams, lambda of, _: of.list_prompts()),
    "prompts/get": (types.GetPromptRequestParams, lambda of, got: of.get_prompt(got.name, got.arguments)),
    "completion/complete": (types.CompleteRequestParams, Resources.complete),
}


async def _resource_request(
    handler: Callable[[Resources, Any], Awaitable[Any]], context: _Context, params: Any
) -> Any:
    run = context.lifespan_context
    assert run.proxy.resources is not None
    work = partial(handler, run.proxy.resources, params)
    if hasattr(params, "request_state"):
        return await run.asker.run(context, params, lambda _: work())
    return await run.asker.run_at_once(context, work)


async def _meet_client(ctx: _Context, call_next: CallNext) -> HandlerResult:
    """Middleware that tells the upstreams what a stream's one client answers, as soon as that is known."""
    run, capabilities = ctx.lifespan_context, ctx.session.client_capabilities
    if run.upstreams and capabilities and not run.knows_clients:
        run.knows_clients = True
        run.upstreams.expect_clients(capabilities)
    return await call_next(ctx)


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

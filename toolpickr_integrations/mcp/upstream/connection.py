"""Keeping one server connected. All of it runs on the manager's event loop."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import anyio
from anyio.abc import TaskGroup
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import (
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    URL_ELICITATION_REQUIRED,
    ClientCapabilities,
    RootsListChangedNotification,
    ServerCapabilities,
)
from mcp_types import Tool as McpTool
from mcp_types import ToolListChangedNotification as ToolListChanged
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ..._support.text import printable, shorten
from ...errors import DatabaseError, ModelError
from .._compat import LineTooLong
from ..config.settings import ProxyConfig
from .callers import CALLER, PROGRAM, Caller, Roots
from .instructions import instructions_tool
from .listing import Warn, read_pages, skip_invalid_tools, supply_content
from .questions import Questions
from .redaction import Secrets
from .transport import Transport, own_words

logger = logging.getLogger(__name__)

# Seconds between attempts to connect. They double: a restart is noticed soon, and an outage costs little.
FIRST_DELAY = 0.25
MAX_DELAY = 30.0
# An attempt goes on past the start-up limit, as npx and uvx may first have to download the server.
MIN_CONNECT_LIMIT = 120.0
MIN_LIST_LIMIT = 10.0  # A short call_timeout is for calls. A long list of tools still needs time.
_STEADY = 10.0  # A connection that lasted this long resets the back-off.
_SHORT_DELAY = 2.0  # A call waits for a reconnection that is due within this time.
_LIST_PAUSE = 0.1  # Bounds the work for a server that announces changes without end.
_ROOTS_PAUSE = 0.25  # MCP does not say when roots have taken effect. The filesystem server first checks them.
_LOST = "the connection was lost"

Send: TypeAlias = Callable[..., Awaitable[Any]]
"""Sends one request on a session. A later round adds `input_responses=` and `request_state=`."""


class Unavailable(Exception):
    """There is no session to send a request on. Its argument says why."""


class Connection:
    """One configured server, through all its restarts.

    Attributes:
        problem: Why it cannot be used now, or None. Any thread may read it.
        tried: Set once the first attempt has succeeded or failed.
        telling: Held while the server is told other roots.
        offers: Its capabilities, as last seen.
    """

    def __init__(
        self,
        key: str,
        config: ProxyConfig,
        secrets: Secrets,
        publish: Callable[[list[McpTool], Warn], Awaitable[None]] | None,
        roots: Roots = (),
    ) -> None:
        self.key = key
        self.problem: str | None = "it is still starting"
        self.tried = asyncio.Event()
        self._config, self._secrets, self._publish = config, secrets, publish
        self._client: Client | None = None
        self._attempt: anyio.CancelScope | None = None
        self._ready_at = math.inf
        self._patience = math.inf  # Until then, a call waits for the attempt under way.
        self._settled = asyncio.Event()
        self._stale = asyncio.Event()
        self._asked: list[asyncio.Event] = []  # Refreshes that wait for the next listing,
        self._answering: list[asyncio.Event] = []  # and for the one under way.
        self._warned: set[str] = set()
        self._outage: set[str] = set()
        self.offers = ServerCapabilities()
        self.questions = Questions(config.servers[key], roots, config.call_timeout, self._retire)
        self._transport: Transport | None = None
        self._retired = False  # The session takes no more requests, and is replaced when it has none left.
        self._used = False
        self.telling = asyncio.Lock()

    async def run(self) -> None:
        """Connect, and reconnect with back-off, until cancelled."""
        CALLER.set(PROGRAM)  # It may have been started by a client's request.
        delay = FIRST_DELAY
        try:
            if problem := self._config.servers[self.key].problem:  # No later attempt could go better.
                self._settle(problem)
                logger.warning("%s", printable(self.unavailable()))
                await anyio.sleep_forever()
            while True:
                self._ready_at = math.inf
                transport = Transport(self.key, self._config.servers[self.key], self._secrets, self._drop)
                self._transport, self._retired = transport, False
                problem = await self._connect(transport)
                if self._ready_at == math.inf and transport.fall_back():
                    problem = await self._connect(transport)
                if self._retired:
                    continue
                if self._ready_at == math.inf:
                    self._settle(problem)
                elif time.monotonic() - self._ready_at > _STEADY:
                    delay = FIRST_DELAY
                if delay > _SHORT_DELAY:
                    self._settle(problem)
                said = f" (it last wrote {transport.last_words!r})" if transport.last_words else ""
                if problem not in self._outage:
                    self._outage.add(problem)
                    logger.warning("MCP server %r is not available: %s%s.", self.key, problem, said)
                if not self._asked:
                    self._stale.clear()
                await _wait(self._stale, delay)
                delay = min(delay * 2, MAX_DELAY)
        finally:
            self._client = None
            self._answering += self._asked
            self._settle("it was closed")

    async def refresh(self) -> None:
        """List the tools again or, if the server is down, try it now."""
        if self._config.servers[self.key].problem:
            return
        self._asked.append(done := asyncio.Event())
        self._stale.set()
        await _wait(done, self._list_limit if self._client else self._config.startup_timeout)

    def expect(self, capabilities: ClientCapabilities) -> None:
        """Declare what the clients answer. A session that was told otherwise is replaced, if still unused."""
        self.questions.expected = capabilities
        if self._client and not self._used and self._is_outdated():
            self._retire()

    async def send(self, caller: Caller, subject: str, send: Send) -> Any:
        """Send it once. A server that forgot the session has not run it, and gets it on a new one."""
        may_renew = True
        while True:
            client = await self.ready()
            try:
                if client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    return await send(client.session)
                async with self.questions.turns.take(caller, subject):
                    if client is self._client:  # It may have been replaced during the wait for a turn.
                        self._used = True
                        return await send(client.session)
            except MCPError as error:
                if not self._has_expired(error):
                    raise
                if client is self._client and (attempt := self._attempt):
                    self._retire()  # Other requests get a moment to hear that they were not run either.
                    asyncio.get_running_loop().call_later(_SHORT_DELAY, attempt.cancel)
                if not may_renew:
                    raise Unavailable(f"MCP server '{self.key}' forgot a new session too.") from None
                may_renew = False
            finally:
                self._end_if_retired()

    async def ready(self) -> Client:
        if self._client is None:
            await _wait(self._settled, min(self._patience - time.monotonic(), self._config.startup_timeout))
        if self._client is None:
            raise Unavailable(self.unavailable())
        return self._client

    async def tell(self, roots: Roots, must_ask: bool) -> None:
        """See that the server has these roots. One that does not follow a change is started anew."""
        questions = self.questions
        is_new = self._client is None
        client = await self.ready()
        if roots != questions.roots:
            is_new, questions.roots = True, roots
            questions.told.clear()
            await client.session.send_notification(RootsListChangedNotification())
            await _wait(questions.told, _SHORT_DELAY if must_ask else 0)
            if must_ask and not questions.told.is_set():
                self._retire()
                await self.ready()
        if is_new:
            await _wait(questions.told, _SHORT_DELAY if must_ask else 0)
            await anyio.sleep(_ROOTS_PAUSE)

    def unavailable(self) -> str:
        return f"MCP server '{self.key}' is not available: {self.problem or 'it is reconnecting'}."

    def failure(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            self._stale.set()  # A listing tells a slow tool from a hung server.
            return f"timed out after {self._config.call_timeout:g} s. It may still have taken effect."
        if isinstance(error, MCPError) and error.code == URL_ELICITATION_REQUIRED:
            return (
                f"needs the user to open a page first: {shorten(self._secrets.hide(str(error.data)), 2_000)}"
            )
        if not is_lost(error) or own_words(error, self.key):
            return f"failed: {self._describe(error)}."
        self._stale.set()
        return f"failed: {_LOST}. It may still have taken effect, and was not retried."

    def _has_expired(self, error: MCPError) -> bool:
        # MCP asks for status 404, but servers built on the TypeScript SDK's examples answer 400.
        refused = self._transport is not None and self._transport.refusal == 400
        return isinstance(error, SessionNotFoundError) or (refused and "session" in error.message.lower())

    def _is_outdated(self) -> bool:
        questions = self.questions
        return questions.declared not in (None, questions.capabilities(questions.expected))

    async def _connect(self, transport: Transport) -> str:
        """Serve one connection for as long as it lasts, and say why it ended."""
        limit = max(self._config.startup_timeout, MIN_CONNECT_LIMIT)
        self._begin_listing()
        try:
            client = Client(
                transport.open(),
                cache=None,
                validate_tool_results=False,  # Results pass through as they are.
                message_handler=self._on_message,
                list_roots_callback=self.questions.on_list_roots,
                elicitation_callback=self.questions.on_elicit,
                middleware=[self.questions.declare, partial(skip_invalid_tools, self._warn), supply_content],
            )
            with anyio.move_on_after(limit) as self._attempt:
                async with client, anyio.create_task_group() as group:
                    try:
                        if self._is_outdated():  # The first client came during the handshake.
                            self._retired = True
                            return ""
                        self.offers = client.server_capabilities
                        await self._subscribe(client, group)
                        await self._list(client)
                        self._attempt.deadline = math.inf
                        self._client, self._ready_at = client, time.monotonic()
                        self._outage.clear()  # The next outage is news again.
                        self._settle(None)
                        await self._follow(client)
                    finally:
                        self._withdraw()
        except Exception as error:
            return transport.why_refused() or self._describe(error)
        if self._ready_at != math.inf:
            return _LOST
        timed_out = anyio.current_time() >= self._attempt.deadline
        return f"it did not start within {limit:g} s" if timed_out else "it ended before it was ready"

    async def _follow(self, client: Client) -> None:
        while True:
            await self._stale.wait()
            try:
                with anyio.fail_after(self._list_limit):
                    await self._list(client)
            except (MCPError, ValidationError) as error:
                if is_lost(error) or (isinstance(error, MCPError) and self._has_expired(error)):
                    raise
                self._warn(f"its tools stay as they were, as listing them failed: {self._describe(error)}")
            if not self._retired:
                self._settle(None)
            await anyio.sleep(_LIST_PAUSE)

    async def _list(self, client: Client) -> None:
        self._begin_listing()
        try:
            tools = await read_pages(lambda page: client.session.list_tools(params=page), "tools", self._warn)
        except MCPError as error:
            if error.code != METHOD_NOT_FOUND or client.server_capabilities.tools is not None:
                raise
            tools = []  # A server of resources or prompts alone.
        if self._publish is None or self._retired:  # What a session with a client's roots lists is private.
            return
        instructions = instructions_tool(self.key, client.instructions, tools)
        try:
            await self._publish([*tools, instructions] if instructions else tools, self._warn)
        except (DatabaseError, ModelError) as error:  # The server itself is fine, so it stays connected.
            self._warn(f"its tools stay as they were, until they can be shared: {str(error).rstrip('.')}")
            asyncio.get_running_loop().call_later(_SHORT_DELAY, self._stale.set)

    async def _subscribe(self, client: Client, group: TaskGroup) -> None:
        """Listen for changes to the tools. The current revision of MCP sends them only if asked."""
        tools = client.server_capabilities.tools
        if client.protocol_version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
            group.start_soon(self._listen, client)
            await _wait(self._stale, _SHORT_DELAY)  # Listing before it is open would mean listing twice.

    async def _listen(self, client: Client) -> None:
        delay = FIRST_DELAY
        while True:
            opened = time.monotonic()
            with suppress(Exception):  # The listing below finds out whether the server is gone.
                async with client.listen(tools_list_changed=True) as changes:
                    self._stale.set()
                    async for _ in changes:
                        self._stale.set()
            self._stale.set()
            delay = FIRST_DELAY if time.monotonic() - opened > _STEADY else min(delay * 2, MAX_DELAY)
            await anyio.sleep(delay)

    async def _on_message(self, message: object) -> None:
        if isinstance(message, ToolListChanged):
            self._stale.set()

    @property
    def _list_limit(self) -> float:
        # At least a call's limit, since a server that runs one request at a time may be busy with a call.
        return max(self._config.call_timeout, MIN_LIST_LIMIT)

    def _begin_listing(self) -> None:
        self._stale.clear()
        self._answering += self._asked
        self._asked = []

    def _retire(self) -> None:
        self._retired = True
        self._withdraw()
        self._end_if_retired()

    def _end_if_retired(self) -> None:
        if self._retired and not self.questions.turns.running:
            self._drop()

    def _drop(self) -> None:
        self._withdraw()
        if self._attempt:
            self._attempt.cancel()

    def _withdraw(self) -> None:
        if self._client:
            self._client, self.problem = None, None if self._retired else f"{_LOST}; reconnecting"
            self._patience = time.monotonic() + self._config.startup_timeout
            self._settled.clear()

    def _settle(self, problem: str | None) -> None:
        self.problem = problem
        for event in (self.tried, self._settled, *self._answering):
            event.set()
        self._answering = []

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if words := own_words(error, self.key):
            return self._secrets.hide(words)
        if isinstance(error, LineTooLong):
            return str(error)
        if isinstance(error, TimeoutError):
            return "it stopped answering"
        if is_lost(error):
            return f"it cannot be reached ({type(error.__cause__).__name__})" if error.__cause__ else _LOST
        # The text of these quotes pieces of the answer.
        if isinstance(error, ValidationError) or (isinstance(error, MCPError) and error.code == PARSE_ERROR):
            return "its answer is not valid MCP"
        text = error.message if isinstance(error, MCPError) else f"{type(error).__name__}: {error}"
        return shorten(self._secrets.hide(text), 500).rstrip(".")

    def _warn(self, problem: str) -> None:
        """Log a warning, unless an earlier listing gave the same one."""
        if problem not in self._warned and len(self._warned) < 1_000:
            self._warned.add(problem)
            text = shorten(self._secrets.hide(problem), 1_500)
            logger.warning("MCP server %r: %s.", self.key, printable(text))


def is_lost(error: BaseException) -> bool:
    return isinstance(error, (ConnectionClosedError, SessionNotFoundError))


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with anyio.move_on_after(seconds):
        await event.wait()

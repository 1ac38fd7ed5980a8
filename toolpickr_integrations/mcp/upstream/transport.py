"""The streams to one MCP server, over stdio, Streamable HTTP or SSE."""

import asyncio
import logging
import math
import os
import shlex
import shutil
import sys
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from ..._support.text import shorten
from .._compat import BOUNDED_UTF8, MAX_MESSAGE
from ..config.servers import ServerConfig
from .oauth import has_credentials, stored_auth
from .redaction import Secrets

logger = logging.getLogger(__name__)

_LAUNCHER = Path(__file__).with_name("launcher.py")
_MAX_LOG_LINE = 2**16  # Bytes. A server may write to its log without ever ending a line.
_FLOOD = 1_000  # After this many lines of junk in a row, a server is read slowly.
_NOT_STREAMABLE = (400, 404, 405)  # The statuses after which the specification has a client try SSE.
_SSE_GREETING = 10.0  # Seconds. An SSE server names its endpoint at once; any other stream never will.
_Streams = tuple[Any, Any]


class UpstreamFault(Exception):
    """Why a server cannot be used, in our own words."""


class _ReplyTooLarge(UpstreamFault, httpx2.RequestError):
    """As a request error, it fails that one request and leaves the connection open."""


def own_words(error: BaseException, key: str) -> str | None:
    """The reason for a fault of ours or of OAuth, which the SDK may report as a lost connection."""
    for cause in (error, error.__cause__):
        if isinstance(cause, AuthorizationRequiredError):
            return f"its sign-in has expired, or does not cover this. {_advice(key)}"
        if isinstance(cause, UpstreamFault | OAuthError):
            return str(cause)
    return None


def _advice(key: str) -> str:
    return f"To sign in, run: toolpickr login CONFIG {shlex.quote(key)}"


def _limit_size(response: httpx2.Response) -> None:
    """Bound a reply that is read whole, after unzipping. The SDK bounds only the events of a stream."""
    if response.is_success and response.headers.get("content-type", "").lower().startswith(
        "text/event-stream"
    ):
        return
    unbounded = response.aiter_bytes

    async def bounded(chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
        size = 0
        async with aclosing(unbounded(chunk_size)) as parts:
            async for part in parts:
                if (size := size + len(part)) > MAX_MESSAGE:
                    raise _ReplyTooLarge(f"it sent a reply of more than {MAX_MESSAGE:,} bytes")
                yield part

    response.aiter_bytes = bounded  # type: ignore[method-assign]


class Transport:
    """One attempt to reach a server.

    Attributes:
        last_words: The latest line on the server's standard error.
        refusal: The status of the latest POST or SSE stream, if that failed. The SDK's error leaves it out.
    """

    def __init__(self, key: str, server: ServerConfig, secrets: Secrets, on_end: Callable[[], None]) -> None:
        self._key, self._server, self._secrets, self._on_end = key, server, secrets, on_end
        self.last_words = ""
        self.refusal: int | None = None
        self._sse = server.sse
        self._first_refusal: int | None = None

    def fall_back(self) -> bool:
        """Change to SSE if the server has refused Streamable HTTP. Configs seldom say which it speaks."""
        if self._sse or self.refusal not in _NOT_STREAMABLE:
            return False
        self._sse, self._first_refusal = True, self.refusal
        return True

    def why_refused(self) -> str | None:
        """The HTTP status that ended the attempt, if one did."""
        if self.refusal == 401 and not has_credentials(self._server):
            return f"it answered with HTTP status 401. {_advice(self._key)}"
        status = self.refusal if self.refusal == 401 else self._first_refusal or self.refusal
        return f"it answered with HTTP status {status}" if status else None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[_Streams]:
        streams: AbstractAsyncContextManager[_Streams]
        streams = self._http(self._server.url) if self._server.url else self._stdio()
        async with streams as (source, write), anyio.create_task_group() as group:
            sink, read = anyio.create_memory_object_stream[Any]()
            with sink, read:
                group.start_soon(self._relay, source, sink)
                yield read, write
                group.cancel_scope.cancel()

    async def _relay(self, source: Any, sink: Any) -> None:
        """Pass messages on. The SDK's client would not tell us when an idle server ends."""
        warned, junk = False, 0
        try:
            async for message in source:
                if not isinstance(message, Exception):
                    junk = 0
                    await sink.send(message)
                elif warned:
                    if (junk := junk + 1) > _FLOOD:  # Read slowly, so that other servers get their turn.
                        await anyio.sleep(0.001)
                else:
                    warned = True
                    logger.warning("MCP server %r writes output that is not MCP. It is skipped.", self._key)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            pass
        sink.close()
        self._on_end()

    @asynccontextmanager
    async def _http(self, url: str) -> AsyncIterator[_Streams]:
        auth = await stored_auth(self._server)

        async def inspect(response: httpx2.Response) -> None:
            _limit_size(response)
            if auth:  # A server may quote the token in an error.
                self._secrets.add(response.request.headers.get("Authorization", "").split()[1:])
            posted = response.request.method == "POST"
            if posted or self._sse:
                self.refusal = response.status_code if response.is_error else None
            if self._sse and posted and response.is_error and not (auth and self.refusal in (401, 403)):
                self._on_end()  # The SDK sends no more after this, and leaves its caller waiting.

        client = httpx2.AsyncClient(
            headers=dict(self._server.headers),
            auth=auth,
            timeout=httpx2.Timeout(30, read=None),  # Requests have their own limits; streams may idle.
            event_hooks={"response": [inspect]},
        )
        if self._sse:
            with anyio.fail_after(_SSE_GREETING) as greeting:
                opening = sse_client(
                    url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=MAX_MESSAGE
                )
                async with opening as streams:
                    greeting.deadline, self._first_refusal = math.inf, None
                    yield streams
            return
        async with (
            client,
            streamable_http_client(
                url, http_client=client, max_sse_event_size=MAX_MESSAGE, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[_Streams]:
        server = self._server
        command = [server.command or "", *server.args]
        if server.cwd and not os.path.isdir(server.cwd):
            raise UpstreamFault("its working folder (cwd) does not exist")
        if sys.platform == "linux":
            program = os.path.join(server.cwd or "", command[0]) if os.sep in command[0] else command[0]
            if not shutil.which(program, path=server.env.get("PATH")):
                first, space, _ = self._secrets.hide(command[0]).partition(" ")  # The rest may be a key.
                name = shorten(first, 100) + (" ..." if space else "")
                fix = 'Put its arguments in "args"' if space else "Install it, or give its full path"
                raise UpstreamFault(f"its command {name!r} was not found, or is not executable. {fix}")
            command = [sys.executable, "-I", "-S", str(_LAUNCHER), *command]
        parameters = StdioServerParameters(
            command=command[0], args=command[1:], env=dict(server.env), cwd=server.cwd, encoding=BOUNDED_UTF8
        )
        with self._log_pipe() as pipe:
            async with stdio_client(parameters, pipe) as streams:
                yield streams

    @contextmanager
    def _log_pipe(self) -> Iterator[TextIO]:
        """The server's standard error. Closing its other end is the launcher's sign to clear up."""
        read_end, write_end = os.pipe()
        pending = b""

        def read() -> bool:
            nonlocal pending
            chunk = os.read(read_end, _MAX_LOG_LINE)
            *lines, pending = (pending + chunk).split(b"\n")
            pending = pending[:_MAX_LOG_LINE]
            for line in filter(bytes.strip, lines):
                self.last_words = shorten(self._secrets.hide(line.decode(errors="replace").strip()), 1_000)
                logger.info("MCP server %r wrote: %r", self._key, self.last_words)
            return bool(chunk)

        def read_to_end() -> None:
            while read():
                pass
            os.close(read_end)

        with open(write_end, "w") as pipe:
            if sys.platform == "win32":  # Its event loop cannot watch a pipe.
                threading.Thread(target=read_to_end, daemon=True).start()
                yield pipe
                return
            loop = asyncio.get_running_loop()
            loop.add_reader(read_end, read)
            try:
                yield pipe
            finally:
                loop.remove_reader(read_end)
                os.close(read_end)

"""The streams to one MCP server, over stdio or Streamable HTTP."""

import asyncio
import logging
import os
import shutil
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from ..._support.text import shorten
from .._compat import BOUNDED_UTF8, MAX_MESSAGE
from ..config.servers import ServerConfig
from .redaction import Secrets

logger = logging.getLogger(__name__)

_LAUNCHER = Path(__file__).with_name("launcher.py")
_MAX_LOG_LINE = 2**16  # Bytes. A server may write to its log without ever ending a line.
_FLOOD = 1_000  # After this many lines of junk in a row, a server is read slowly.
_Streams = tuple[Any, Any]


class UpstreamFault(Exception):
    """Why a server cannot be used, in our own words."""


class Transport:
    """One attempt to reach a server.

    Attributes:
        last_words: The latest line on the server's standard error.
        refusal: The status of the latest HTTP POST, if that failed. The SDK's error leaves it out.
    """

    def __init__(self, key: str, server: ServerConfig, secrets: Secrets, on_end: Callable[[], None]) -> None:
        self._key, self._server, self._secrets, self._on_end = key, server, secrets, on_end
        self.last_words = ""
        self.refusal: int | None = None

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
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self.refusal = response.status_code if response.is_error else None

        client = httpx2.AsyncClient(
            headers=dict(self._server.headers),
            timeout=httpx2.Timeout(30, read=None),  # Requests have their own limits; streams may idle.
            event_hooks={"response": [note_status]},
        )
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

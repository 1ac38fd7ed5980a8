"""The streams to one MCP server, over stdio or Streamable HTTP."""

import asyncio
import codecs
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
from ..config.servers import ServerConfig
from .redaction import Secrets

logger = logging.getLogger(__name__)

_LAUNCHER = Path(__file__).with_name("launcher.py")
MAX_MESSAGE = 128 * 2**20  # Bytes. The SDK's 1 MiB for an event is less than a screenshot.
_BOUNDED_UTF8 = "toolpickr_bounded_utf8"
_MAX_LOG_LINE = 2**16
_FLOOD = 1_000  # Lines of junk in a row.
_Streams = tuple[Any, Any]


class UpstreamFault(Exception):
    """Why a server cannot be used, in our own words."""


class _BoundedLines(codecs.BufferedIncrementalDecoder):
    """UTF-8 in lines of limited length. The SDK has no such limit, and its codec is the one way in."""

    _length = 0

    def _buffer_decode(self, data: Any, errors: str, final: bool) -> tuple[str, int]:
        text, used = codecs.utf_8_decode(data, errors, final)
        first, last = data.find(b"\n"), data.rfind(b"\n")
        if self._length + (used if first < 0 else first) > MAX_MESSAGE:
            raise UpstreamFault(f"it wrote a line of more than {MAX_MESSAGE:,} bytes")
        self._length = self._length + used if last < 0 else used - last - 1
        return text, used


_UTF8 = codecs.lookup("utf-8")
codecs.register(
    {_BOUNDED_UTF8: codecs.CodecInfo(_UTF8.encode, _UTF8.decode, incrementaldecoder=_BoundedLines)}.get
)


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
            command=command[0], args=command[1:], env=dict(server.env), cwd=server.cwd, encoding=_BOUNDED_UTF8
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

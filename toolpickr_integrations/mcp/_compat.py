"""What this package relies on in the MCP SDK beyond its public API. tests/mcp/test_compat.py names each."""

import codecs
from typing import Any

MAX_MESSAGE = 128 * 2**20  # Bytes. The SDK's 1 MiB for an event is less than a screenshot.

# The loggers of the SDK and of its HTTP client. A logger's filter does not apply to its children.
STDIO_LOGGER = "mcp.client.stdio"
LOGGERS = (
    *("client", "httpx2", "mcp.shared._middleware", "mcp.shared.dispatcher", "mcp.shared.jsonrpc_dispatcher"),
    *(STDIO_LOGGER, "mcp.client.client", "mcp.client.sse", "mcp.client.streamable_http"),
    *(f"httpcore2.{name}" for name in ("connection", "http11", "http2", "proxy", "socks")),
)

# The SDK reads a server's lines with no limit on their length, and the name of an encoding is the only
# hook that it offers. Python registers a codec for the whole process, so this one has a name of its own.
BOUNDED_UTF8 = "toolpickr_bounded_utf8"


class LineTooLong(Exception):
    """A server wrote a line of more than `MAX_MESSAGE` bytes."""


class _BoundedLines(codecs.BufferedIncrementalDecoder):
    """Decodes UTF-8, and raises `LineTooLong`."""

    _length = 0

    def _buffer_decode(self, data: Any, errors: str, final: bool) -> tuple[str, int]:
        text, used = codecs.utf_8_decode(data, errors, final)
        first, last = data.find(b"\n"), data.rfind(b"\n")
        if self._length + (used if first < 0 else first) > MAX_MESSAGE:
            raise LineTooLong(f"it wrote a line of more than {MAX_MESSAGE:,} bytes")
        self._length = self._length + used if last < 0 else used - last - 1
        return text, used


_UTF8 = codecs.lookup("utf-8")
codecs.register(
    {BOUNDED_UTF8: codecs.CodecInfo(_UTF8.encode, _UTF8.decode, incrementaldecoder=_BoundedLines)}.get
)

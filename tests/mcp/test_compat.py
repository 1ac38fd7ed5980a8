"""Each thing that `mcp/_compat.py` relies on. A failure here names what a new SDK has changed."""

import codecs
import importlib
import inspect
import logging
import sys

import pytest
from mcp.client.stdio import StdioServerParameters, stdio_client

from toolpickr_integrations.mcp import _compat


@pytest.mark.parametrize("name", [name for name in _compat.LOGGERS if name.startswith("mcp.")])
def test_the_sdk_logs_under_these_names(name):
    assert importlib.import_module(name).logger is logging.getLogger(name)


def test_the_sdks_session_logs_as_client():
    assert 'getLogger("client")' in inspect.getsource(importlib.import_module("mcp.client.session"))


def test_the_codec_limits_each_line(monkeypatch):
    monkeypatch.setattr(_compat, "MAX_MESSAGE", 6)
    decoder = codecs.getincrementaldecoder(_compat.BOUNDED_UTF8)()
    assert [decoder.decode(part) for part in ("東京\n".encode(), b"abc", b"def")] == ["東京\n", "abc", "def"]
    with pytest.raises(_compat.LineTooLong):
        decoder.decode(b"g")


async def test_the_sdk_decodes_a_servers_output_with_the_codec(monkeypatch):
    decoded = []
    decode = _compat._BoundedLines._buffer_decode
    monkeypatch.setattr(
        _compat._BoundedLines, "_buffer_decode", lambda *given: decoded.append(given[1]) or decode(*given)
    )
    server = StdioServerParameters(
        command=sys.executable, args=["-c", "print(7)"], encoding=_compat.BOUNDED_UTF8
    )
    async with stdio_client(server, sys.__stderr__) as (read, _):
        await read.receive()
    assert b"".join(decoded).strip() == b"7"

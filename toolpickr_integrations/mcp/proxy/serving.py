"""Running the proxy over stdio or Streamable HTTP."""

import asyncio
import hmac
import ipaddress
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout

import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..._support.loop import DaemonPool
from ...errors import ConfigurationError
from .server import ProxyServer, Source, create_server

logger = logging.getLogger(__name__)

TOKEN_VARIABLE = "TOOLPICKR_TOKEN"
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]


def run_stdio_server(source: ProxyServer | Source) -> None:
    """Serve until stdin ends. Whatever else is printed meanwhile goes to stderr.

    SIGTERM, SIGINT and SIGHUP end the upstreams and then the process.

    Args:
        source: What `create_server` returns, or anything that it takes.
    """
    server = _as_server(source)

    async def serve() -> None:
        # Frameworks run their sync tools on the loop's pool, and one that hangs there would hold up the exit.
        asyncio.get_running_loop().set_default_executor(DaemonPool())
        async with stdio_server() as (read, write):
            # The SDK diverts the descriptor only while it serves. Python's buffer, and a handler that is
            # still running at the end, would reach the client after that.
            sys.stdout.flush()
            diverted.enter_context(redirect_stdout(sys.stderr))
            await server.run(read, write, server.create_initialization_options())

    with _ending_on_signals(server), ExitStack() as diverted:
        asyncio.run(serve())


def run_http_server(
    source: ProxyServer | Source, *, host: str = "127.0.0.1", port: int = 8000, origins: Sequence[str] = ()
) -> None:
    """Serve Streamable HTTP at `/mcp` until a signal ends the upstreams and the process.

    If `TOOLPICKR_TOKEN` is set, every request must carry it as a bearer token.

    Args:
        source: What `create_server` returns, or anything that it takes.
        host: An address other than loopback needs the token.
        port: Zero picks a free one, which is logged.
        origins: Web origins to accept besides those on loopback, such as "https://app.example.com".
    """
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    host = host.strip().strip("[]")
    if not token and not _is_loopback(host):
        raise ConfigurationError(
            f"Serving on {host!r} would let other machines run every tool. Set {TOKEN_VARIABLE} to a long "
            "random secret, which clients then send as a bearer token, or serve on 127.0.0.1."
        )
    server = _as_server(source)
    address = f"[{host}]" if ":" in host else host
    names = {"127.0.0.1", "localhost", "[::1]"} | ({address} if _is_loopback(host) else set())
    hosts = [name + ports for name in names for ports in ("", ":*")]
    security = TransportSecuritySettings(
        allowed_hosts=hosts,
        allowed_origins=[f"http://{name}" for name in hosts] + [origin.rstrip("/") for origin in origins],
        # The names that others reach us by are not known here, and a rebound page has no token.
        validate_host=not token,
    )
    app: ASGIApp = server.streamable_http_app(transport_security=security)
    config = uvicorn.Config(
        _with_token(app, token) if token else app,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=2,  # A client's open stream would hold the shutdown for ever.
    )
    with _listen(host, port) as listener, _ending_on_signals(server):
        logger.info("Serving MCP at http://%s:%d/mcp", address, listener.getsockname()[1])
        uvicorn.Server(config).run([listener])


def _as_server(source: ProxyServer | Source) -> ProxyServer:
    return source if isinstance(source, ProxyServer) else create_server(source)


def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:  # Any other name may lead anywhere.
        return False


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"Cannot listen on {host}, port {port} ({error}). Choose another.") from None
    # Connections inherit this. Without it, each reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _with_token(app: ASGIApp, token: str) -> ASGIApp:
    expected = os.fsencode(token)
    refusal = PlainTextResponse("A valid bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        known = scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), expected)
        await (app if known or scope["type"] == "lifespan" else refusal)(scope, receive, send)

    return guarded


@contextmanager
def _ending_on_signals(server: ProxyServer) -> Iterator[None]:
    """On a signal, end the upstreams and exit at once. An orderly exit would wait for stdin."""

    def end(number: int) -> None:
        try:
            server.close_upstreams()
        finally:
            os._exit(128 + number)

    def on_signal(number: int, _: object) -> None:
        # On a thread, as the interrupted code may hold a lock that closing needs.
        threading.Thread(target=end, args=(number,), daemon=False).start()

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in _ENDING_SIGNALS:
                if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                    handlers.callback(signal.signal, number, signal.signal(number, on_signal))
        yield

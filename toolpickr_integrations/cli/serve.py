"""`toolpickr serve`."""

import logging
from pathlib import Path
from typing import Annotated

import typer


def serve(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="An MCP client's file of servers.")],
    http: Annotated[bool, typer.Option("--http", help="Serve Streamable HTTP instead of stdio.")] = False,
    host: Annotated[
        str | None, typer.Option(help="127.0.0.1 by default. Beyond loopback, set TOOLPICKR_TOKEN.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="8000 by default.")] = None,
    origin: Annotated[list[str] | None, typer.Option(help="A web origin to accept. Repeat for more.")] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Offer only tools that are marked as read-only.")
    ] = False,
) -> None:
    """Put MCP servers behind one proxy with six tools."""
    from ..mcp import read_config, run_http_server, run_stdio_server

    logging.getLogger("toolpickr_integrations.mcp").setLevel(logging.INFO)
    settings = read_config(config)
    if read_only:
        settings = settings.model_copy(update={"read_only": True})
    if http or host is not None or port is not None or origin:
        host, port = "127.0.0.1" if host is None else host, 8000 if port is None else port
        run_http_server(settings, host=host, port=port, origins=origin or ())
    else:
        run_stdio_server(settings)

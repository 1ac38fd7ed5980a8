"""`toolpickr login`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from .._support.text import printable


def log_in(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="An MCP client's file of servers.")],
    server: Annotated[str, typer.Argument(metavar="SERVER", help="The key of a remote server in it.")],
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Sign in on another machine, and paste the result here.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Revoke and delete the server's tokens.")] = False,
) -> None:
    """Sign in to a remote MCP server with OAuth."""
    from ..mcp.upstream.oauth import login, logout

    if undo:
        typer.echo("Signed out." if asyncio.run(logout(config, server)) else "You were not signed in.")
        return
    asyncio.run(login(config, server, ask=_ask if no_browser else None))
    typer.echo("Signed in. A running proxy connects within 30 seconds.")


def _ask(address: str) -> str:
    typer.echo(f"Open this in any browser:\n\n{printable(address)}\n\nIt ends on a page that does not load.")
    return str(typer.prompt("Paste that page's address"))

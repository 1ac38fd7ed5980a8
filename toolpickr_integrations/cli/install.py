"""`toolpickr install`."""

from pathlib import Path
from typing import Annotated

import typer

from .._support.text import printable


def install_proxy(
    client: Annotated[
        str, typer.Argument(metavar="CLIENT", help="claude-desktop, claude-code, cursor or vscode.")
    ],
    config: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The client's file. The default is the user's own.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Make the change without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the change.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Give the servers back to the client.")] = False,
) -> None:
    """Put the MCP proxy in front of a client's servers."""
    from ..mcp import install

    def confirm(change: object) -> bool:
        typer.echo(str(change))
        return yes or typer.confirm("Make this change?", abort=True)

    change = install(client, config=config, dry_run=dry_run, undo=undo, confirm=confirm)
    if not change.applied:
        typer.echo(str(change))
        if dry_run:
            typer.echo("This was a dry run: nothing was written.")
        return
    for backup in change.backups:
        typer.echo(printable(f"Backup: {backup}"))
    typer.echo("Done. Restart the client." + ("" if undo else " The same command with --undo reverses this."))

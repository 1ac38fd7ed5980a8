"""`toolpickr reembed`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from ..models.loading import DEFAULT_EMBEDDER, model_or_none


def reembed(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL",
            envvar="TOOLPICKR_DATABASE_URL",
            help="The database. Use the variable to keep a password off the command line.",
        ),
    ],
    schema: Annotated[str, typer.Option(metavar="NAME", help="The catalog's schema.")] = "toolpickr",
    embedder: Annotated[
        str, typer.Option(metavar="PROVIDER/MODEL", help="The embedder to move to.")
    ] = DEFAULT_EMBEDDER,
) -> None:
    """Move a PostgreSQL catalog to another embedder, while it is in use."""
    from .. import postgres

    with redirect_stdout(sys.stderr):  # Model libraries may print while they load.
        moved = postgres.reembed(
            url, schema=schema, embedder=model_or_none(embedder), progress=sys.stderr.isatty()
        )
    typer.echo(f"The catalog in schema '{schema}' {'now' if moved else 'already'} uses this embedder.")

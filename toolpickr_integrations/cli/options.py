"""Arguments and options that mean the same in every subcommand."""

from pathlib import Path
from typing import Annotated

import typer

CatalogArgument = Annotated[
    Path,
    typer.Argument(metavar="CATALOG", help="A JSON, JSON Lines or YAML file of tools, or an MCP config."),
]
QueryArgument = Annotated[str, typer.Argument(metavar="QUERY", help="The request, in quotes.")]
MinScoreOption = Annotated[float | None, typer.Option(help="Leave out matches that score less.")]
KOption = Annotated[int, typer.Option("-k", "--k", metavar="N", help="How many tools to select.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
EmbedderOption = Annotated[
    str, typer.Option(metavar="PROVIDER/MODEL", help="The embedder, or 'none' to match words alone.")
]
RerankerOption = Annotated[
    str, typer.Option(metavar="cross_encoder/MODEL", help="A cross-encoder to rerank the best matches.")
]


def listed(options: list[str] | None) -> list[str]:
    """The values of an option that may be repeated, or hold several with commas between them."""
    return [value.strip() for option in options or () for value in option.split(",") if value.strip()]

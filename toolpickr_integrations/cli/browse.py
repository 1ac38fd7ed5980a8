"""`toolpickr browse`."""

import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from .._support.tables import print_table
from ..models.loading import DEFAULT_EMBEDDER, model_or_none
from ..selection.policy import BindingPolicy
from ..selection.selector import ToolSelector
from .catalogs import load_catalog
from .options import CatalogArgument, EmbedderOption, JsonOption


def browse(
    catalog: CatalogArgument,
    path: Annotated[
        str, typer.Argument(metavar="[PATH]", help="A group's path. The default is the top.")
    ] = "",
    as_json: JsonOption = False,
    embedder: EmbedderOption = DEFAULT_EMBEDDER,
) -> None:
    """Show the groups and tools under a path of the catalog's tree."""
    with redirect_stdout(sys.stderr):  # Model libraries may print while they load.
        policy = BindingPolicy(strict=True)  # A failing model is an error here, not another tree.
        selector = ToolSelector(load_catalog(catalog), embedder=model_or_none(embedder), policy=policy)
        page = selector.browse(path)
    if as_json:
        typer.echo(json.dumps(page.model_dump(), indent=2))
        return
    if page.groups:
        rows = [(group.path, group.count, group.label) for group in page.groups]
        print_table(("Path", "Tools", "Holds"), rows, longest=sys.maxsize)
    if page.tools:
        print_table(("Tool", "Summary"), [(card.id, card.summary) for card in page.tools])
    if not len(selector.catalog):
        typer.echo("The catalog has no tools.", err=True)

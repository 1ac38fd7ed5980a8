"""`toolpickr replay`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from ..evaluation import replay
from ..evaluation.report import ROWS
from ..models.loading import DEFAULT_EMBEDDER, model_or_none
from ..selection.selector import ToolSelector
from .catalogs import load_catalog
from .options import CatalogArgument, EmbedderOption, JsonOption, RerankerOption


def replay_runs(
    catalog: CatalogArgument,
    runs: Annotated[Path, typer.Argument(metavar="RUNS", help="A JSON or JSON Lines file of conversations.")],
    k: Annotated[
        int | None, typer.Option("-k", "--k", metavar="N", help="A fixed number of tools for each request.")
    ] = None,
    as_json: JsonOption = False,
    embedder: EmbedderOption = DEFAULT_EMBEDDER,
    reranker: RerankerOption = "none",
    rows: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many tools to list in each table.")
    ] = ROWS,
) -> None:
    """Replay an agent's recorded runs: how often its tools were ready, and at what cost."""
    with redirect_stdout(sys.stderr):  # Model libraries may print while they load.
        selector = ToolSelector(load_catalog(catalog), k, model_or_none(embedder), model_or_none(reranker))
        report = replay(selector, runs)
    if as_json:
        typer.echo(report.to_json())
    else:
        report.show(rows=rows)

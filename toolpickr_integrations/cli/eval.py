"""`toolpickr eval`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from ..evaluation import evaluate
from ..evaluation.report import ROWS
from ..evaluation.retrievers import DEFAULT_RETRIEVERS, NAMES, WORDS_ALONE
from ..models.cross_encoder import DEFAULT_RERANKER
from ..models.loading import DEFAULT_EMBEDDER, model_or_none
from .catalogs import load_catalog
from .options import CatalogArgument, JsonOption, RerankerOption, listed


def evaluate_catalog(
    catalog: CatalogArgument,
    cases: Annotated[
        Path,
        typer.Argument(
            metavar="CASES", help="A JSON, JSON Lines, YAML, CSV or TSV file of cases, or a usage log."
        ),
    ],
    k: Annotated[
        list[str] | None,
        typer.Option("-k", "--k", metavar="N", help="How many tools to select: 5, or several, as in 1,3,10."),
    ] = None,
    as_json: JsonOption = False,
    retrievers: Annotated[
        list[str] | None,
        typer.Option(
            "-r",
            "--retrievers",
            metavar="NAME",
            help=f"Any of {', '.join(NAMES)}. Repeat it, or put commas between names.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="The retriever that the others are compared with.")
    ] = None,
    embedder: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROVIDER/MODEL", help="The embedder, or 'none' for words alone. Repeat to compare."
        ),
    ] = None,
    reranker: RerankerOption = "none",
    rows: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many rows to list in each table of misses.")
    ] = ROWS,
    labels: Annotated[str, typer.Option(metavar="COLUMN", help="Where the needed tools are.")] = "relevant",
    details: Annotated[
        bool, typer.Option("--details", help="Add the leads, missed tools, confusions and changes.")
    ] = False,
) -> None:
    """Measure how often the right tools are selected, and list the misses."""
    if not all(count.isdecimal() for count in listed(k)):
        raise typer.BadParameter("give whole numbers, such as 5 or 1,3,10.", param_hint="-k")
    models = [model_or_none(name) for name in listed(embedder) or [DEFAULT_EMBEDDER]]
    cross_encoder = model_or_none(reranker)
    defaults = [
        *(DEFAULT_RETRIEVERS if any(models) else WORDS_ALONE),
        *["hybrid+rerank"] * bool(cross_encoder),
    ]
    with redirect_stdout(sys.stderr):  # Model libraries may print while they load.
        report = evaluate(
            load_catalog(catalog),
            cases,
            [*map(int, listed(k))] or None,
            listed(retrievers) or defaults,
            baseline=baseline,
            embedder=models,
            labels=labels,
            reranker=cross_encoder or DEFAULT_RERANKER,
        )
    if as_json:
        typer.echo(report.to_json())
    else:
        report.show(rows=rows, details=details)

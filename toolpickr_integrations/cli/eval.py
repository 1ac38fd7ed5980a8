"""`toolpickr eval`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from ..evaluation import evaluate
from ..evaluation.report import ROWS
from ..evaluation.retrievers import ALL_TOOLS, DEFAULT_RETRIEVERS, NAMES
from ..models.cross_encoder import DEFAULT_RERANKER
from ..models.loading import DEFAULT_EMBEDDER, model_or_none
from .catalogs import load_catalog
from .options import CatalogArgument, EmbedderOption, JsonOption, KOption, RerankerOption


def evaluate_catalog(
    catalog: CatalogArgument,
    cases: Annotated[
        Path, typer.Argument(metavar="CASES", help="A JSON, JSON Lines, YAML, CSV or TSV file of cases.")
    ],
    k: KOption = 5,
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
    embedder: EmbedderOption = DEFAULT_EMBEDDER,
    reranker: RerankerOption = "none",
    rows: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many rows to list in each table of misses.")
    ] = ROWS,
) -> None:
    """Measure how often the right tools are selected, and list the misses."""
    model, cross_encoder = model_or_none(embedder), model_or_none(reranker)
    names = [name for option in retrievers or () for name in option.split(",") if name.strip()]
    defaults = [
        *(DEFAULT_RETRIEVERS if model else (ALL_TOOLS, "bm25")),
        *["hybrid+rerank"] * bool(cross_encoder),
    ]
    with redirect_stdout(sys.stderr):  # Model libraries may print while they load.
        report = evaluate(
            load_catalog(catalog),
            cases,
            k,
            names or defaults,
            baseline=baseline,
            embedder=model,
            reranker=cross_encoder or DEFAULT_RERANKER,
        )
    if as_json:
        typer.echo(report.to_json())
    else:
        report.show(rows=rows)

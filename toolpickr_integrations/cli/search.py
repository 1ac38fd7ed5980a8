"""`toolpickr search`."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import typer

from .._support.tables import print_table
from ..models.loading import DEFAULT_EMBEDDER, model_or_none
from ..selection.policy import BindingPolicy
from ..selection.result import selection_table
from ..selection.selector import ToolSelector
from .catalogs import load_catalog
from .options import (
    CatalogArgument,
    EmbedderOption,
    JsonOption,
    KOption,
    MinScoreOption,
    QueryArgument,
    RerankerOption,
)


@contextmanager
def prepared_selector(
    catalog: Path, k: int | None, embedder: str, reranker: str, min_score: float | None
) -> Iterator[ToolSelector]:
    """A selector that is ready. Inside the block, whatever is printed goes to stderr."""
    with redirect_stdout(sys.stderr):  # Model libraries may print while they load.
        selector = ToolSelector(
            load_catalog(catalog),
            k=k,
            embedder=model_or_none(embedder),
            reranker=model_or_none(reranker),
            min_score=min_score,
            policy=BindingPolicy(strict=True),  # A failing model is an error here, not another ranking.
        )
        selector.prepare(progress=sys.stderr.isatty())
        yield selector


def search(
    catalog: CatalogArgument,
    query: QueryArgument,
    k: KOption = 5,
    as_json: JsonOption = False,
    embedder: EmbedderOption = DEFAULT_EMBEDDER,
    reranker: RerankerOption = "none",
    min_score: MinScoreOption = None,
) -> None:
    """Show the tools that would be selected for a request."""
    with prepared_selector(catalog, k, embedder, reranker, min_score) as selector:
        selection = selector.select(query)
    if as_json:
        rows = [
            {"id": m.tool.id, "name": m.tool.name, "namespace": m.tool.namespace, "score": m.score}
            for m in selection
        ]
        typer.echo(json.dumps(rows, indent=2))
    elif selection:
        table = selection_table(selection)
        print_table(table.columns, table.rows)
    else:
        typer.echo("No tool matches." if len(selector.catalog) else "The catalog has no tools.", err=True)

"""`toolpickr explain`."""

import json
from typing import Annotated

import typer

from ..models.loading import DEFAULT_EMBEDDER
from .options import (
    CatalogArgument,
    EmbedderOption,
    JsonOption,
    MinScoreOption,
    QueryArgument,
    RerankerOption,
)
from .search import prepared_selector


def explain(
    catalog: CatalogArgument,
    query: QueryArgument,
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool's name or id.")],
    k: Annotated[
        int | None, typer.Option("-k", "--k", metavar="N", help="The selector's k, if it has one.")
    ] = None,
    as_json: JsonOption = False,
    embedder: EmbedderOption = DEFAULT_EMBEDDER,
    reranker: RerankerOption = "none",
    min_score: MinScoreOption = None,
) -> None:
    """Show why a tool would be offered for a request, or why not."""
    with prepared_selector(catalog, k, embedder, reranker, min_score) as selector:
        explanation = selector.explain(query, tool)
    if as_json:
        typer.echo(json.dumps(explanation.to_dict(), indent=2))
    else:
        explanation.show()

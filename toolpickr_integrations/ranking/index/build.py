"""Building an `Index`, in the same way for every back end."""

import functools
from collections import ChainMap
from collections.abc import Mapping
from typing import cast

from ...models.base import Vectors
from ...tools.snapshot import Snapshot
from ..protocols import ScoreTexts
from ..scorers.dense import DenseIndex, DenseScorer, query_text
from ..scorers.learned import Pairs, UsageIndex, example_requests, labelled
from ..scorers.tool_list import ToolList
from ..scoring import Scoring
from .index import Index


def index_tools(tools: ToolList, scoring: Scoring, built: Mapping[str, ScoreTexts]) -> dict[str, ScoreTexts]:
    """Call `index(tools)` on each scorer that is not in `built`. One whose model fails is left out."""
    indexed = dict(built)
    for scorer in scoring.scorers:
        if tools and scorer.name not in built:
            function = scoring.failures.attempt(scorer.name, functools.partial(scorer.index, tools))
            if function is not None:
                indexed[scorer.name] = function
    return indexed


def build_index(
    snapshot: Snapshot,
    ids: list[str],
    scorers: Mapping[str, ScoreTexts],
    scoring: Scoring,
    pairs: Pairs,
    *known: Mapping[str, Vectors],
) -> tuple[Index, bool]:
    """An index of `scorers` and of the examples and learned `pairs`, and whether nothing failed.

    Args:
        ids: Those of the snapshot's tools, sorted.
        known: The vectors of learned requests that need not be embedded again.
    """
    tools = list(map(snapshot.tools.__getitem__, ids))
    dense = cast(DenseIndex | None, scorers.get(DenseScorer.name)) if scoring.encoder else None
    usage = None
    if requests := labelled(tools, ids, pairs):
        vectors = ChainMap(_example_vectors(snapshot), *known)  # type: ignore[arg-type]  # It is only read.
        build = functools.partial(UsageIndex, requests, tools, dense, vectors, scoring.weights)
        usage = scoring.failures.attempt("usage", build)
    if dense and dense.encoder.refusals:
        for request, (uses, owners) in requests.items():
            subject = f"an example or learned request of tool '{ids[(owners or uses[0][0])[0]]}'"
            dense.encoder.report_refusal(subject, query_text(request), private=True)
    complete = not tools or (len(scorers) == len(scoring.scorers) and bool(usage) == bool(requests))
    return Index(snapshot, ids, scorers, dense, usage), complete


def _example_vectors(snapshot: Snapshot) -> dict[str, Vectors]:
    """By text, the vectors of the examples that came with the tools."""
    return {
        request: vector
        for tool_id, vectors in snapshot.vectors.items()
        if len(vectors) > 1
        for request, vector in zip(example_requests(snapshot.tools[tool_id]), vectors[1:], strict=True)
    }

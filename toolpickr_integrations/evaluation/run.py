"""Running retrievers over cases."""

import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from .._support.checks import check_count
from .._support.tables import progress_bar
from .._support.text import shorten
from ..errors import ConfigurationError, UnknownToolError
from ..models.cross_encoder import DEFAULT_RERANKER
from ..ranking.protocols import Reranker
from ..selection.selector import ToolSelector
from ..tokens import is_estimate, schema_tokens
from ..tools.access import Access
from ..tools.catalog import Catalog
from ..tools.tool import Tool
from .cases import Case, CaseSource, CatalogSource, as_catalog, read_cases
from .report import Report
from .results import Outcome, Result
from .retrievers import (
    ALL_TOOLS,
    DEFAULT_RETRIEVERS,
    Retrievers,
    build_selector,
    forget_requests,
    label_retrievers,
)


def evaluate(
    catalog: CatalogSource,
    cases: CaseSource,
    k: int = 5,
    retrievers: Retrievers = DEFAULT_RETRIEVERS,
    *,
    baseline: str | None = None,
    embedder: object = ...,
    reranker: str | Reranker = DEFAULT_RERANKER,
    context: Any = None,
    depth: int = 20,
    seed: int = 0,
    progress: bool | None = None,
) -> Report:
    """Measure how often each retriever finds the tools that the cases need, and at what cost.

    Args:
        catalog: A `Catalog`, a list of tools, a catalog file or a `ToolRegistry`, whose `allow` holds
            for all retrievers but `ToolSelector`s.
        cases: A file, a list of dicts or a DataFrame; see `read_cases`.
        k: How many tools to select. It also stands in for a `ToolSelector`'s own k.
        retrievers: `all-tools`, `bm25`, `tfidf`, `fuzzy`, `embeddings`, `hybrid`, `hybrid+rerank`,
            `ToolSelector`s or edited `Catalog`s, as a list or by labels of your own.
        baseline: The label that the others are compared with. The default is the first that ranks.
        embedder: For all retrievers but `ToolSelector`s. The default is `ToolSelector`'s.
        reranker: For `hybrid+rerank`.
        context: Passed to `allow`.
        depth: How far the curves go. A depth of k saves a second search for each case.
        seed: Of the bootstrap.
        progress: Whether to show progress bars. By default, terminals and notebooks get them.
    """
    k, depth, seed = check_count("k", k), check_count("depth", depth), check_count("seed", seed, 0)
    labelled = label_retrievers(retrievers, embedder)
    if isinstance(catalog, ToolSelector) and catalog not in labelled.values():
        labelled[next(name for name in ("selector", "given selector") if name not in labelled)] = catalog
    if baseline is None:
        baseline = next((label for label in labelled if labelled[label] != ALL_TOOLS), next(iter(labelled)))
    elif not isinstance(baseline, str) or baseline not in labelled:
        raise ConfigurationError(
            f"The baseline {shorten(repr(baseline), 60)} is not evaluated. Use one of: {', '.join(labelled)}."
        )
    access = Access.of(as_catalog(catalog) if isinstance(catalog, (str, os.PathLike)) else catalog)
    catalog = access.catalog
    if not len(catalog):
        raise ConfigurationError("The catalog has no tools. Add some before you evaluate it.")
    checked = read_cases(cases, catalog)
    needed = {tool_id for case in checked for tool_id in case.relevant}
    for label, retriever in labelled.items():
        if not isinstance(retriever, str):
            _check_labels(label, as_catalog(retriever), needed)
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

    size = functools.cache(lambda tool: schema_tokens([tool]))
    allowed = {tool.id: schema_tokens([tool]) for tool in access.view(context).tools()}
    depth = min(max(k, depth), len(catalog))
    results = {}
    for label, retriever in labelled.items():
        outcomes: list[Outcome] | None = None
        searched = catalog
        if retriever != ALL_TOOLS:
            selector = build_selector(retriever, access, embedder, reranker)
            selector.prepare(progress=progress)
            selector.select("Warm up the models.", k, context)
            forget_requests(selector)
            outcomes, searched = [], selector.catalog
            with progress_bar(label, progress) as report:
                for case in checked:
                    outcomes.append(_run(selector, case, k, depth, context, size))
                    report(len(outcomes), len(checked))
        descriptions = {tool_id: searched[tool_id].description for tool_id in needed}
        results[label] = Result(checked, outcomes, k, depth, allowed, descriptions)
    return Report(results, checked, len(catalog), k, baseline, seed, is_estimate())


def _check_labels(label: str, catalog: Catalog, needed: set[str]) -> None:
    if lacking := sorted(needed - catalog.snapshot().tools.keys()):
        raise UnknownToolError(
            f"The catalog of {label!r} lacks tools that the cases need: {shorten(', '.join(lacking))}. "
            "Use the catalog that you evaluate, or one with the same ids."
        )


def _run(
    selector: ToolSelector, case: Case, k: int, depth: int, context: Any, size: Callable[[Tool], int]
) -> Outcome:
    request = case.request
    start = time.perf_counter()
    selection = selector.select(request, k, context)
    seconds = time.perf_counter() - start
    # The figures need a search of their own at k: a reranker sees more candidates in a deeper one.
    deeper = selector.select(request, depth, context).tools if depth > k else []
    ranking = list(dict.fromkeys([*selection.tools, *deeper]))[:depth]
    sent = {*selection.tools, *selection.prerequisites, *(selector.catalog[name] for name in selector.always)}
    ids = tuple(tool.id for tool in ranking)
    return Outcome(case, tuple(selection.ids), ids, tuple(map(size, ranking)), sum(map(size, sent)), seconds)

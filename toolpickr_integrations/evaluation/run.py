"""Running retrievers over cases."""

import functools
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._support.checks import check_count
from .._support.tables import progress_bar
from .._support.text import shorten
from ..errors import ConfigurationError, UnknownToolError
from ..models.cross_encoder import DEFAULT_RERANKER
from ..ranking.protocols import Reranker
from ..selection.selector import DEFAULT_K, ToolSelector
from ..tokens import is_estimate, schema_tokens
from ..tools.access import Access
from ..tools.catalog import Catalog
from ..tools.tool import Tool
from .cases import Case, CaseSource, CatalogSource, as_catalog, read_cases
from .report import Report
from .results import Allowance, Outcome, Result
from .retrievers import (
    ALL_TOOLS,
    DEFAULT_RETRIEVERS,
    WORDS_ALONE,
    Retriever,
    Retrievers,
    Variant,
    build_selector,
    forget_requests,
    label_retrievers,
    variants,
)


def evaluate(
    catalog: CatalogSource,
    cases: CaseSource,
    k: int | Iterable[int] | None = None,
    retrievers: Retrievers = DEFAULT_RETRIEVERS,
    *,
    baseline: str | None = None,
    embedder: object = ...,
    reranker: str | Reranker = DEFAULT_RERANKER,
    context: Any = None,
    labels: str = "relevant",
    depth: int = 20,
    seed: int = 0,
    progress: bool | None = None,
) -> Report:
    """Measure how often the model gets the tools that the cases need, and at what cost.

    Args:
        catalog: A `Catalog`, a list of tools, a catalog file or a `ToolRegistry`, whose `allow` holds
            for all retrievers but `ToolSelector`s.
        cases: A file, a list of dicts, a DataFrame or a `UsageLog`; see `read_cases`.
        k: How many tools to select, or several numbers to compare. The default leaves a `ToolSelector` as
            it is, and is 5 for the other retrievers.
        retrievers: `all-tools`, `bm25`, `tfidf`, `fuzzy`, `embeddings`, `hybrid`, `hybrid+rerank`,
            `ToolSelector`s or edited `Catalog`s, as a list or by labels of your own.
        baseline: The label that the others are compared with. The default is the first that ranks.
        embedder: For all retrievers but `ToolSelector`s. The default is `ToolSelector`'s. A list, or a
            mapping from labels, compares several.
        reranker: For `hybrid+rerank`.
        context: Passed to `allow`, for the cases that have none of their own.
        labels: The key or column of the needed tools; see `read_cases`.
        depth: How far the curves go. A depth of k saves a second search for each case.
        seed: Of the bootstrap.
        progress: Whether to show progress bars. By default, terminals and notebooks get them.
    """
    depth, seed = check_count("depth", depth), check_count("seed", seed, 0)
    if embedder is None and retrievers is DEFAULT_RETRIEVERS:
        retrievers = WORDS_ALONE
    labelled = label_retrievers(retrievers)
    if isinstance(catalog, ToolSelector) and catalog not in labelled.values():
        labelled[next(name for name in ("selector", "given selector") if name not in labelled)] = catalog
    compared = variants(labelled, k, embedder)
    baseline = _baseline(baseline, compared)
    access = Access.of(as_catalog(catalog) if isinstance(catalog, (str, os.PathLike)) else catalog)
    catalog = access.catalog
    if not len(catalog):
        raise ConfigurationError("The catalog has no tools. Add some before you evaluate it.")
    checked = read_cases(cases, catalog, labels=labels)
    checked = [replace(case, context=context) if case.context is None else case for case in checked]
    needed = {tool_id for case in checked for tool_id in case.relevant}
    for label, retriever in labelled.items():
        if not isinstance(retriever, str):
            _check_labels(label, as_catalog(retriever), needed)
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())

    size = functools.cache(lambda tool: schema_tokens([tool]))
    allowances = _allowances(access, checked, size)
    results: dict[str, Result] = {}
    for _, retriever, model, counts in compared:
        if retriever == ALL_TOOLS:
            results |= {label: Result(checked, None, None, 0, allowances, {}) for label in counts}
            continue
        built = build_selector(retriever, access, model, reranker)
        built.prepare(progress=progress)
        descriptions = {tool_id: built.catalog[tool_id].description for tool_id in needed}
        for label, count in counts.items():
            selector = built._unobserved()  # It shares the index, and the caller's selector keeps its k.
            if count:
                selector.k = count
            reach = min(max(selector.k, depth), len(catalog))
            selector.bind("Warm up the models.", checked[0].context)
            forget_requests(selector)
            outcomes = []
            with progress_bar(label, progress) as report:
                for case in checked:
                    outcomes.append(_run(selector, case, reach, size))
                    report(len(outcomes), len(checked))
            results[label] = Result(checked, outcomes, selector.k, reach, allowances, descriptions)
    first_k = next((result.k for result in results.values() if result.k), DEFAULT_K)
    notes = _log_notes(labelled) if any(case.logged for case in checked) else []
    if k is None:
        notes += _open_ended_notes(labelled)
    return Report(results, checked, len(catalog), first_k, baseline, seed, is_estimate(), notes)


def _baseline(given: object, compared: Sequence[Variant]) -> str:
    """The label that was given, or the first one of the retriever of that name."""
    labels = {label: variant for variant in compared for label in variant.counts}
    if given is None:
        return next((label for label in labels if labels[label].retriever != ALL_TOOLS), next(iter(labels)))
    if found := [label for label in labels if label == given] or [
        n for n in labels if labels[n].name == given
    ]:
        return found[0]
    raise ConfigurationError(
        f"The baseline {shorten(repr(given), 60)} is not evaluated. Use one of: {', '.join(labels)}."
    )


def _allowances(access: Access, cases: Sequence[Case], size: Callable[[Tool], int]) -> list[Allowance]:
    """What `all-tools` sends for each case. The catalog is read once for each context that differs."""
    totals: dict[object, tuple[int, int]] = {}
    allowances = []
    for case in cases:
        key: object = id(case.context)
        with suppress(TypeError, ValueError):  # Each row of a file has its own copy of a context.
            key = json.dumps(case.context) if access.allow else None
        view = access.view(case.context)
        if key not in totals:
            sizes = [size(tool) for tool in view.tools()]
            totals[key] = len(sizes), sum(sizes)
        allowances.append(Allowance(*totals[key], view.allowed(case.relevant)))
    return allowances


def _log_notes(labelled: Mapping[str, Retriever]) -> list[str]:
    return [
        "A usage log holds only the tools that the agent was given and called. It cannot show a tool that "
        "was needed but never offered, so the true recall may be much lower. Label requests to measure that.",
        *(
            f"{label!r} has learned from a usage log. If it is this one, it has seen the answers."
            for label, retriever in labelled.items()
            if isinstance(retriever, ToolSelector) and retriever._logs
        ),
    ]


def _open_ended_notes(labelled: Mapping[str, Retriever]) -> list[str]:
    """The title gives a k, which would be misread as the number of tools that these offer."""
    labels = [repr(label) for label, r in labelled.items() if isinstance(r, ToolSelector) and r._k is None]
    note = f"No k is set for {', '.join(labels)}. There, k = {DEFAULT_K} applies only to the ranks."
    return [note] if labels else []


def _check_labels(label: str, catalog: Catalog, needed: set[str]) -> None:
    if lacking := sorted(needed - catalog.snapshot().tools.keys()):
        raise UnknownToolError(
            f"The catalog of {label!r} lacks tools that the cases need: {shorten(', '.join(lacking))}. "
            "Use the catalog that you evaluate, or one with the same ids."
        )


def _run(selector: ToolSelector, case: Case, depth: int, size: Callable[[Tool], int]) -> Outcome:
    request, context = case.request, case.context
    start = time.perf_counter()
    bound = selector.bind(request, context)
    seconds = time.perf_counter() - start
    own = selector.catalog.snapshot().tools
    offered = {tool.id: size(tool) for tool in bound if tool.id in own}  # Not the search tool.
    # The ranks need a search of their own at k: a reranker sees more candidates in a deeper one.
    selection = selector.select(request, None, context)
    deeper = selector.select(request, depth, context).tools if depth > selector.k else []
    ranking = list(dict.fromkeys([*selection.tools, *deeper]))[:depth]
    return Outcome(
        case=case,
        offered=tuple(offered),
        pinned=tuple(tool_id for tool_id in selector.always if tool_id in offered),
        selected=tuple(selection.ids),
        ranking=tuple(tool.id for tool in ranking),
        sizes=tuple(map(size, ranking)),
        tokens=sum(offered.values()),
        seconds=seconds,
    )

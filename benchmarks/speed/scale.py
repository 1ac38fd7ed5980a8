"""One size of the enlarged catalog: written by one process, and measured in a fresh one."""

import json
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.peers.sets import read_rows
from toolpickr_integrations import Catalog

from .enlarged import EnlargedEmbedder, enlarge, original_name
from .ours import Counting, add_and_select, prepared, read_catalog
from .samples import WARM_UP
from .worker import peak_megabytes, timed

_FIELDS = ("name", "namespace", "description", "parameters")


class _FromCache(Counting):
    """Finds the enlarged catalog's vectors in the cache, without the memory that making them takes."""

    name = EnlargedEmbedder.name


def write_enlarged(source: str, copies: int, folder: str) -> dict[str, float]:
    """Write the tools and a warm cache for them. Returns the embedder's `distances`."""
    originals = list(read_catalog(source))
    tools, embedder = enlarge(originals, copies), EnlargedEmbedder(originals, copies)
    for copy in range(copies):  # One file would pass the limit on its size.
        part = tools[copy * len(originals) :][: len(originals)]
        lines = (json.dumps({name: getattr(tool, name) for name in _FIELDS}) for tool in part)
        Path(folder, f"tools-{copy}.jsonl").write_text("\n".join(lines), encoding="utf-8")
    prepared(Catalog(tools), embedder=embedder, cache_dir=Path(folder, "cache"), scorers=["dense"])
    return embedder.distances()


def measure(
    source: str, folder: str, requests: list[str], additions: list[Any], options: dict[str, Any]
) -> dict[str, Any]:
    labels = {row["query"].strip(): set(row["relevant"]) for row in read_rows(Path(source), "queries")}
    embedder = _FromCache()
    prepared(Catalog([{"name": "bare"}]), embedder=embedder, cache_dir=None).select(WARM_UP[0])
    embedder.texts.clear()
    bare = peak_megabytes()

    files = sorted(Path(folder).glob("tools-*.jsonl"))
    load, catalog = timed(lambda: Catalog(tool for file in files for tool in Catalog.from_file(file)))
    tools = len(catalog)
    indexing, selector = timed(
        lambda: prepared(catalog, embedder=embedder, cache_dir=Path(folder, "cache"), **options)
    )
    if embedder.texts:
        raise SystemExit(f"Indexing embedded {len(embedder.texts)} texts that should have been in the cache.")
    for request in WARM_UP:
        selector.select(request)
    seconds, selections = zip(*(timed(selector.select, request) for request in requests), strict=True)
    megabytes = peak_megabytes() - bare
    # Each variant shares the cache, so each adds tools with a text of its own.
    rows = [
        ({**row, "description": f"{row['description']} {options or ''}"}, text) for row, text in additions
    ]
    return {
        "tools": tools,
        "load": load,
        "indexing": indexing,
        "seconds": seconds,
        "megabytes": megabytes,
        "additions": [add_and_select(selector, embedder, row, text) for row, text in rows],
        "top": [selection.ids for selection in selections],
        "recall": fmean(
            len(labels[request] & set(map(original_name, selection.tools))) / len(labels[request])
            for request, selection in zip(requests, selections, strict=True)
        ),
    }

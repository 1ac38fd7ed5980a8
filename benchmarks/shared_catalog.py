"""Measure a catalog in PostgreSQL, on aws and on copies of it: python -m benchmarks.shared_catalog DATA

It starts a server of its own (see `make postgres`). This process publishes, and each replica is another one.
"""

import argparse
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median, quantiles
from typing import Any

import psutil
import psycopg

from tests.postgres_server import MISSING, Server, is_installed
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.evaluation.retrievers import forget_requests
from toolpickr_integrations.postgres import PostgresCatalog

from .peers.sets import read_rows
from .speed.enlarged import EnlargedEmbedder, enlarge, original_name
from .speed.ours import STRICT, Counting, read_catalog
from .speed.samples import WARM_UP, new_tools
from .speed.worker import timed

_BATCH = 5_000
_SCOPED_REQUESTS = 150
_SETTINGS = {"shared_buffers": "4GB", "max_wal_size": "8GB"}
_SIZE = """SELECT sum(pg_total_relation_size(oid)), pg_relation_size('toolpickr.toolpickr_hnsw')
    FROM pg_class WHERE relkind = 'r' AND relnamespace = 'toolpickr'::regnamespace"""

Case = tuple[str, set[str]]


class _Reader(Counting):
    """The real model under the publisher's name. It notes any tool that it is made to embed."""

    name = EnlargedEmbedder.name


class Replica:
    """The state of a replica's process."""

    embedder: _Reader
    catalog: PostgresCatalog
    selector: ToolSelector

    @classmethod
    def open(cls, url: str, in_memory: bool) -> float:
        start = time.perf_counter()
        cls.embedder = _Reader()
        cls.catalog = PostgresCatalog(url, embedder=cls.embedder, in_memory=in_memory, cache_dir=None)
        cls.selector = ToolSelector(cls.catalog, policy=STRICT)
        cls.selector.select(WARM_UP[0])
        return time.perf_counter() - start

    @classmethod
    def ask(cls, cases: Sequence[Case], scoped: bool) -> dict[str, Any]:
        """With `scoped`, each request is confined to the namespace of the tool that it needs."""
        selector = cls.selector
        if scoped:
            selector = ToolSelector(cls.catalog, policy=STRICT, namespaces=lambda names: names)
            selector.prepare(progress=False)
        forget_requests(selector)
        rows = [
            (*timed(selector.select, request, None, {name.partition(".")[0] for name in labels}), labels)
            for request, labels in cases
        ]
        return {
            "seconds": [seconds for seconds, _, _ in rows],
            "top": [set(selection.ids) for _, selection, _ in rows],
            "recall": fmean(len(ids & set(map(original_name, s.tools))) / len(ids) for _, s, ids in rows),
        }

    @classmethod
    def wait_for(cls, tool_id: str, request: str) -> float:
        """The time of day at which the tool was first selected."""
        deadline = time.time() + 60
        while tool_id not in cls.catalog or tool_id not in cls.selector.select(request).ids:
            if time.time() > deadline:
                raise SystemExit(f"A replica never selected {tool_id}.")
            time.sleep(0.005)
        return time.time()

    @classmethod
    def costs(cls) -> tuple[float, int]:
        return psutil.Process().memory_info().rss / 1e6, len(cls.embedder.texts)


def measure(url: str, publisher: PostgresCatalog, cases: Sequence[Case]) -> Iterator[list[str]]:
    """A row for each kind of replica. The one in memory comes first, since the other is compared with it."""
    exact: list[dict[str, Any]] = []
    for in_memory in (True, False):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as replica:
            opening = replica.submit(Replica.open, url, in_memory).result()
            plain = replica.submit(Replica.ask, cases, False).result()
            megabytes, _ = replica.submit(Replica.costs).result()
            delays = []
            for row, request in (additions := new_tools(9)):
                selected = replica.submit(Replica.wait_for, row["id"], request)
                start = time.time()
                publisher.add(Tool(name=row["name"], description=row["description"]))
                delays.append(selected.result() - start)
            publisher.add_all([], remove=[row["id"] for row, _ in additions])
            scoped = replica.submit(Replica.ask, cases[:_SCOPED_REQUESTS], True).result()
            _, embedded = replica.submit(Replica.costs).result()
        exact = exact or [plain, scoped]
        yield [
            f"{len(publisher):,}",
            str(in_memory),
            f"{opening:.1f} s",
            f"{megabytes:,.0f} MB",
            *_cells(plain, exact[0]),
            *_cells(scoped, exact[1]),
            f"{median(delays):.2f} / {max(delays):.2f} s",
            str(embedded),
        ]


def _cells(found: dict[str, Any], exact: dict[str, Any]) -> list[str]:
    shared = fmean(len(a & b) / max(len(b), 1) for a, b in zip(found["top"], exact["top"], strict=True))
    middle, high = median(found["seconds"]), quantiles(found["seconds"], n=20)[-1]
    return [f"{middle * 1000:.0f} / {high * 1000:.0f} ms", f"{found['recall']:.3f}", f"{shared:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder that holds the set aws")
    parser.add_argument("--copies", type=int, default=10, help="of aws, in the larger catalog (default: 10)")
    args = parser.parse_args()
    if not is_installed():
        raise SystemExit(MISSING)
    originals = list(read_catalog(args.data / "aws"))
    cases = [(row["query"], set(row["relevant"])) for row in read_rows(args.data / "aws", "queries")]
    tools, embedder = enlarge(originals, args.copies), EnlargedEmbedder(originals, args.copies)
    figures = ["select, median / p95", "recall", "top 5 shared"]
    header = ["Tools", "in_memory", "Start", "Memory", *figures, *(f"One namespace: {f}" for f in figures)]
    header += ["Publish to selected, median / most", "Texts embedded"]
    print(f"| {' | '.join(header)} |\n|{' --: |' * len(header)}")
    notes = []
    with (
        Server(**_SETTINGS) as server,
        PostgresCatalog(server.url, embedder=embedder, in_memory=False, cache_dir=None) as publisher,
    ):
        for size in sorted({len(originals), len(tools)}):
            start, before = time.perf_counter(), len(publisher)
            for first in range(before, size, _BATCH):
                publisher.add_all(tools[first : min(first + _BATCH, size)])
            rate = (size - before) / (time.perf_counter() - start)
            with psycopg.connect(server.url, autocommit=True) as connection:
                connection.execute("VACUUM ANALYZE")  # Else autovacuum would run during the timings.
                connection.execute("CHECKPOINT")
                [(total, hnsw)] = connection.execute(_SIZE)
            notes.append(
                f"Up to {size:,} tools: {rate:.0f} published a second, with vectors at hand. "
                f"The tables take {total / 10**6:,.0f} MB, of which HNSW {hnsw / 10**6:,.0f} MB."
            )
            for row in measure(server.url, publisher, cases):
                print(f"| {' | '.join(row)} |", flush=True)
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()

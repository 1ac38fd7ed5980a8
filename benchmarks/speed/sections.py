"""The measurements. Each yields `(key, figures)` as it goes, so that the results can be saved after each."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.peers.sets import is_one_sentence, read_rows

from .bench import BM25, GIVEN_OURS, LEXICAL, LIMIT, OURS, PEERS, SETS, Bench, Worker
from .samples import WARM_UP, new_tools

Figures = Iterator[tuple[str, Any]]

_ROUNDS = 5
_MOST_SEARCHES = 250
_SETTLE_SECONDS = 0.1  # The threads of a numerical library spin for a moment after their last job.


def select(bench: Bench) -> Figures:
    yield from _searches(bench, SETS, [OURS, LIMIT, *PEERS, *GIVEN_OURS])


def lexical(bench: Bench) -> Figures:
    yield from _searches(bench, ["sealtools"], [LEXICAL, BM25])


def _searches(bench: Bench, sets: list[str], systems: list[str]) -> Figures:
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(bench.start(name)) for name in bench.available(*systems)}
        for name in sets:
            for worker in workers.values():
                worker.call("index_for_timing", bench.data / name)
                worker.ask("time_searches", WARM_UP)
            requests, shared = bench.requests(name)[:_MOST_SEARCHES], bench.sizes.peer_requests[name]
            seconds = _in_rounds(workers, requests[:shared])
            ours = {system: worker for system, worker in workers.items() if system in (OURS, LIMIT, LEXICAL)}
            for system, more in _in_rounds(ours, requests[shared:]).items():
                seconds[system] += more
            tools, short = len(read_rows(bench.data / name, "tools")), list(map(is_one_sentence, requests))
            yield (
                name,
                {
                    "tools": tools,
                    "shared": min(shared, len(requests)),
                    "one_sentence": short,
                    "seconds": seconds,
                },
            )


def _in_rounds(workers: dict[str, Worker], requests: list[str]) -> dict[str, list[float]]:
    """The systems take turns, so that a slow spell of the machine falls on all of them."""
    seconds: dict[str, list[float]] = {name: [] for name in workers}
    step = max(5, -(-len(requests) // _ROUNDS))
    for start in range(0, len(requests), step):
        for name, worker in workers.items():
            time.sleep(_SETTLE_SECONDS)
            seconds[name] += worker.ask("time_searches", requests[start : start + step])
    return seconds


def turn(bench: Bench) -> Figures:
    requests = bench.requests("bfcl_live")[:60]
    yield from bench.run("benchmarks.speed.turns:count_passes", bench.data / "bfcl_live", requests).items()


def start(bench: Bench) -> Figures:
    """First indexing, and then new processes on what it stored."""
    folder, requests = bench.data / "bfcl_live", bench.requests("bfcl_live")
    stores = {name: bench.new_folder() for name in bench.available(OURS, *PEERS, *GIVEN_OURS)}
    figures = {}
    for name, store in stores.items():
        bench.prime(name)
        began = time.perf_counter()
        with bench.start(name) as worker:
            indexing = worker.seconds("index", folder, store) + worker.seconds("search", WARM_UP[0])
            figures[name] = {
                "indexing": indexing,
                "with_load": time.perf_counter() - began,
                "warm": [],
                "peak": [],
            }
            worker.call("persist", store)
        yield name, figures[name]
    for request in requests[: bench.sizes.repeats]:
        for name, store in stores.items():
            began = time.perf_counter()
            with bench.start(name) as worker:
                worker.call("restore", folder, store)
                if not worker.call("search", request):
                    raise SystemExit(f"After a warm start, {name} found no tools.")
                figures[name]["warm"].append(time.perf_counter() - began)
                figures[name]["peak"].append(worker.ask("peak_megabytes"))
            yield name, figures[name]


def add(bench: Bench) -> Figures:
    for name in bench.available(OURS, *PEERS):
        # toolpickr embeds the whole catalog again each time.
        additions = new_tools(1 if name == "toolpickr" else 3 * bench.sizes.repeats)
        with bench.start(name) as worker:
            worker.call("index_for_adding", bench.data / "sealtools", bench.new_folder())
            worker.ask("time_searches", WARM_UP)
            yield name, [worker.call("add_and_search", row, request) for row, request in additions]


def scale(bench: Bench) -> Figures:
    aws, requests = bench.data / "aws", bench.requests("aws")[:_MOST_SEARCHES]
    for copies in (1, bench.sizes.copies):
        folder = bench.new_folder()
        distances = bench.run("benchmarks.speed.scale:write_enlarged", aws, copies, folder)
        for options in ({}, *bench.variants):
            additions = new_tools(bench.sizes.repeats)
            figures = bench.run("benchmarks.speed.scale:measure", aws, folder, requests, additions, options)
            variant = ", ".join(f"{key}={value!r}" for key, value in options.items()) or "exact"
            yield (
                f"{variant} x{copies}",
                {"variant": variant, "copies": copies, "distances": distances, **figures},
            )


def concurrency(bench: Bench) -> Figures:
    for label, changing in (("steady catalog", False), ("changing catalog", True)):
        arguments = bench.data / "sealtools", bench.new_folder(), bench.requests("sealtools"), changing
        yield label, bench.run("benchmarks.speed.concurrency:measure", *arguments)


SECTIONS: dict[str, Callable[[Bench], Figures]] = {
    section.__name__: section for section in (select, lexical, turn, start, add, scale, concurrency)
}

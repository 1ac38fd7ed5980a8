"""Many `aselect` callers on one event loop, while a thread replaces one group of tools with the next."""

import asyncio
import itertools
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from toolpickr_integrations import Catalog, Tool, ToolSelector

from .ours import copy_cache, prepared, read_catalog
from .samples import WARM_UP

CALLERS = 64
GROUP = 4
_NAMESPACE = "changing"
_CHECK_EVERY = 4
_HEARTBEAT_SECONDS = 0.005
_SECONDS_BETWEEN_CHANGES = 0.02


def measure(folder: str, store: str, requests: list[str], changing: bool) -> dict[str, Any]:
    copy_cache(folder, store)
    catalog = read_catalog(folder)
    catalog.add_all(group(0))
    selector = prepared(catalog, cache_dir=store)
    for request in WARM_UP:
        selector.select(request)
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(_keep_changing, catalog, stop) if changing else None
        try:
            figures = asyncio.run(_serve(selector, requests))
        finally:
            stop.set()
    return {**figures, "changes": writer.result() if writer else 0}


def group(number: int) -> list[Tool]:
    return [
        Tool(
            name=f"batch{number}_part{part}",
            namespace=_NAMESPACE,
            description=f"Inspect part {part} of production batch {number}.",
            metadata={"group": number},
        )
        for part in range(GROUP)
    ]


def seen_as(tools: Sequence[Tool]) -> str:
    """The catalog always holds exactly one whole group, so anything else is a half-applied change."""
    if not tools:
        return "none"
    return "whole" if len(tools) == GROUP and len({t.metadata["group"] for t in tools}) == 1 else "part"


def _keep_changing(catalog: Catalog, stop: threading.Event) -> int:
    for done in itertools.count():
        if stop.wait(_SECONDS_BETWEEN_CHANGES):
            break
        catalog.add_all(group(done + 1), remove=[tool.id for tool in group(done)])
    return done


async def _serve(selector: ToolSelector, requests: list[str]) -> dict[str, Any]:
    waiting, seconds, lags = enumerate(requests), [], [0.0]
    seen, groups = {"whole": 0, "part": 0, "none": 0}, set()

    async def call() -> None:
        for number, request in waiting:
            start = time.perf_counter()
            if number % _CHECK_EVERY:
                await selector.aselect(request)
            else:  # A set's requests would never rank the changing tools, so some ask among those alone.
                found = await selector.aselect(request, 2 * GROUP, where=lambda t: t.namespace == _NAMESPACE)
                seen[seen_as(found.tools)] += 1
                groups.update(tool.metadata["group"] for tool in found.tools)
            seconds.append(time.perf_counter() - start)

    async def beat() -> None:
        while len(seconds) < len(requests):
            start = time.perf_counter()
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            lags.append(time.perf_counter() - start - _HEARTBEAT_SECONDS)

    start = time.perf_counter()
    await asyncio.gather(beat(), *(call() for _ in range(CALLERS)))
    return {
        "callers": CALLERS,
        "per_second": len(requests) / (time.perf_counter() - start),
        "seconds": seconds,
        "worst_lag": max(lags),
        "seen": seen,
        "groups_seen": len(groups),
    }

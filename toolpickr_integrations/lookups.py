"""Reading a catalog from async code."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from .catalog import Catalog

P = ParamSpec("P")
T = TypeVar("T")


async def look_up(catalog: Catalog, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work`, which looks tools up. It gets a thread only where that may wait for a database."""
    if catalog.snapshot().in_memory:
        return work(*args, **kwargs)
    return await asyncio.to_thread(work, *args, **kwargs)

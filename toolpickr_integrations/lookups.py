"""Looking an agent's tools up in a catalog."""

import asyncio
from collections.abc import Callable
from inspect import ismethod
from itertools import product
from typing import ParamSpec, TypeVar

from .catalog import Catalog
from .snapshot import Snapshot
from .tool import Tool

P = ParamSpec("P")
T = TypeVar("T")


async def look_up(catalog: Catalog, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work`, which looks tools up. It gets a thread only where that may wait for a database."""
    if catalog.snapshot().in_memory:
        return work(*args, **kwargs)
    return await asyncio.to_thread(work, *args, **kwargs)


def in_catalog(name: str, snapshot: Snapshot, allow: object) -> bool:
    """Where there is a rule to apply, a tool is not let through for want of an answer from the database."""
    return snapshot.may_hold(name) if allow else name in snapshot.tools


def is_same_tool(held: Tool, foreign: object) -> bool:
    """Whether the catalog's tool was made from this framework's tool, or from the same function."""
    original = getattr(held.handler, "original", held.handler)
    pairs = product(_sources(original), _sources(foreign))
    # Each mention of a method makes a new object.
    return any(ours is theirs or (ismethod(ours) and ours == theirs) for ours, theirs in pairs)


def is_renamed(name: str | None, foreign: object, snapshot: Snapshot) -> bool:
    """Whether the catalog holds the framework's tool of this name under another id."""
    if name is None or name in snapshot.tools:
        return False
    return any(is_same_tool(held, foreign) for held in snapshot.named(name))


def _sources(tool: object) -> list[object]:
    functions = (getattr(tool, key, None) for key in ("func", "coroutine", "real_fn"))
    return [source for source in (tool, *functions) if source is not None]

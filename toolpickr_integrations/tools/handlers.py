"""Calling a handler, sync or async, from sync or async code."""

import asyncio
import contextvars
import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


class ForeignHandler(ABC):
    """Runs a tool that belongs to a framework or a server, and keeps the object it came from."""

    checks_arguments = False  # If the far side does, a schema that cannot be applied here is left to it.

    def __init__(self, original: Any) -> None:
        self.original = original

    def __call__(self, /, **arguments: Any) -> Any:
        return wait_for(self.acall(**arguments))

    @abstractmethod
    async def acall(self, /, **arguments: Any) -> Any: ...


def wait_for(awaitable: Awaitable[T]) -> T:
    """Await from sync code, also where an event loop is running, as in a notebook."""

    async def main() -> T:
        return await awaitable

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.copy_context().run, asyncio.run, main()).result()


def mismatch(bound: partial[Any]) -> str:
    """Why Python would refuse the call's arguments, or nothing. Its TypeError would end an agent's run."""
    try:
        signature = inspect.signature(bound.func, follow_wrapped=False)
    except (TypeError, ValueError):  # Some built-ins have none.
        return ""
    try:
        signature.bind(*bound.args, **bound.keywords)
    except TypeError as error:
        return str(error)
    return ""


def call(bound: partial[Any]) -> Any:
    result = bound()
    return wait_for(result) if inspect.isawaitable(result) else result


async def acall(
    bound: partial[Any], to_thread: Callable[[Callable[[], Any]], Awaitable[Any]] = asyncio.to_thread
) -> Any:
    """A sync handler runs on a thread, so that it does not block the event loop."""
    handler: Callable[..., Any] = bound.func
    if isinstance(handler, ForeignHandler):
        return await handler.acall(**bound.keywords)
    result = bound() if inspect.iscoroutinefunction(handler) else await to_thread(partial(_run, bound))
    return await result if inspect.isawaitable(result) else result


def _run(bound: partial[Any]) -> Any:
    try:
        return bound()
    except StopIteration as error:  # A future cannot hold one, so its waiter would hang.
        raise RuntimeError("the handler raised StopIteration") from error

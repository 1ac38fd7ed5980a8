"""Calling a handler, sync or async, from sync or async code."""

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from .._support.loop import wait_for


class ForeignHandler(ABC):
    """Runs a tool that belongs to a framework or a server, and keeps the object it came from."""

    checks_arguments = False  # True if a server checks them, and so may have a schema that fails here.
    server_schema: object = None  # While the tool has this schema, its server alone judges the arguments.

    def __init__(self, original: Any) -> None:
        self.original = original

    def __call__(self, /, **arguments: Any) -> Any:
        return wait_for(self.acall(**arguments))

    @abstractmethod
    async def acall(self, /, **arguments: Any) -> Any: ...


def mismatch(bound: partial[Any]) -> str:
    """The TypeError's text if the handler cannot take these arguments, or "". The handler is not run."""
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
    """The handler's result. An async handler runs on the lasting loop."""
    result = bound()
    return wait_for(result) if inspect.isawaitable(result) else result


async def acall(
    bound: partial[Any], to_thread: Callable[[Callable[[], Any]], Awaitable[Any]] = asyncio.to_thread
) -> Any:
    """The handler's result. A sync handler runs on a thread, so that it does not block the event loop."""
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

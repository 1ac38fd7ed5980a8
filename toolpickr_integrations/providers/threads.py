"""Running handlers on threads that nobody has to wait for."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from ..handlers import ForeignHandler
from .results import ToolFailure, timed_out


def in_thread(work: Callable[[], Any]) -> Future[Any]:
    """A daemon thread, because the interpreter waits at exit for those of a pool."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


class DaemonPool(ThreadPoolExecutor):
    """For what an async handler moves off its loop. A loop takes only this class as its default."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return in_thread(partial(fn, *args, **kwargs))


def is_async(bound: partial[Any]) -> bool:
    handler = bound.func
    return (
        isinstance(handler, ForeignHandler)
        or inspect.iscoroutinefunction(handler)
        or inspect.iscoroutinefunction(type(handler).__call__)
    )


def start_call(bound: partial[Any]) -> Any:
    """The handler's result, or an awaitable of it."""
    return bound.func.acall(**bound.keywords) if isinstance(bound.func, ForeignHandler) else bound()


def run_call(tool_id: str, bound: partial[Any], timeout: float | None) -> Any:
    """The handler's result or a failure, on a thread with no event loop. Only an async one can be stopped."""

    async def finish(pending: Any) -> Any:
        asyncio.get_running_loop().set_default_executor(DaemonPool())
        return await await_call(tool_id, lambda: pending, timeout)

    try:
        result = start_call(bound)
        return asyncio.run(finish(result)) if inspect.isawaitable(result) else result
    except BaseException as error:  # sys.exit() in a handler ends only its call.
        return ToolFailure.from_exception(tool_id, error)


async def await_call(tool_id: str, start: Callable[[], Any], timeout: float | None) -> Any:
    """The awaited result or a failure. A handler that ignores its cancellation is not waited for."""

    async def guarded() -> Any:
        try:
            return await start()
        except (Exception, SystemExit) as error:
            return ToolFailure.from_exception(tool_id, error)

    task = asyncio.create_task(guarded())
    try:
        done, _ = await asyncio.wait([task], timeout=timeout)
    finally:
        task.cancel()
    if not done:
        return timed_out(tool_id, timeout)
    return ToolFailure(f"Tool '{tool_id}' was cancelled.") if task.cancelled() else task.result()

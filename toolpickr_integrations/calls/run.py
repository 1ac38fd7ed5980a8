"""Running handlers on threads that nobody has to wait for."""

import asyncio
import contextvars
import inspect
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from ..tools.handlers import ForeignHandler, acall
from .outcomes import ToolFailure, raised, timed_out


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


def start_call(tool_id: str, bound: partial[Any], timeout: float | None) -> Callable[[], Any]:
    """Start the handler. Returns a function that waits out the time left, for its result or a failure."""
    future, since = in_thread(partial(run_call, tool_id, bound, timeout)), time.monotonic()

    def result() -> Any:
        left = None if timeout is None else max(0, since + timeout - time.monotonic())
        return future.result() if wait([future], left).done else timed_out(tool_id, timeout)

    return result


async def arun_call(tool_id: str, bound: partial[Any], timeout: float | None) -> Any:
    """The handler's result or a failure."""
    return await await_call(tool_id, partial(acall_detached, bound), timeout)


async def acall_detached(bound: partial[Any]) -> Any:
    """Not `Tool.arun`: sync handlers that hang would fill the loop's small pool, and block all others."""
    return await acall(bound, lambda work: asyncio.wrap_future(in_thread(work)))


def run_call(tool_id: str, bound: partial[Any], timeout: float | None) -> Any:
    """The handler's result or a failure, on a thread with no event loop. Only an async one can be stopped."""

    async def finish(pending: Any) -> Any:
        asyncio.get_running_loop().set_default_executor(DaemonPool())
        return await await_call(tool_id, lambda: pending, timeout)

    try:
        result = bound.func.acall(**bound.keywords) if isinstance(bound.func, ForeignHandler) else bound()
        return asyncio.run(finish(result)) if inspect.isawaitable(result) else result
    except BaseException as error:  # sys.exit() in a handler ends only its call.
        return raised(tool_id, error)


async def await_call(tool_id: str, start: Callable[[], Any], timeout: float | None) -> Any:
    """The awaited result or a failure. A handler that ignores its cancellation is not waited for."""

    async def guarded() -> Any:
        try:
            return await start()
        except (asyncio.CancelledError, KeyboardInterrupt):
            raise
        except BaseException as error:  # Such as SystemExit, or a panic in an extension module.
            return raised(tool_id, error)

    task = asyncio.create_task(guarded())
    try:
        done, _ = await asyncio.wait([task], timeout=timeout)
    finally:
        task.cancel()
    if not done:
        return timed_out(tool_id, timeout)
    return ToolFailure(f"Tool '{tool_id}' was cancelled.") if task.cancelled() else task.result()

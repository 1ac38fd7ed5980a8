"""Running one handler within a time limit. Whatever it does, the call gives a value or a `ToolFailure`."""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import wait
from functools import partial
from typing import Any, TypeAlias

from .._support.loop import in_thread, off_loop, wait_for
from ..messages.replies import Call
from ..messages.stops import not_run
from ..tools import handlers
from ..tools.arguments import bind_arguments
from ..tools.tool import Tool
from .json_arguments import read_arguments
from .outcomes import ToolFailure, raised, timed_out

Job: TypeAlias = partial[Any] | ToolFailure
"""A handler with its checked arguments, or the reason why it will not run."""


def prepare_call(call: Call, resolve: Callable[[str], Tool]) -> Job:
    """Find the tool that a model called, and read and check the arguments."""
    if call.unfinished:
        return raised(call.name, not_run(call.name, call.unfinished))
    try:
        tool = resolve(call.name)
        arguments = read_arguments(call.arguments, call.name)
    except Exception as error:
        return raised(call.name, error)
    return prepare_job(tool, arguments)


def prepare_job(tool: Tool, arguments: dict[str, Any]) -> Job:
    try:
        return bind_arguments(tool, arguments)
    except Exception as error:  # A validator in a type hint may raise anything.
        return raised(tool.id, error)


def run_call(tool_id: str, job: Job, timeout: float | None = None) -> Any:
    """Run the job and wait for it. With no timeout, a sync handler stays on the caller's thread."""
    if timeout is not None or isinstance(job, ToolFailure):
        return start_call(tool_id, job, timeout)()
    try:
        return handlers.call(job)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        return raised(tool_id, error)


def start_call(tool_id: str, job: Job, timeout: float | None) -> Callable[[], Any]:
    """Start the job on a thread. Returns a function that waits for its outcome, for the time that is left.

    That function keeps the time itself, so the limit holds even while a handler blocks the lasting loop.
    """
    if isinstance(job, ToolFailure):
        return lambda: job
    since = time.monotonic()
    future = in_thread(partial(run_on_this_thread, tool_id, job, timeout), blocking=True)

    def outcome() -> Any:
        done, _ = wait([future], _time_left(since, timeout))
        return future.result() if done else timed_out(tool_id, timeout)

    return outcome


def run_on_this_thread(tool_id: str, job: partial[Any], timeout: float | None = None) -> Any:
    """The work of a call's thread or process. Only an async handler can be stopped at the timeout."""
    since = time.monotonic()
    try:
        # A framework's tool is run by its async form, which can be cancelled.
        result = handlers.acall(job) if isinstance(job.func, handlers.ForeignHandler) else job()
        return wait_for(_awaited(tool_id, result, since, timeout)) if inspect.isawaitable(result) else result
    except BaseException as error:  # sys.exit() in a handler ends only its call.
        return raised(tool_id, error)


async def arun_call(tool_id: str, job: Job, timeout: float | None) -> Any:
    """Run the job: an async handler on the caller's loop, and a sync one on a thread of its own."""
    if isinstance(job, ToolFailure):
        return job
    return await _awaited(tool_id, handlers.acall(job, off_loop), time.monotonic(), timeout)


async def _awaited(tool_id: str, pending: Awaitable[Any], since: float, timeout: float | None) -> Any:
    """Await a handler, and cancel it at the timeout. One that ignores this is not waited for."""

    async def guarded() -> Any:
        if _time_left(since, timeout) == 0:  # The loop was blocked, and the model has its answer by now.
            return timed_out(tool_id, timeout)
        try:
            return await pending
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # Such as SystemExit, or a panic in an extension module.
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise  # Ctrl-C reaches only the main thread.
            return raised(tool_id, error)

    task = asyncio.create_task(guarded())
    if inspect.iscoroutine(pending):  # Python warns of one that was neither started nor closed.
        task.add_done_callback(lambda _: pending.close())
    try:
        done, _ = await asyncio.wait([task], timeout=_time_left(since, timeout))
    finally:
        task.cancel()
    if not done:
        return timed_out(tool_id, timeout)
    return ToolFailure(f"Tool '{tool_id}' was cancelled.") if task.cancelled() else task.result()


def _time_left(since: float, timeout: float | None) -> float | None:
    return None if timeout is None else max(0, since + timeout - time.monotonic())

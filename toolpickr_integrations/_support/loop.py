"""Awaiting from sync code on one lasting event loop, and threads that do not hold up exit.

An async client's connections belong to the loop that opened them, so a new loop for each call would
break a client that a handler or an embedder keeps.
"""

import asyncio
import contextvars
import os
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from .forking import Lock

T = TypeVar("T")

# A loop that takes this long to answer is blocked by sync code. A busy machine does not delay it as much.
BLOCKED_SECONDS = 1.0

# The threads that are waiting for the present code to finish. A loop on one of them cannot run it.
_waiting = contextvars.ContextVar[frozenset[threading.Thread]]("waiting", default=frozenset())
# By process id, as a forked child has none of its parent's threads. The first loop does all of the
# work unless it is blocked.
_loops: dict[int, list["_Loop"]] = {}
_lock = Lock()


def wait_for(awaitable: Awaitable[T]) -> T:
    """Await on the lasting loop, with the caller's context variables. Any thread may call this."""
    return _blocking_context().run(_wait_for, awaitable)


def in_thread(work: Callable[[], T], *, blocking: bool = False) -> Future[T]:
    """Start `work` on a daemon thread. The interpreter would wait at exit for a thread of a pool.

    Args:
        blocking: The calling thread will block until the result comes.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    context = _blocking_context() if blocking else contextvars.copy_context()
    threading.Thread(target=context.run, args=(run,), daemon=True).start()
    return future


async def off_loop(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but work that hangs neither fills the loop's pool nor holds up exit."""
    return await asyncio.wrap_future(in_thread(work))


class DaemonPool(ThreadPoolExecutor):
    """A default executor that starts daemon threads. A loop accepts only this base class."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return in_thread(partial(fn, *args, **kwargs))


class _Loop:
    """An event loop on a daemon thread. It is never stopped, so exit has nothing to wait for."""

    def __init__(self) -> None:
        from anyio.from_thread import BlockingPortal  # Most programs await nothing from sync code.

        # Not `start_blocking_portal`: when it is collected, at exit or after a fork, it waits for a
        # thread that no longer runs.
        async def serve() -> None:
            asyncio.get_running_loop().set_default_executor(DaemonPool())
            async with BlockingPortal() as portal:
                started.set_result((asyncio.get_running_loop(), portal))
                await portal.sleep_until_stopped()

        started: Future[tuple[asyncio.AbstractEventLoop, BlockingPortal]] = Future()
        self.thread = threading.Thread(target=asyncio.run, args=(serve(),), name="toolpickr", daemon=True)
        self.thread.start()
        self._loop, self.portal = started.result()
        self._ping: tuple[threading.Event, float] | None = None

    def answers(self) -> bool:
        """Whether the loop is free. Callers share one ping, so a blocked loop is waited for only once."""
        if self.thread in _waiting.get() or self._loop.is_closed():
            return False
        if (ping := self._ping) is None or ping[0].is_set():
            ping = self._ping = threading.Event(), time.monotonic() + BLOCKED_SECONDS
            self._loop.call_soon_threadsafe(ping[0].set)
        answered, deadline = ping
        return answered.wait(deadline - time.monotonic())


def _free_loop() -> _Loop:
    """The first loop that answers. A spare is started if sync code blocks all of them."""
    loops = _loops.setdefault(os.getpid(), [])
    position = 0
    while True:
        with _lock:
            if position == len(loops):
                loops.append(_Loop())
        if loops[position].answers():
            return loops[position]
        position += 1


def _blocking_context() -> contextvars.Context:
    context = contextvars.copy_context()
    context.run(_waiting.set, _waiting.get() | {threading.current_thread()})
    return context


def _wait_for(awaitable: Awaitable[T]) -> T:
    outcome: Future[T] = Future()

    async def run() -> None:
        try:
            outcome.set_result(await awaitable)
        except BaseException as error:  # SystemExit would end the loop for every caller.
            outcome.set_exception(error)

    task = _free_loop().portal.start_task_soon(run)
    try:
        return outcome.result()
    finally:
        if not outcome.done():  # The caller was interrupted, as by Ctrl-C.
            task.cancel()

"""Running a reply's calls in parallel, so that each gets a result whatever the others do."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from ..errors import ConfigurationError
from ..search_tool import SEARCH_TOOL
from ..tool import Tool, bind_arguments
from .calls import Call
from .results import ToolFailure, timed_out
from .threads import await_call, in_thread, is_async, run_call, start_call

MAX_CALLS = 256
_MAX_PROCESSES = max(4, os.cpu_count() or 1)


class Batch:
    """The calls of one reply. All are checked here, before any of them runs.

    Args:
        resolve: The tool for an id. Raises ToolCallError.
    """

    def __init__(
        self, calls: Sequence[Call], resolve: Callable[[str], Tool], mode: str, timeout: float | None
    ) -> None:
        if mode not in ("thread", "process"):
            raise ConfigurationError(f"execution_mode must be 'thread' or 'process', not {mode!r}.")
        if timeout is not None and not (isinstance(timeout, (int, float)) and timeout > 0):
            raise ConfigurationError(f"timeout must be seconds above zero, or None, not {timeout!r}.")
        self._mode = mode
        self._timeout = None if timeout == math.inf else timeout
        self._stop = threading.Event()
        self._slots = threading.Semaphore(_MAX_PROCESSES)
        self._processes: list[Future[Any]] = []
        too_many = ToolFailure(f"Not run: one reply may make at most {MAX_CALLS} calls. Send it again.")
        self._jobs = [
            (call, prepare_call(call, resolve) if position < MAX_CALLS else too_many)
            for position, call in enumerate(calls)
        ]

    def run(self) -> dict[str, Any]:
        results = {call.key: job for call, job in self._jobs}
        try:
            started = [
                (call, self._start(call, job), time.monotonic())
                for call, job in self._jobs
                if not isinstance(job, ToolFailure)
            ]
            for call, future, since in started:
                limit = self._limit(call)
                left = None if limit is None else max(0, since + limit - time.monotonic())
                done = wait([future], left).done
                results[call.key] = future.result() if done else timed_out(call.name, limit)
        finally:
            self._stop.set()
            wait(self._processes)
        return results

    async def arun(self) -> dict[str, Any]:
        async def result(call: Call, job: partial[Any] | ToolFailure) -> Any:
            if isinstance(job, ToolFailure):
                return job
            if is_async(job) and not self._in_process(call):
                # On the caller's loop, to which the handler's clients and sessions belong.
                return await await_call(call.name, partial(start_call, job), self._timeout)
            running = asyncio.wrap_future(self._start(call, job))
            return await await_call(call.name, lambda: running, self._limit(call))

        try:
            values = await asyncio.gather(*(result(call, job) for call, job in self._jobs))
        finally:
            self._stop.set()
        return {call.key: value for (call, _), value in zip(self._jobs, values, strict=True)}

    def _in_process(self, call: Call) -> bool:
        return self._mode == "process" and call.name != SEARCH_TOOL  # A search needs this process's index.

    def _limit(self, call: Call) -> float | None:
        """How long to wait. A process keeps its own time, from when it is ready."""
        return None if self._in_process(call) else self._timeout

    def _start(self, call: Call, job: partial[Any]) -> Future[Any]:
        if not self._in_process(call):
            return in_thread(partial(run_call, call.name, job, self._timeout))
        self._processes.append(future := in_thread(partial(self._supervise, call.name, job)))
        return future

    def _supervise(self, tool_id: str, job: partial[Any]) -> Any:
        from .processes import run_in_process  # Thread mode need not load loky.

        try:
            with self._slots:
                return (
                    None if self._stop.is_set() else run_in_process(tool_id, job, self._timeout, self._stop)
                )
        except Exception as error:
            return ToolFailure.from_exception(tool_id, error)


def prepare_call(call: Call, resolve: Callable[[str], Tool]) -> partial[Any] | ToolFailure:
    """The handler with its checked arguments, or why it will not run."""
    try:
        tool = resolve(call.name)
        return bind_arguments(tool, call.parsed_arguments())
    except Exception as error:  # A validator in a type hint may raise anything.
        return ToolFailure.from_exception(call.name, error)

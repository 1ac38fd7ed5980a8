"""Running a reply's calls in parallel, so that each gets a result whatever the others do."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from .._support.checks import check_timeout
from .._support.loop import in_thread
from ..errors import ConfigurationError
from ..messages.dispatch import SEARCH_NAMES
from ..messages.replies import Call
from ..tools.tool import Tool
from .outcomes import ToolFailure, raised
from .run import Job, arun_call, prepare_call, start_call

MAX_CALLS = 256  # Each call takes a thread, and a model that loops can send thousands.
_MAX_PROCESSES = max(4, os.cpu_count() or 1)  # Handlers mostly wait, so a small machine runs four too.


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
        self._mode = mode
        self._timeout = check_timeout(timeout)
        self._stop = threading.Event()
        self._slots = threading.Semaphore(_MAX_PROCESSES)
        self._processes: list[Future[Any]] = []
        too_many = ToolFailure(f"Not run: one reply may make at most {MAX_CALLS} calls. Send it again.")
        self._jobs = [
            (call, prepare_call(call, resolve) if position < MAX_CALLS else too_many)
            for position, call in enumerate(calls)
        ]

    def run(self) -> dict[str, Any]:
        def start(call: Call, job: Job) -> Callable[[], Any]:
            if self._in_process(call) and not isinstance(job, ToolFailure):
                return self._start_process(call, job).result
            return start_call(call.name, job, self._timeout)

        try:
            started = {call.key: start(call, job) for call, job in self._jobs}
            return {key: result() for key, result in started.items()}
        finally:
            self._stop.set()
            wait(self._processes)

    async def arun(self) -> dict[str, Any]:
        async def result(call: Call, job: Job) -> Any:
            if self._in_process(call) and not isinstance(job, ToolFailure):
                return await asyncio.wrap_future(self._start_process(call, job))
            return await arun_call(call.name, job, self._timeout)

        try:
            values = await asyncio.gather(*(result(call, job) for call, job in self._jobs))
        finally:
            self._stop.set()
        return {call.key: value for (call, _), value in zip(self._jobs, values, strict=True)}

    def _in_process(self, call: Call) -> bool:
        # A search needs this process's index.
        return self._mode == "process" and call.name not in SEARCH_NAMES

    def _start_process(self, call: Call, job: partial[Any]) -> Future[Any]:
        """Run the job in a new process. Its timeout counts from when that process is ready."""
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
            return raised(tool_id, error)

"""Running each call in a process of its own. In a shared pool, one crash would fail every call."""

import contextlib
import math
import os
import signal
import sys
import threading
import time
from functools import partial
from typing import Any

import cloudpickle
from loky.backend import get_context
from loky.backend.utils import kill_process_tree

from .._support.text import shorten
from .outcomes import ToolFailure, timed_out
from .run import run_on_this_thread

_START_SECONDS = 60  # A handler's imports, such as torch, can take many seconds.
_POLL_SECONDS = 0.05  # How soon a crash or a cancellation is noticed.


def run_in_process(tool_id: str, bound: partial[Any], timeout: float | None, stop: threading.Event) -> Any:
    """The handler's result or a failure. The process has ended on return; setting `stop` ends it early."""
    try:
        job = cloudpickle.dumps(bound)
    except Exception as error:
        return _not_sent(tool_id, "could not be sent to its process", error)
    context = get_context("loky")
    ours, theirs = context.Pipe()
    with ours:
        with theirs:
            process = context.Process(target=_work, args=(theirs, tool_id, job))
            process.start()
        try:
            receive = partial(_receive, ours, process, stop)
            # The worker first reports that its imports are done: they do not count against the limit.
            if receive(_START_SECONDS) is None:
                return ToolFailure(f"Tool '{tool_id}' did not run: its process was too slow to start.")
            reply = receive(timeout)
        except (EOFError, OSError):
            process.join(1)
            return ToolFailure(f"Tool '{tool_id}' crashed (exit code {process.exitcode}).")
        finally:
            _kill(process)
    if reply is None:
        return timed_out(tool_id, timeout)
    try:
        return cloudpickle.loads(reply)
    except Exception as error:
        return _not_sent(tool_id, "ran, but its result could not be read", error)


def _receive(connection: Any, process: Any, stop: threading.Event, seconds: float | None) -> bytes | None:
    deadline = time.monotonic() + (seconds or math.inf)
    while not connection.poll(_POLL_SECONDS):
        # A child of a crashed worker may hold the pipe open, so its end alone does not tell.
        if stop.is_set() or not (process.is_alive() or connection.poll()):
            raise EOFError
        if time.monotonic() > deadline:
            return None
    return bytes(connection.recv_bytes())


def _kill(process: Any) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # The group is empty, or was not yet made.
            os.killpg(process.pid, signal.SIGKILL)
            process.join()
    if process.is_alive():
        kill_process_tree(process)


def _work(connection: Any, tool_id: str, job: bytes) -> None:
    if sys.platform != "win32":
        os.setsid()  # What the handler starts can then be ended with it, even after a crash.
    threading.Thread(target=_exit_with_parent, args=(connection,), daemon=True).start()
    try:
        bound = cloudpickle.loads(job)
    except Exception as error:
        bound = partial(ToolFailure, _not_sent(tool_id, "could not be loaded in its process", error))
    connection.send_bytes(b"ready")
    result = run_on_this_thread(tool_id, bound)
    try:
        reply = cloudpickle.dumps(result)
    except Exception as error:
        reply = cloudpickle.dumps(_not_sent(tool_id, "ran, but its result could not be sent back", error))
    sys.stdout.flush()  # The process is killed as soon as it has replied.
    connection.send_bytes(reply)


def _exit_with_parent(connection: Any) -> None:
    with contextlib.suppress(EOFError, OSError):
        connection.recv_bytes()
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def _not_sent(tool_id: str, what: str, error: Exception) -> ToolFailure:
    return ToolFailure(f"Tool '{tool_id}' {what} ({shorten(str(error), 100)}). It needs thread mode.")

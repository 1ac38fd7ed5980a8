"""A script that becomes a stdio server, and leaves behind a watcher that ends it when its client is gone.

Only the client reads the pipe on standard error, so the kernel reports the client's end there, even after
SIGKILL. PR_SET_PDEATHSIG would reach one process alone, and miss the server that npx or uvx starts.
It runs without site-packages, as the leader of a new process group.
"""

import os
import select
import signal
import sys
import time

_GRACE = 1.0  # Seconds that a server's processes get between SIGTERM and SIGKILL.


def _watch(group: int) -> None:
    os.close(0)
    os.close(1)  # The client must see the server's output end.
    poll = select.poll()
    poll.register(2, 0)
    poll.poll()
    os.setpgid(0, 0)
    os.killpg(group, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE
    while time.monotonic() < deadline:
        time.sleep(0.02)
        os.killpg(group, 0)  # Raises once the group is empty.
    os.killpg(group, signal.SIGKILL)


def _launch(command: list[str]) -> None:
    group = os.getpid()
    if os.fork() == 0:
        try:
            _watch(group)
        finally:
            os._exit(0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which exec would hand on.
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    _launch(sys.argv[1:])

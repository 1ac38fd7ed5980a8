"""The process that holds one system. Each line of its input is a call, and each line of its output an answer.

It imports only the standard library, so that its start-up time and memory are those of the system.
"""

import json
import os
import pkgutil
import resource
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any


def timed(call: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = call(*args)
    return time.perf_counter() - start, result


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


class _Host:
    def create(self, factory: str, *args: Any) -> None:
        self._system = pkgutil.resolve_name(factory)(*args)

    def call(self, method: str, *args: Any) -> tuple[float, Any]:
        return timed(getattr(self._system, method), *args)

    def time_searches(self, requests: Iterable[str]) -> list[float]:
        return [timed(self._system.search, request)[0] for request in requests]

    def run(self, function: str, *args: Any) -> Any:
        return pkgutil.resolve_name(function)(*args)

    def peak_megabytes(self) -> float:
        return peak_megabytes()


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints must not pass for an answer.
    host = _Host()
    for line in sys.stdin:
        name, *args = json.loads(line)
        print(json.dumps(getattr(host, name)(*args)), file=answers, flush=True)


if __name__ == "__main__":
    main()

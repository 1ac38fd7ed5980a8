"""A catalog that is filled from the tools that requests come with."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from .._support.forking import Lock
from ..errors import ModelError
from ..tools.tool import Tool
from .selector import ToolSelector

_MAX_ABSENT = 5_000  # Tools of other requests that stay indexed, so that they need not be embedded again.


class Follower:
    """Keeps a selector's catalog in step with requests, which may each have other tools.

    The catalog holds no handlers, so one user's request can never run another's tool.
    """

    def __init__(self, selector: ToolSelector) -> None:
        self.selector = selector
        self._lock = Lock()

    @contextmanager
    def holding(self, tools: Iterable[Tool]) -> Iterator[None]:
        """Inside the block, the catalog has the definitions of `tools`. Take a view of it there."""
        wanted = {tool.id: tool.model_copy(update={"handler": None}) for tool in tools}
        with self._lock:  # Concurrent requests may have different tools under one name.
            held = self.selector.catalog.snapshot().tools
            if changed := [tool for key, tool in wanted.items() if held.get(key) != tool]:
                absent = [key for key in held if key not in wanted]
                self.selector.catalog.add_all(changed, replace=True, remove=absent[:-_MAX_ABSENT])
                with suppress(ModelError):  # The selection tries again, and reports it as the policy says.
                    self.selector.prepare(progress=False)
            yield

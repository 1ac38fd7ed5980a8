"""Loading the proxy's models while it already answers."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ..._support.loop import in_thread, off_loop
from ...errors import ModelError, ToolPickrError
from ...selection.selector import ToolSelector

logger = logging.getLogger(__name__)

_INDEX_SECONDS = 10.0  # How long a search waits for vectors once the start-up limit has passed.


class Warmup:
    """Makes and indexes a selector in the background. If that is late or fails, `lexical` is used."""

    def __init__(
        self, make: Callable[[], ToolSelector], lexical: Callable[[], ToolSelector], deadline: float
    ) -> None:
        self._deadline = deadline
        self._loading = asyncio.wrap_future(in_thread(lambda: _load(make)))
        self._indexing: asyncio.Task[None] | None = None
        self._make_lexical = lexical
        self._lexical: Future[Any] | None = None

    async def selector(self) -> tuple[ToolSelector, str | None]:
        """The full selector if it is ready in time, or else the lexical one with a note for the model."""
        await self._wait(self._loading)
        if self._loading.done() and (loaded := self._loading.result()) is not None:
            # Until then it would answer from the tools of whichever upstreams beat the model.
            await self._wait(indexing := self.index())
            if indexing.done():
                return loaded, None
        failed = self._loading.done() and self._loading.result() is None
        state = "could not be loaded" if failed else "is still loading"
        self._lexical = self._lexical or in_thread(self._make_lexical)
        note = f"The search model {state}, so only words are matched. Try other words if nothing fits."
        return await asyncio.wrap_future(self._lexical), note

    def index(self) -> asyncio.Task[None]:
        """Embed, once, the tools that have come since loading. Call it when the upstreams have started."""
        if self._indexing is None:
            self._indexing = asyncio.create_task(self._index())
            if self._loading.done():  # One hung upstream uses up the whole start-up limit.
                self._deadline = max(self._deadline, time.monotonic() + _INDEX_SECONDS)
        return self._indexing

    async def _index(self) -> None:
        if (loaded := await asyncio.shield(self._loading)) is not None:
            await off_loop(lambda: _prepare(loaded))

    async def _wait(self, work: asyncio.Future[Any]) -> None:
        if not work.done():
            await asyncio.wait([work], timeout=max(0, self._deadline - time.monotonic()))


def _load(make: Callable[[], ToolSelector]) -> ToolSelector | None:
    try:
        selector = make()
        _prepare(selector)
    except Exception as error:
        # Our own messages are free of keys; a library's may not be.
        cause = error if isinstance(error, ToolPickrError) else type(error).__name__
        logger.warning("Searching by words alone, as the model could not be loaded. %s", cause)
        return None
    return selector


def _prepare(selector: ToolSelector) -> None:
    with suppress(ModelError):  # It may pass. Each search tries again, and warns if it does not.
        selector.prepare(progress=False)

"""One request to a server, from the choice of a session to the last round. It runs on the manager's loop."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup
from mcp import ClientSession
from mcp.shared.exceptions import MCPError
from mcp_types import INTERNAL_ERROR, InputRequiredResult

from ...errors import ToolCallError
from .callers import CALLER, Caller, Roots
from .connection import Connection, Send, Unavailable, is_lost
from .transport import UpstreamFault

MAX_ROUNDS = 50  # Of a request that its server hands back unfinished. The SDK's client allows 10.
_ROUND_PAUSE = 0.25  # The longest pause before such a round, as in the SDK's client.
MAX_SESSIONS = 16  # With one server, for clients with roots of their own. Each may be a process.


class RequestFailed(ToolCallError):
    """A request has no result. `code` is that of the server's own error, if it sent one."""

    code = INTERNAL_ERROR


class _WantsRoots(Exception):
    """The server first asked for roots while a request waited to be sent. That request starts over."""


class Requests:
    """The requests to one server.

    Args:
        main: The connection that lists its tools, and serves everyone who has no roots of their own.
        connect: Makes another, which publishes nothing.
    """

    def __init__(self, main: Connection, connect: Callable[[Roots], Connection], call_timeout: float) -> None:
        self.main, self._connect, self._call_timeout = main, connect, call_timeout
        self._group: TaskGroup | None = None
        self._private: dict[Roots, tuple[Connection, anyio.CancelScope]] = {}  # The least recent first.
        self._users: Counter[Connection] = Counter()

    async def run(self) -> None:
        """Keep the connections open until cancelled."""
        async with anyio.create_task_group() as self._group:
            await self.main.run()

    async def request(self, subject: str, send: Send) -> Any:
        """The result of one request for the current caller. `subject` names it, as in "Tool 'a__b'"."""
        caller = CALLER.get()
        try:
            while True:
                with suppress(_WantsRoots):
                    return await self._request(caller, subject, send)
        except Unavailable as reason:
            failure = RequestFailed(f"{subject} was not run. {reason}")
        except Exception as error:
            failure = RequestFailed(f"{subject} on MCP server '{self.main.key}' {self.main.failure(error)}")
            if isinstance(error, MCPError) and not is_lost(error):
                failure.code = error.code
        raise failure  # Out here, so that it holds no reference to an error that may quote a secret.

    async def _request(self, caller: Caller, subject: str, send: Send) -> Any:
        await self.main.ready()
        if not self._needs_roots_of(caller):

            async def unless_it_has_asked(session: ClientSession, **answers: Any) -> Any:
                if self._needs_roots_of(caller):
                    raise _WantsRoots
                return await send(session, **answers)

            return await self._rounds(self.main, caller, subject, unless_it_has_asked)
        with anyio.fail_after(self._call_timeout):
            roots = await caller.roots()
        # A server may keep roots for its session, so only clients with the same roots share one.
        connection = self.main if caller.alone or not roots else self._private_for(roots)
        self._users[connection] += 1
        try:
            async with connection.telling:
                await connection.tell(roots, self.main.questions.asks_unprompted)
            return await self._rounds(connection, caller, subject, send)
        finally:
            self._users[connection] -= 1

    def _needs_roots_of(self, caller: Caller) -> bool:
        return self.main.questions.wants_roots and self.main.questions.takes_roots_of(caller)

    async def _rounds(self, connection: Connection, caller: Caller, subject: str, send: Send) -> Any:
        answers: dict[str, Any] = {}
        with anyio.fail_after(self._call_timeout):
            for number in range(MAX_ROUNDS):
                result = await connection.send(caller, subject, partial(send, **answers))
                if not isinstance(result, InputRequiredResult):
                    return result
                answers = {"request_state": result.request_state}
                if result.input_requests:
                    answers["input_responses"] = await connection.questions.answer(
                        caller, result.input_requests
                    )
                else:
                    await anyio.sleep(min(0.05 * 2**number, _ROUND_PAUSE))
        raise UpstreamFault(f"it had not finished after {MAX_ROUNDS} rounds")

    def _private_for(self, roots: Roots) -> Connection:
        if roots not in self._private:
            if len(self._private) >= MAX_SESSIONS:
                idle = [old for old, (each, _) in self._private.items() if not self._users[each]]
                if not idle:
                    raise Unavailable(
                        f"MCP server '{self.main.key}' is busy with {MAX_SESSIONS} other clients."
                    )
                evicted, ending = self._private.pop(idle[0])
                ending.cancel()
                del self._users[evicted]
            connection = self._connect(roots)
            connection.expect(self.main.questions.expected)
            self._private[roots] = connection, (scope := anyio.CancelScope())

            async def run() -> None:
                with scope:
                    await connection.run()

            assert self._group is not None
            self._group.start_soon(run)
        self._private[roots] = self._private.pop(roots)
        return self._private[roots][0]

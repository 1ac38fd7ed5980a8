"""Whom a request is for, and so who may be asked the questions that a server has about it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import anyio
from mcp_types import (
    ClientCapabilities,
    ElicitRequest,
    InputRequest,
    InputRequests,
    InputResponses,
    ListRootsRequest,
    ListRootsResult,
)

from .transport import UpstreamFault

_FIRST_WAIT = 5.0  # Seconds that a tool waits for its turn while it is not known whether it asks.
_HEAD_START = 1.0  # Seconds that it then has the server to itself. Most questions come at once.

Roots: TypeAlias = tuple[tuple[str, str | None], ...]
"""The URI and the name of each root."""


@dataclass(frozen=True)
class Caller:
    """A client of the proxy, for the length of one request.

    Attributes:
        capabilities: The kinds of question that it answers.
        ask: Puts questions to it. Any event loop may await this.
        identity: Equal only for requests that are known to come from one client.
        alone: No other client uses these servers, so they may keep what this one tells them.
    """

    capabilities: ClientCapabilities = field(default_factory=ClientCapabilities)
    ask: Callable[[InputRequests], Awaitable[InputResponses]] | None = None
    identity: object = None
    alone: bool = False

    def answers(self, question: InputRequest) -> bool:
        if isinstance(question, ListRootsRequest):
            return self.capabilities.roots is not None
        if not isinstance(question, ElicitRequest) or (modes := self.capabilities.elicitation) is None:
            return False
        if question.params.mode == "url":
            return modes.url is not None
        return modes.form is not None or modes.url is None  # To name no mode is to name forms.

    async def answer(self, questions: InputRequests) -> InputResponses:
        if self.ask is None or not all(map(self.answers, questions.values())):
            raise UpstreamFault("it asked for input that cannot be given here")
        return await self.ask(questions)

    async def roots(self) -> Roots:
        answer = (await self.answer({"roots": ListRootsRequest()}))["roots"]
        if not isinstance(answer, ListRootsResult):
            raise UpstreamFault("the client did not list its roots")
        return tuple((str(root.uri), root.name) for root in answer.roots)


PROGRAM = Caller()  # The program that holds the catalog. It answers no questions.
CALLER: ContextVar[Caller] = ContextVar("caller", default=PROGRAM)


class _Turn(NamedTuple):
    caller: Caller
    name: str
    alone_until: float


class Turns:
    """Tells whose request a question belongs to, for servers before revision 2026-07-28, which do not say.

    That is certain only while all requests under way are one client's. So a tool that has asked before
    waits until other clients' requests have ended, and one that has never run waits a little.
    """

    def __init__(self, call_timeout: float) -> None:
        self._call_timeout = call_timeout
        self._running: dict[object, _Turn] = {}
        self._abandoned: dict[object, float] = {}  # By identity, until when the server may still be at work.
        self._waits: dict[str, float] = {}
        self._ended = asyncio.Event()

    @property
    def running(self) -> set[object]:
        """A token for each request under way."""
        return set(self._running)

    @asynccontextmanager
    async def take(self, caller: Caller, name: str) -> AsyncIterator[None]:
        may_ask = bool(caller.capabilities.elicitation or caller.capabilities.roots)
        until = time.monotonic() + (self._waits.get(name, _FIRST_WAIT) if may_ask else 0)
        while others := [each for each in self._running.values() if each.caller.identity != caller.identity]:
            if (left := max(until, *(each.alone_until for each in others)) - time.monotonic()) <= 0:
                break
            with anyio.move_on_after(left):
                await self._ended.wait()
        head_start = _HEAD_START if may_ask and self._waits.get(name) != 0 else 0
        self._running[turn := object()] = _Turn(caller, name, time.monotonic() + head_start)
        try:
            yield
            self._waits.setdefault(name, 0)
        except asyncio.CancelledError:
            now = time.monotonic()
            self._abandoned = {who: until for who, until in self._abandoned.items() if until > now}
            self._abandoned[caller.identity] = now + self._call_timeout
            raise
        finally:
            del self._running[turn]
            self._ended.set()
            self._ended = asyncio.Event()

    def asked(self) -> Caller:
        """The client that the question which has just come is for."""
        self._waits.update((each.name, math.inf) for each in self._running.values())
        abandoned = {who for who, until in self._abandoned.items() if until > time.monotonic()}
        if (
            not self._running
            or len({each.caller.identity for each in self._running.values()} | abandoned) > 1
        ):
            raise UpstreamFault("the proxy cannot tell which of its clients is asked. Try again later")
        return next(reversed(self._running.values())).caller

"""Putting a server's questions to the client whose request they belong to."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ..upstream.callers import CALLER, Caller
from ..upstream.transport import UpstreamFault

T = TypeVar("T")
Progress = Callable[[float, float | None, str | None], Awaitable[None]]
_Context = ServerRequestContext[Any, Any]
_Asked = tuple[types.InputRequests, asyncio.Future[types.InputResponses]]

MAX_WAITING = 1_000  # Bounds the memory that clients who never answer can take.
_PER_ROUND = {"meta", "input_responses", "request_state"}


@dataclass
class _Work:
    """A request under way. It outlives the round that began it."""

    context: _Context
    request: object
    questions: asyncio.Queue[_Asked | None] = field(default_factory=asyncio.Queue)  # None: it has ended.
    task: asyncio.Task[Any] = field(init=False)

    async def ask(self, questions: types.InputRequests) -> types.InputResponses:
        answers: asyncio.Future[types.InputResponses] = asyncio.get_running_loop().create_future()
        self.questions.put_nowait((questions, answers))
        return await answers

    async def progress(self, progress: float, total: float | None, message: str | None) -> None:
        await self.context.session.report_progress(progress, total, message)


class Asker:
    """Runs requests that may need their client's answers.

    Before revision 2026-07-28 the client is sent a request. Since then it is handed the questions as a
    result, and comes back with the answers. The work waits here meanwhile, under a token that only that
    client has.
    """

    def __init__(self, owns_servers: bool, patience: float) -> None:
        self._owns_servers, self._patience = owns_servers, patience
        self._waiting: dict[str, tuple[_Work, _Asked, asyncio.TimerHandle]] = {}

    async def run(
        self, context: _Context, params: Any, work: Callable[[Progress], Awaitable[T]]
    ) -> T | types.InputRequiredResult:
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await self.run_at_once(context, partial(work, context.session.report_progress))
        request = context.method, params.model_dump(exclude=_PER_ROUND)
        if params.request_state is None:
            held = _Work(context, request)
            held.task = asyncio.create_task(self._as_caller(context, held.ask, partial(work, held.progress)))
            held.task.add_done_callback(lambda _: held.questions.put_nowait(None))
        else:
            held = self._resume(context, request, params)
        try:
            if (asked := await held.questions.get()) is None:
                result: T = held.task.result()
                return result
            return self._hand_over(held, asked)
        except BaseException:
            held.task.cancel()
            raise

    async def run_at_once(self, context: _Context, work: Callable[[], Awaitable[T]]) -> T:
        """For a request that has no second round, such as a list. Only an older client can be asked."""
        ask = partial(_send_questions, context) if context.session.can_send_request else None
        return await self._as_caller(context, ask, work)

    def close(self) -> None:
        for token in list(self._waiting):
            self._give_up(token)

    async def _as_caller(self, context: _Context, ask: Any, work: Callable[[], Awaitable[T]]) -> T:
        loop = asyncio.get_running_loop()

        async def from_any_loop(questions: types.InputRequests) -> types.InputResponses:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(ask(questions), loop))

        identity: object = self  # A stream has one client.
        if context.request is not None:
            # Only where the SDK has checked the session id does it say who is calling.
            has_session = context.session.can_send_request
            identity = (has_session and context.request.headers.get("mcp-session-id")) or object()
        capabilities = (ask and context.session.client_capabilities) or types.ClientCapabilities()
        alone = self._owns_servers and context.request is None
        token = CALLER.set(Caller(capabilities, from_any_loop, identity, alone))
        try:
            return await work()
        finally:
            CALLER.reset(token)

    def _hand_over(self, held: _Work, asked: _Asked) -> types.InputRequiredResult:
        if len(self._waiting) >= MAX_WAITING:
            self._give_up(next(iter(self._waiting)))
        token = secrets.token_urlsafe()
        timer = asyncio.get_running_loop().call_later(self._patience, self._give_up, token)
        self._waiting[token] = held, asked, timer
        return types.InputRequiredResult(input_requests=asked[0], request_state=token)

    def _resume(self, context: _Context, request: object, params: Any) -> _Work:
        waiting = self._waiting.get(params.request_state)
        if waiting is None or waiting[0].request != request:
            raise MCPError(
                types.INVALID_PARAMS,
                "No such request waits for answers. It may have timed out: start it anew.",
            )
        held, (questions, answers), timer = waiting
        given = params.input_responses or {}
        if missing := sorted(questions.keys() - given.keys()):
            raise MCPError(types.INVALID_PARAMS, f"These questions have no answer: {', '.join(missing)}.")
        del self._waiting[params.request_state]
        timer.cancel()
        held.context = context
        if not answers.done():
            answers.set_result({name: given[name] for name in questions})
        return held

    def _give_up(self, token: str) -> None:
        held, _, timer = self._waiting.pop(token)
        timer.cancel()
        held.task.cancel()


async def _send_questions(context: _Context, questions: types.InputRequests) -> types.InputResponses:
    related = ServerMessageMetadata(related_request_id=context.request_id)
    answers: types.InputResponses = {}
    for name, question in questions.items():
        kind: Any = types.ListRootsResult
        if isinstance(question, types.ElicitRequest):
            kind = types.ElicitResult
            if question.params.mode == "url" and not question.params.elicitation_id:  # Older clients need it.
                question.params.elicitation_id = secrets.token_urlsafe()
        try:
            answers[name] = await context.session.send_request(question, kind, metadata=related)
        except MCPError as error:
            raise UpstreamFault(f"the client did not answer its question ({error.message})") from None
    return answers

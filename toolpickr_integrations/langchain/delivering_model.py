"""A chat model that delivers the tools of each call, and keeps the record on its reply."""

import asyncio
import operator
from collections.abc import AsyncIterator, Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, convert_to_messages
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig

from ..errors import ToolCallError
from ..messages.stops import not_run, unfinished
from ..selection.search import compact_json
from ..selection.view import View
from ..tools.access import not_allowed
from .exchange import RECORD_KEY, Exchange
from .tracing import Traced


class Prepared(NamedTuple):
    """One call: what to send, and the model with its tools bound.

    Attributes:
        is_narrowed: As for `Exchange.stored`.
        unguarded: What the caller may use, if the calls go to code that would run any of them.
    """

    exchange: Exchange
    model: Runnable[LanguageModelInput, AIMessage]
    is_narrowed: bool
    unguarded: View | None

    def stored(self, reply: AIMessage) -> AIMessage:
        """The reply to hand on. Raises ToolCallError for a call that must not run, if nothing else will."""
        reply = self.exchange.stored(reply, is_narrowed=self.is_narrowed)
        for call in reply.tool_calls:
            if self.unguarded and (error := _refusal(self.unguarded, call["name"], reply, self.exchange)):
                raise ToolCallError(
                    f"{error} With ToolExecutorNode, the model is told so and the run goes on."
                )
        return reply


def _refusal(view: View, name: str, reply: AIMessage, exchange: Exchange) -> ToolCallError | None:
    if reason := unfinished(reply):
        return not_run(name, reason)
    if view.selector.allow is None or name in exchange.other_names:
        return None
    # A plain ToolNode has a namespaced tool under its bare name.
    tools = view.snapshot.named(name)
    is_denied = not all(map(view.keep, tools)) if tools else view.snapshot.may_hold(name)
    return not_allowed(name) if is_denied else None


class DeliveringModel(Runnable[LanguageModelInput, AIMessage]):
    """Stands inside any retries and fallbacks, so that each chat model gets its own delivery."""

    def __init__(self, prepare: Callable[[LanguageModelInput, RunnableConfig | None], Prepared]) -> None:
        self._prepare = prepare

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        call = self._traced(input, config).run(config)
        return call.stored(call.model.invoke(call.exchange.messages, config, **kwargs))

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        call = await self._traced(input, config).arun(config)
        reply = await call.model.ainvoke(call.exchange.messages, config, **kwargs)
        return await asyncio.to_thread(call.stored, reply)

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessage]:
        stream = _Stream(call := self._traced(input, config).run(config))
        yield from filter(stream.passes, call.model.stream(call.exchange.messages, config, **kwargs))
        yield stream.last()

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessage]:
        stream = _Stream(call := await self._traced(input, config).arun(config))
        async for chunk in call.model.astream(call.exchange.messages, config, **kwargs):
            if stream.passes(chunk):
                yield chunk
        yield await asyncio.to_thread(stream.last)

    def _traced(self, input: LanguageModelInput, config: RunnableConfig | None) -> Traced[Prepared]:
        return Traced(
            as_messages(input), lambda: self._prepare(input, config), lambda call: call.exchange.offered
        )


class _Stream:
    """Makes the sum of a reply's chunks equal what `invoke` returns.

    Chunks are held back from the first call through the dispatcher on, as the real name comes later.
    """

    def __init__(self, call: Prepared) -> None:
        self._call = call
        self._passed: list[Any] = []
        self._held: list[Any] = []

    def passes(self, chunk: AIMessage) -> bool:
        if (
            not isinstance(chunk, AIMessageChunk)
            or self._held
            or any(self._call.exchange.may_dispatch(c["name"]) for c in chunk.tool_call_chunks)
        ):  # A model that cannot stream gives its whole reply.
            self._held.append(chunk)
        elif chunk.tool_call_chunks or self._passed:  # Text before the first call need not be kept.
            self._passed.append(chunk)
        return not self._held

    def last(self) -> AIMessage:
        """What was held back, with the record."""
        if self._held and not isinstance(self._held[0], AIMessageChunk):
            return self._call.stored(self._held[0])
        whole = self._call.stored(
            reduce(operator.add, [*self._passed, *self._held], AIMessageChunk(content=""))
        )
        record = {RECORD_KEY: whole.response_metadata[RECORD_KEY]}
        if not self._held:
            return AIMessageChunk(content="", response_metadata=record)
        rest: Any = self._call.exchange.stored(reduce(operator.add, self._held))
        real = {call["id"]: call for call in rest.tool_calls}
        chunks = [
            tool_call_chunk(
                name=call["name"], args=compact_json(call["args"]), id=call["id"], index=chunk["index"]
            )
            if self._call.exchange.may_dispatch(chunk["name"]) and (call := real.get(chunk["id"]))
            else chunk
            for chunk in rest.tool_call_chunks
        ]
        update = {"tool_call_chunks": chunks, "response_metadata": rest.response_metadata | record}
        result: AIMessage = rest.model_copy(update=update)
        return result


def as_messages(input: LanguageModelInput) -> list[BaseMessage]:
    if isinstance(input, PromptValue):
        return input.to_messages()
    return convert_to_messages([input] if isinstance(input, (str, BaseMessage)) else input)

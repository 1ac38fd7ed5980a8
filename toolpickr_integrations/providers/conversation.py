"""One conversation of your own loop: what to send, so that each request only extends the one before."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..calls.batch import Batch
from ..calls.outcomes import ToolFailure
from ..errors import ConfigurationError
from ..messages.conversation import Event, as_message, read_messages
from ..messages.dispatch import unwrapped, wrapped
from ..messages.fields import read_field
from ..messages.replies import Call, read_calls, real_calls
from ..messages.thinking import without_signed_thinking
from ..selection.delivery.deliver import ANTHROPIC_BETA, Delivery
from ..selection.delivery.model_call import ModelCall
from ..selection.delivery.record import Record
from ..selection.delivery.ways import Model, choose_way, is_local, takes_additions
from ..selection.pipeline import plan_request
from ..selection.selector import ToolSelector, as_selector
from ..selection.usage.recording import is_recording, record_calls
from ..selection.view import View
from .editing import renamed_results, with_text
from .history import Message, build_messages, chat_format, plain

_VERSION = 1


class ModelInput(NamedTuple):
    """The `tools` and the messages of one request, in the provider's format."""

    tools: list[dict[str, Any]]
    messages: list[Any]


class Conversation:
    """Gives each request of one conversation its tools and messages, and answers the model's calls.

    Your own list of messages stays free of definitions and of `call_tool`. They are added to a copy.

    Args:
        selector: A `ToolSelector`, or what one is made from.
        api_format: "openai-chat", "openai-responses", "anthropic" or "gemini".
        model: The model's name, from which the way of delivery is chosen.
        base_url: Your client's, if the model may be a local one.
        context: Passed to `allow`.
        record: The `record` of an earlier object, to go on with its conversation.

    Attributes:
        headers: HTTP headers that the requests need, for the SDK's `extra_headers`.

    Examples:
        ```python
        from toolpickr_integrations.providers import Conversation

        def refund_order(order_id: int) -> str:
            "Refund an order."
            return f"Refunded order {order_id}"

        conversation = Conversation([refund_order], "anthropic")
        messages = [{"role": "user", "content": "Refund order 7"}]
        definitions, sent = conversation.prepare(messages)
        # Send tools=definitions and messages=sent. This stands for the response:
        response = [{"type": "tool_use", "id": "t1", "name": "refund_order", "input": {"order_id": 7}}]
        messages += conversation.answer(response)
        print(messages[-1]["content"][0]["content"])
        ```

        ```text
        Refunded order 7
        ```
    """

    def __init__(
        self,
        selector: ToolSelector | Iterable[object],
        api_format: str = "openai-chat",
        *,
        model: str = "",
        base_url: object = None,
        context: Any = None,
        record: Mapping[str, Any] | None = None,
    ) -> None:
        self.selector = as_selector(selector)
        self.context = context
        self._format = chat_format(api_format)
        self._model = Model(
            model, self._format, takes_additions(self._format, model), is_local(model, base_url)
        )
        self._way = choose_way(self.selector.policy, self._model)
        needs_beta = (self._way, self._format) == ("native", "anthropic")
        self.headers = {"anthropic-beta": ANTHROPIC_BETA} if needs_beta else {}
        self._records = {} if record is None else _read_records(record)
        self._messages: list[Any] | None = None

    @property
    def record(self) -> dict[str, Any]:
        """What has been sent, as JSON data. Store it with the messages, after `answer`."""
        replies = {str(position): record.stored() for position, record in self._records.items()}
        return {"version": _VERSION, "replies": replies}

    def prepare(
        self, messages: Sequence[Any], *, system: str | Sequence[Any] = "", tool_choice: object = None
    ) -> ModelInput:
        """The tools and the messages for the next request.

        Args:
            messages: The whole conversation. It is not changed.
            system: The system prompt, if it is sent apart from the messages. Tools that it names are offered.
            tool_choice: The request's. A tool that it names is put in `tools`.
        """
        view = View(self.selector, self.context)
        events = read_messages(messages, view.dispatcher_name)
        self._messages = [messages] if isinstance(messages, str) else list(messages)
        # A request that failed has no reply, so what it added was never part of the conversation.
        records = {at: r for at, r in self._records.items() if at < len(events) and _begins_reply(events[at])}
        call = ModelCall(
            model=self._model,
            way=self._way,
            messages=events,
            records=records,
            latest=max(self._records.items(), default=None),
            preamble=read_messages([{"role": "system", "content": system}])[0] if system else [],
            tool_choice=tool_choice,
        )
        delivery, _ = plan_request(view, call)
        tools = delivery.repeated or [tool.get_json_schema(self._format) for tool in delivery.listed]
        self._records = {**delivery.chain, len(events): delivery.record(tools)}
        if self._format == "gemini" and tools:
            tools = [{"function_declarations": tools}]
        return ModelInput(tools, self._sent(self._messages, delivery, view.dispatcher_name))

    async def aprepare(
        self, messages: Sequence[Any], *, system: str | Sequence[Any] = "", tool_choice: object = None
    ) -> ModelInput:
        """Like `prepare`, without blocking the event loop."""
        return await asyncio.to_thread(self.prepare, messages, system=system, tool_choice=tool_choice)

    def calls(self, response: object) -> list[Call]:
        """The response's calls, each under its real tool's name. Approval should look at these."""
        return real_calls(read_calls(response), View(self.selector, self.context).is_dispatcher)

    def answer(
        self, response: object, results: Mapping[str, Any] | None = None, *, timeout: float | None = None
    ) -> list[Message]:
        """Run the response's calls, and return the messages to append: the reply, then the results.

        Args:
            results: By a call's `key`, the result of a call that must not be run here, such as a refusal.
            timeout: Seconds for each call.
        """
        return self._stored(response, self._batch(response, results, timeout).run(), results)

    async def aanswer(
        self, response: object, results: Mapping[str, Any] | None = None, *, timeout: float | None = None
    ) -> list[Message]:
        """Like `answer`, without blocking the event loop. Async handlers run on that loop."""
        batch = await asyncio.to_thread(self._batch, response, results, timeout)
        return await asyncio.to_thread(self._stored, response, await batch.arun(), results)

    def _batch(self, response: object, results: Mapping[str, Any] | None, timeout: float | None) -> Batch:
        if self._messages is None:
            raise ConfigurationError("There is no request to answer yet. Call prepare(messages) first.")
        calls = {call.key: call for call in self.calls(response)}
        if (
            unknown := (results or {}).keys() - calls.keys()
        ):  # Else the call that was to be refused would run.
            raise ConfigurationError(
                f"results has {', '.join(map(repr, unknown))}, but the calls' keys are {list(calls)}."
            )
        view = View(self.selector, self.context)
        to_run = [call for key, call in calls.items() if key not in (results or ())]
        return Batch(to_run, lambda name: view.resolve(name, defined=False), "thread", timeout)

    def _stored(
        self, response: object, ran: Mapping[str, Any], given: Mapping[str, Any] | None
    ) -> list[Message]:
        history, view = self._messages or [], View(self.selector, self.context)
        served = (
            c.name for c in self.calls(response) if c.key in ran and not isinstance(ran[c.key], ToolFailure)
        )
        if is_recording(self.selector):
            record_calls(self.selector, history, served)
        messages = build_messages(response, {**ran, **(given or {})}, self._format, self._model.name)
        stored, names = unwrapped(messages, view.dispatcher_name, view.snapshot.tools.__contains__)
        self._records[len(history)] = self._records[len(history)].model_copy(update={"dispatched": names})
        return renamed_results(stored) if names else messages

    def _sent(self, messages: Sequence[Any], delivery: Delivery, dispatcher: str) -> list[Any]:
        sent = list(messages)
        for start, end in pairwise([*delivery.chain, len(sent)]):
            if names := delivery.chain[start].dispatched:
                sent[start:end] = renamed_results(
                    wrapped(list(map(self._plain, sent[start:end])), dispatcher, names)
                )
        for position, text in delivery.texts.items():
            sent[position] = with_text(self._plain(sent[position]), text, self._format)
        for position in delivery.stale:
            content = without_signed_thinking(sent[position])
            sent[position] = (
                {"role": read_field(sent[position], "role"), "content": content} if content else None
            )
        for position, blocks in sorted(delivery.additions.items(), reverse=True):
            sent[position:position] = (
                [{"role": "system", "content": blocks}] if self._format == "anthropic" else blocks
            )
        return [message for message in sent if message is not None]

    def _plain(self, message: object) -> Message:
        if isinstance(message, str) and self._format == "gemini":
            return {"role": "user", "parts": [{"text": message}]}
        return plain(as_message(message))

    def __repr__(self) -> str:
        return f"<Conversation in {self._format}, delivery={self._way!r}>"


def _begins_reply(events: Sequence[Event]) -> bool:
    """A reply may begin with an item that has no events, such as OpenAI's reasoning."""
    return all(event.kind in ("thinking", "assistant", "call", "todos") for event in events)


def _read_records(stored: object) -> dict[int, Record]:
    replies = read_field(stored, "replies")
    if read_field(stored, "version") == _VERSION and isinstance(replies, Mapping):
        records = {
            int(at): r for at, each in replies.items() if str(at).isdecimal() and (r := Record.read(each))
        }
        if len(records) == len(replies):
            return records
    raise ConfigurationError(
        f"record is not a conversation's record of version {_VERSION}. Pass the `record` of an earlier "
        "Conversation as it was, upgrade if a newer release wrote it, or leave it out to start afresh."
    )

"""Changing a copy of a stored message, in each provider's format, just before it is sent."""

from collections.abc import Sequence

from ..messages.fields import read_blocks, read_field
from .history import Message, plain

_RESPONSE_KEYS = ("functionResponse", "function_response")


def with_text(message: Message, text: str, api_format: str) -> Message:
    """A user message or tool result, with `text` at its end."""
    if api_format == "gemini":
        *parts, last = map(plain, message["parts"])
        if (key := _response_key(last)) is None:
            return {**message, "parts": [*parts, last, {"text": text}]}
        # A part of text beside results would start a new turn, which ends the model's line of thought.
        answer = plain(last[key])
        answer["response"] = {**(answer.get("response") or {}), "new_tools": text}
        return {**message, "parts": [*parts, {**last, key: answer}]}
    key = "output" if "output" in message else "content"
    if isinstance(content := message.get(key) or "", str):
        return {**message, key: f"{content}\n\n{text}"}
    block = {"type": "input_text" if api_format == "openai-responses" else "text", "text": text}
    return {**message, key: [*content, block]}


def renamed_results(messages: Sequence[Message]) -> list[Message]:
    """Gemini's results named after their calls, which they follow in order. Other formats pair by id."""
    calls = (read_field(part, "functionCall", "function_call") for m in messages for part in read_blocks(m))
    names = (read_field(call, "name") for call in calls if call)

    def renamed(part: Message) -> Message:
        if (key := _response_key(part)) is None:
            return part
        answer = plain(part[key])
        return {**part, key: {**answer, "name": next(names, answer.get("name"))}}

    return [
        {**m, "parts": [renamed(plain(part)) for part in m["parts"]]} if "parts" in m else m for m in messages
    ]


def _response_key(part: Message) -> str | None:
    return next((key for key in _RESPONSE_KEYS if part.get(key)), None)

"""Which calls ran without error, by LangChain's messages."""

from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from ..messages.conversation import Request
from ..messages.fields import read_field
from ..selection.selector import ToolSelector
from ..selection.usage.recording import record_calls
from ..tools.adapters._langchain_compat import is_reviewers_answer


def record_result(
    selector: ToolSelector, request: ToolCallRequest, result: object, messages_key: str
) -> None:
    """Log a call that has just run, unless it failed."""
    record_calls(
        selector, state_messages(request.state, messages_key), _served(request, result, messages_key)
    )


def record_latest_results(selector: ToolSelector, messages: Request) -> None:
    """Log the calls whose results the messages end in, for a surface that does not run them."""
    record_calls(selector, messages, _latest(messages))


# These two are generators, so that they run inside the guard of record_calls.
def _served(request: ToolCallRequest, result: object, messages_key: str) -> Iterator[str]:
    call = request.tool_call
    replies = [
        message
        for part in (result if isinstance(result, list) else [result])
        for message in (state_messages(part.update, messages_key) if isinstance(part, Command) else [part])
        if isinstance(message, ToolMessage) and message.tool_call_id == call["id"]
    ]
    if all(map(_ran, replies)):
        # An inner middleware may have sent the call to another tool.
        yield next((reply.name for reply in replies if reply.name), call["name"])


def _latest(messages: Request) -> Iterator[str]:
    results: list[ToolMessage] = []
    for item in () if isinstance(messages, str) else reversed(messages):
        (message,) = convert_to_messages([item])
        if isinstance(message, ToolMessage):
            results.append(message)
            continue
        if isinstance(message, AIMessage):
            called = {call["id"]: call["name"] for call in message.tool_calls}
            for result in filter(_ran, reversed(results)):
                yield result.name or called.get(result.tool_call_id, "")
        return


def _ran(result: ToolMessage) -> bool:
    return result.status != "error" and not is_reviewers_answer(result)


def state_messages(state: Any, key: str) -> Sequence[Any]:
    if not isinstance(state, list):
        state = read_field(state, key)
    return [] if state is None else state if isinstance(state, (list, tuple)) else [state]

"""An agent's memory and tool calls as OpenAI chat messages."""

from collections.abc import Sequence

from llama_index.core.agent.workflow import ToolCallResult
from llama_index.core.base.llms.types import ChatMessage

from ..messages.llamaindex import Message, as_chat_messages, exchange


def chat_messages(
    history: Sequence[ChatMessage],
    request: str,
    scratchpad: Sequence[ChatMessage],
    results: Sequence[ToolCallResult],
) -> list[Message]:
    """The conversation so far.

    Args:
        history: The agent's memory, which gets a turn's calls only when the turn is over.
        request: The latest user message, before any state prompt was wrapped round it.
        scratchpad: The messages of this turn, which only some kinds of agent keep.
        results: The calls of this turn, for the other kinds.
    """
    messages = [converted for message in history for converted in as_chat_messages(message)]
    if latest := next((message for message in reversed(messages) if message["role"] == "user"), None):
        latest["content"] = request
    else:
        messages.append({"role": "user", "content": request})
    messages += [converted for message in scratchpad for converted in as_chat_messages(message)]
    for result in () if scratchpad else results:
        messages += exchange(result.tool_name, result.tool_output.content)
    return messages

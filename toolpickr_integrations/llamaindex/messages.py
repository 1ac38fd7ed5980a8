"""An agent's memory and tool calls as OpenAI chat messages."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from llama_index.core.agent.workflow import ToolCallResult
from llama_index.core.base.llms.types import ChatMessage, MessageRole, TextBlock, ThinkingBlock, ToolCallBlock

Message = dict[str, Any]

_REACT_ACTION = re.compile(r"^Action: (\S+)\nAction Input: ", re.MULTILINE)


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
    messages = [converted for message in history for converted in _convert(message)]
    if latest := next((message for message in reversed(messages) if message["role"] == "user"), None):
        latest["content"] = request
    else:
        messages.append({"role": "user", "content": request})
    messages += [converted for message in scratchpad for converted in _convert(message)]
    for result in () if scratchpad else results:
        messages += _exchange(result.tool_name, result.tool_output.content)
    return messages


def _convert(message: ChatMessage) -> Iterator[Message]:
    text = "\n".join(block.text for block in message.blocks if isinstance(block, TextBlock))
    extra = message.additional_kwargs
    if message.role == MessageRole.USER:
        yield {"role": "user", "content": _without_state(text)}
    elif message.role in (MessageRole.TOOL, MessageRole.FUNCTION):
        yield {"role": "tool", "content": text, **{key: extra.get(key) for key in ("tool_call_id", "name")}}
    elif calls := _calls(message):
        yield {"role": message.role.value, "content": _with_thinking(message, text), "tool_calls": calls}
    elif text.startswith("Thought:") and message.role == MessageRole.ASSISTANT:
        yield from _react_turn(text)
    else:
        yield {"role": message.role.value, "content": _with_thinking(message, text)}


def _with_thinking(message: ChatMessage, text: str) -> list[Message]:
    signatures = (
        b.additional_information.get("signature") for b in message.blocks if isinstance(b, ThinkingBlock)
    )
    return [*({"type": "thinking", "signature": s} for s in signatures), {"type": "text", "text": text}]


def _without_state(text: str) -> str:
    """Agents write their default state prompt into the remembered message itself."""
    _, found, request = text.partition("\n\nCurrent message:\n")
    return request.removesuffix("\n") if found and text.startswith("Current state:\n") else text


def _calls(message: ChatMessage) -> list[Message]:
    blocks = [block for block in message.blocks if isinstance(block, ToolCallBlock)]
    if blocks:
        return [_call(block.tool_call_id, block.tool_name, block.tool_kwargs) for block in blocks]
    # Older LLM classes keep the provider's own calls, or ToolSelections, beside the blocks.
    calls = message.additional_kwargs.get("tool_calls") or ()
    fields = (call if isinstance(call, Mapping) else vars(call) for call in calls)
    return [
        _call(f.get("tool_id"), f["tool_name"], f.get("tool_kwargs")) if "tool_name" in f else dict(f)
        for f in fields
    ]


def _react_turn(text: str) -> Iterator[Message]:
    """ReActAgent remembers a whole turn as one message of thoughts, actions and observations."""
    pieces = _REACT_ACTION.split(text)
    for name, rest in zip(pieces[1::2], pieces[2::2], strict=True):
        yield from _exchange(name, rest.partition("\nObservation: ")[2].partition("\nThought: ")[0])
    yield {"role": "assistant", "content": pieces[-1].rpartition("\nAnswer: ")[2]}


def _exchange(name: str, result: str) -> list[Message]:
    return [
        {"role": "assistant", "content": "", "tool_calls": [_call(name, name)]},
        {"role": "tool", "content": result, "tool_call_id": name},
    ]


def _call(call_id: str | None, name: str, arguments: object = None) -> Message:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}

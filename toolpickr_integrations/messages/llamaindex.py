"""LlamaIndex's messages as OpenAI chat messages. They are read by their fields, so saved ones do too."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .fields import read_field

Message = dict[str, Any]

_REACT_ACTION = re.compile(r"^Action: (\S+)\nAction Input: ", re.MULTILINE)


def is_llamaindex_message(message: object) -> bool:
    return isinstance(read_field(message, "blocks"), list) and read_field(message, "role") is not None


def as_chat_messages(message: object) -> Iterator[Message]:
    """One message is several if it holds a whole turn of a ReAct agent."""
    text = "\n".join(read_field(block, "text") for block in _blocks(message, "text"))
    extra, role = read_field(message, "additional_kwargs") or {}, read_field(message, "role")
    role = getattr(role, "value", role)
    if role == "user":
        yield {"role": "user", "content": _without_state(text)}
    elif role in ("tool", "function"):
        yield {"role": "tool", "content": text, **{key: extra.get(key) for key in ("tool_call_id", "name")}}
    elif calls := _calls(message):
        yield {"role": role, "content": _with_thinking(message, text), "tool_calls": calls}
    elif text.startswith("Thought:") and role == "assistant":
        yield from _react_turn(text)
    else:
        yield {"role": role, "content": _with_thinking(message, text)}


def _blocks(message: object, kind: str) -> list[object]:
    return [block for block in read_field(message, "blocks") if read_field(block, "block_type") == kind]


def _with_thinking(message: object, text: str) -> list[Message]:
    signatures = (
        read_field(read_field(block, "additional_information"), "signature")
        for block in _blocks(message, "thinking")
    )
    return [*({"type": "thinking", "signature": s} for s in signatures), {"type": "text", "text": text}]


def _without_state(text: str) -> str:
    """Agents write their default state prompt into the remembered message itself."""
    _, found, request = text.partition("\n\nCurrent message:\n")
    return request.removesuffix("\n") if found and text.startswith("Current state:\n") else text


def _calls(message: object) -> list[Message]:
    if blocks := _blocks(message, "tool_call"):
        return [
            _call(*(read_field(b, key) for key in ("tool_call_id", "tool_name", "tool_kwargs")))
            for b in blocks
        ]
    # Older LLM classes keep the provider's own calls, or ToolSelections, beside the blocks.
    calls = read_field(read_field(message, "additional_kwargs"), "tool_calls") or ()
    fields = (call if isinstance(call, Mapping) else vars(call) for call in calls)
    return [
        _call(f.get("tool_id"), f["tool_name"], f.get("tool_kwargs")) if "tool_name" in f else dict(f)
        for f in fields
    ]


def _react_turn(text: str) -> Iterator[Message]:
    """ReActAgent remembers a whole turn as one message of thoughts, actions and observations."""
    pieces = _REACT_ACTION.split(text)
    for name, rest in zip(pieces[1::2], pieces[2::2], strict=True):
        yield from exchange(name, rest.partition("\nObservation: ")[2].partition("\nThought: ")[0])
    yield {"role": "assistant", "content": pieces[-1].rpartition("\nAnswer: ")[2]}


def exchange(name: str, result: str) -> list[Message]:
    return [
        {"role": "assistant", "content": "", "tool_calls": [_call(name, name)]},
        {"role": "tool", "content": result, "tool_call_id": name},
    ]


def _call(call_id: str | None, name: str, arguments: object = None) -> Message:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}

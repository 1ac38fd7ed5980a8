"""Claude's signed thinking, which is valid only after the very tools and messages that it was made with.

See "Prefix checks on thinking blocks" at platform.claude.com.
"""

import re
from typing import Any

from .fields import read_blocks, read_field

_UNCHECKED_MODELS = re.compile(r"claude-(?:3|[a-z]+-4)\b")


def has_signed_thinking(message: object) -> bool:
    return any(_is_signed(block) for block in read_blocks(message)) and _may_be_claudes(message)


def without_signed_thinking(message: object) -> list[Any]:
    """The message's other blocks."""
    return [block for block in read_blocks(message) if not _is_signed(block)]


def checks_thinking(model: str) -> bool:
    """Whether the model may refuse stale thinking. Claude 3 and 4 do not, and need theirs in a tool loop."""
    return not _UNCHECKED_MODELS.search(model)


def _is_signed(block: object) -> bool:
    kind = read_field(block, "type")
    if bedrocks := read_field(block, "reasoningContent"):
        return bool(
            read_field(read_field(bedrocks, "reasoningText"), "signature")
            or read_field(bedrocks, "redactedContent")
        )
    if kind == "non_standard":
        return _is_signed(read_field(block, "value"))
    # LangChain's standard block keeps the signature in `extras`, and its Bedrock block one level down.
    holder = read_field(block, "extras", "reasoning_content") or block
    is_thinking = kind in ("thinking", "reasoning", "reasoning_content")
    return kind == "redacted_thinking" or (is_thinking and bool(read_field(holder, "signature")))


def _may_be_claudes(message: object) -> bool:
    """LangChain gives Gemini's thoughts the same blocks, but their signatures do not cover the tools."""
    return not str(read_field(read_field(message, "response_metadata"), "model_provider")).startswith(
        "google"
    )

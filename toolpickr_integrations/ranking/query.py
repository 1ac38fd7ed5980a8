"""Cutting a message into the parts that are scored."""

import re

from .words import keep_ends

MAX_REQUEST = 4_000
_LONG_WORDS = 200
_SENTENCE_END = re.compile(r"(?<=[.?!;])\s+|(?<=[。？！])|\n+")


def parts(message: str) -> list[str]:
    """The message and, if it is too long for an embedder to read whole, the sentences at both ends."""
    message = keep_ends(message.strip(), MAX_REQUEST)
    if not message:
        return []
    if len(message.split()) <= _LONG_WORDS and len(message) < MAX_REQUEST:
        return [message]
    sentences = [s for s in _SENTENCE_END.split(message) if s.strip()]
    return list(dict.fromkeys([message, *sentences[:2], *sentences[-3:], message[-60:]]))

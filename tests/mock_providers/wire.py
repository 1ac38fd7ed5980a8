"""Content blocks and server-sent events, which the providers spell much alike."""

import json

_TEXT_TYPES = ("text", "input_text", "output_text")


def blocks(content):
    """Return content as a list of blocks. A string is one text block."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def texts(content):
    """Yield the texts in some content, including those in its tool results."""
    for block in blocks(content):
        if block["type"] in _TEXT_TYPES:
            yield block["text"]
        elif block["type"] == "tool_result":
            yield from texts(block.get("content"))


def plain(value):
    """Return messages, blocks or tools without `cache_control`, and with a lone text block as a string.

    Schemas and call arguments are left alone, since there the same keys are the user's own.
    """
    if isinstance(value, dict):
        nested = ("content", "output", "tool", "definition")
        return {k: plain(v) if k in nested else v for k, v in value.items() if k != "cache_control"}
    if not isinstance(value, list):
        return value
    items = [plain(item) for item in value]
    if len(items) == 1 and items[0].keys() == {"type", "text"} and items[0]["type"] in _TEXT_TYPES:
        return items[0]["text"]
    return items


def halves(text):
    """Split a text for streaming, so that clients have something to join."""
    middle = len(text) // 2
    return [half for half in (text[:middle], text[middle:]) if half]


def data_event(data):
    return f"data: {json.dumps(data)}\n\n"


def named_event(kind, **fields):
    return f"event: {kind}\n" + data_event({"type": kind, **fields})

"""Telling text that an agent's harness adds in the user's name from the user's own words."""

import re

from .fields import read_blocks, read_field

DEFINITIONS_TAG = "tool_definitions"

_OPENING_TAG = re.compile(rf"<(system[-_](?:reminder|message|notification)|reminder|{DEFINITIONS_TAG})>")
_MEDIA = ("image", "image_url", "input_image", "file", "input_file", "document", "audio", "video")
# A caption names what it shows, where a user's request begins with what to do.
_CAPTION = re.compile(
    r"\W*(?:(?:here|below|the|this|these|attached|following)\b.{0,40}?)?"
    r"\b(?:image|screenshot|picture|photo|file|attachment|tool|result|output|content)",
    re.I,
)


def split_reminders(text: str) -> tuple[str, list[str]]:
    """The text without tagged reminders or our own definitions, and the reminders."""
    own, reminders, start = [], [], 0
    while (tag := _OPENING_TAG.search(text, start)) and (end := text.find(f"</{tag[1]}>", tag.end())) >= 0:
        own.append(text[start : tag.start()])
        if tag[1] != DEFINITIONS_TAG:
            reminders.append(text[tag.end() : end])
        start = end + len(f"</{tag[1]}>")
    return ("".join([*own, text[start:]]).strip() if start else text), reminders


def source_of(message: object) -> str | None:
    """What LangChain or deepagents made a message for, such as "summarization". None for the user's."""
    marks = read_field(message, "additional_kwargs")
    source = "media" if read_field(marks, "read_file_media_result") else read_field(marks, "lc_source")
    return None if source is None else str(source)


def is_caption(message: object, text: str) -> bool:
    """Whether a user message that follows a tool's result only passes on that tool's image or file.

    Several providers take no image in a result, so harnesses send it this way.
    """
    has_media = any(
        read_field(block, "type") in _MEDIA or read_field(block, "inline_data", "inlineData")
        for block in read_blocks(message)
    )
    return has_media and "?" not in text and (not text.strip() or bool(_CAPTION.match(text)))

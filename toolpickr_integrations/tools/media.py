"""Images, audio and files in a tool's result, and which of them a model takes there."""

import base64
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

PDF = "application/pdf"
# The types that Anthropic and OpenAI take, by how their bytes begin.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
    PDF: rb"%PDF-",
}
# Anthropic's limits for an image, which are the lowest: characters of base64, and pixels a side.
_MAX_SIZE, _MAX_SIDE = 5 * 2**20, 8_000
# Models that refuse images, or may, behind an API whose other models take them.
_TEXT_ONLY = re.compile(
    r"gpt-3\.5|gpt-4(-\d{4}|$)|o[13]-mini|gpt-oss|deepseek|qwen|llama|mi[sx]tral|glm|kimi|minimax", re.I
)
_GEMINI = re.compile(r"gemini-(\d+)")
_GEMINI_SINCE = 3  # Earlier versions refuse parts in a function's response.


@dataclass(frozen=True)
class Media:
    """One image, sound or file.

    Attributes:
        data: Its bytes, in base64.
        mention: What stands for it in the result's text.
    """

    mime_type: str
    data: str = field(repr=False)
    mention: str

    @classmethod
    def read(cls, mime_type: str | None, data: str, mention: str) -> Self | None:
        """None if `data` is empty or not base64. The bytes decide the type: providers refuse a wrong one."""
        data = "".join(data.split())
        try:
            raw = base64.b64decode(data, validate=True)
        except ValueError:
            return None
        declared = (mime_type or "application/octet-stream").partition(";")[0].strip().lower()
        return cls(_type_of(raw) or declared, data, mention) if raw else None

    @property
    def kind(self) -> str:
        """One of "image", "audio", "video" and "file"."""
        kind = self.mime_type.partition("/")[0]
        return kind if kind in ("image", "audio", "video") else "file"

    @property
    def is_small(self) -> bool:
        return len(self.data) <= _MAX_SIZE

    @cached_property
    def is_portable(self) -> bool:
        """Whether it is an image or a PDF, of a type and size that providers take."""
        if not self.is_small:
            return False
        raw = base64.b64decode(self.data)
        return _type_of(raw) is not None and _longest_side(self.mime_type, raw) <= _MAX_SIDE


Takes = Callable[[Media], bool]


class TextWithMedia(str):
    """A result's text, which mentions each of `media`. Code that knows only text can use it as it is."""

    media: tuple[Media, ...] = ()


def with_media(text: str, media: Iterable[Media]) -> str:
    result = TextWithMedia(text)
    result.media = tuple(media)
    return result if result.media else text


def media_in(result: object) -> tuple[Media, ...]:
    return result.media if isinstance(result, TextWithMedia) else ()


def parts(text: str, media: Iterable[Media], takes: Takes) -> list[str | Media]:
    """The text with what the model takes in place of its mentions. Empty if it takes nothing.

    What the text no longer mentions, as after a redaction, is left out.
    """
    found: list[str | Media] = []
    start = position = 0
    for item in media:
        if (at := text.find(item.mention, position)) < 0:
            continue
        position = at + len(item.mention)
        if takes(item):
            found += [text[start:at], item]
            start = position
    # Providers refuse a blank text block.
    pieces = (part.strip("\n") if isinstance(part, str) else part for part in (*found, text[start:]))
    return [part for part in pieces if isinstance(part, Media) or part.strip()] if found else []


def taken_by(api_format: str | None, model: str = "") -> Takes:
    """What a provider's API takes in a tool's result. Chat Completions takes only text there."""
    if api_format == "gemini" and (gemini := _GEMINI.search(model)) and int(gemini[1]) >= _GEMINI_SINCE:
        return lambda item: item.is_portable and item.mime_type != "image/gif"
    if api_format in ("anthropic", "openai-responses") and not _TEXT_ONLY.search(model):
        return lambda item: item.is_portable
    return nothing


def nothing(item: Media) -> bool:
    return False


def everything(item: Media) -> bool:
    return True


def portable_images(item: Media) -> bool:
    return item.kind == "image" and item.is_portable


def _type_of(raw: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, raw)), None)


def _longest_side(mime_type: str, raw: bytes) -> int:
    """In pixels, for the two types that screenshots of whole pages come in. Otherwise 0."""

    def number(at: int, size: int) -> int:
        return int.from_bytes(raw[at : at + size])

    if mime_type == "image/png":
        return max(number(16, 4), number(20, 4))
    at = 2
    while mime_type == "image/jpeg" and number(at, 1) == 0xFF:
        if number(at + 1, 1) in (0xC0, 0xC1, 0xC2):  # The segment that starts the frame.
            return max(number(at + 5, 2), number(at + 7, 2))
        at += 2 + number(at + 2, 2)
    return 0

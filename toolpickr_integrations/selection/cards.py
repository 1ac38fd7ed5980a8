"""A tool in a few tokens: enough to choose it by, without its schema."""

import bisect
import re
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

from .. import tokens
from .._support.text import well_formed
from ..tools.tool import Tool

AIM = 60
CAP = 80
_SUMMARY_ROOM = 16
_LONGEST_SUMMARY = 400
_FIRST_PARAGRAPH = re.compile(r"\n\s*\n|\n\s*(?:Args|Arguments|Parameters|Returns):")


class Card(BaseModel):
    """Its size is the cl100k_base tokens of `model_dump_json()`. The schema is fetched by `id`."""

    model_config = ConfigDict(frozen=True)

    id: str
    name: str = ""
    tags: list[str] = []
    score: float | None = None
    summary: str = ""

    @model_serializer(mode="wrap")
    def _compact(self, dump: SerializerFunctionWrapHandler) -> Any:
        # An id of 64 tokens leaves no room even for the keys of empty fields.
        return {key: value for key, value in dump(self).items() if value is not None and (self.name or value)}


CardPacker = Callable[[Tool, float | None], Card]


def card(tool: Tool, score: float | None = None) -> Card:
    """Aims at 60 tokens and never passes 80. The summary gives way first, then the tags, then the name."""
    name, tags = _line(tool.name), [_line(tag[:_LONGEST_SUMMARY]) for tag in tool.tags[:CAP]]
    bare = Card(id=tool.id, name=name, tags=tags, score=None if score is None else float(f"{score:z.3g}"))
    if (size := _size(bare)) <= CAP:
        summary = _line(_FIRST_PARAGRAPH.split(tool.description.strip()[: 4 * _LONGEST_SUMMARY], 1)[0])
        # An estimate runs so high that the cap leaves less than the aim would.
        room = CAP if tokens.is_estimate() else min(max(AIM, size + _SUMMARY_ROOM), CAP)
        return _longest(
            bare, "summary", lambda n: _cut(summary, n), min(len(summary), _LONGEST_SUMMARY), room
        )
    untagged = bare.model_copy(update={"tags": []})
    if _size(untagged) <= CAP:
        return _longest(untagged, "tags", lambda n: tags[:n], len(tags), CAP)
    return _longest(untagged.model_copy(update={"name": ""}), "name", lambda n: _cut(name, n), len(name), CAP)


def _longest(base: Card, field: str, value: Callable[[int], object], most: int, room: int) -> Card:
    """`base` with as much of one field as fits."""

    def filled(length: int) -> Card:
        return base.model_copy(update={field: value(length)})

    if _size(whole := filled(most)) <= room:
        return whole
    length = bisect.bisect(range(1, most), room, key=lambda length: _size(filled(length)))
    return filled(length)


def _cut(text: str, length: int) -> str:
    if length >= len(text) or not length:
        return text[:length]
    words = text[: length + 1].rpartition(" ")[0]
    kept = words if len(words) > length // 2 else text[:length]
    return kept if kept.endswith((".", "。")) else f"{kept}…"


def _line(text: str) -> str:
    return " ".join(well_formed(text).split())


def _size(card: Card) -> int:
    return tokens.tokens_at_most(card.model_dump_json())

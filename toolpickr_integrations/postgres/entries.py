"""A tool as the database holds it, and reading it back."""

import json
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._support.forking import cached_property
from ..errors import DatabaseError, InvalidToolError
from ..models.base import Vectors
from ..ranking.text.documents import ToolTerms
from ..tools.ids import tool_id
from ..tools.tool import Tool
from ._compat import Connection
from .tables import KEY_SPACE, Stamp

PAGE = 1_000  # Tools in one read.
_SELECT = """SELECT id, position, definition, terms, (
        SELECT string_agg(vector_send(vector), '' ORDER BY part) FROM toolpickr_vectors v WHERE v.id = t.id
    ), (SELECT count(*) FROM toolpickr_vectors v WHERE v.id = t.id) FROM toolpickr_tools t"""


@dataclass(frozen=True)
class Entry:
    """`tool` has no handler. `vectors` are as in `Snapshot.vectors`, or None without an embedder.

    Attributes:
        stamp: In a window, that of the embedder of `vectors`.
    """

    tool: Tool
    definition: str
    terms_json: str
    vectors: Vectors | None
    position: int = 0
    stamp: Stamp = ()

    @cached_property
    def terms(self) -> ToolTerms:
        return ToolTerms(*map(str.split, json.loads(self.terms_json)))


def terms_json(tool: Tool) -> str:
    return json.dumps([" ".join(words) for words in ToolTerms.of(tool)])


def stored_fields(terms: ToolTerms) -> tuple[list[str], ...]:
    """The fields that BM25 scores, and then pairs of neighbouring words.

    Pairs are not scored. They are counted because the format has them, and other releases share the tables.
    """
    pairs = [" ".join(pair) for words in (terms.title, terms.summary) for pair in pairwise(words)]
    return *terms.fields(), pairs


def label(text: str | None) -> str:
    """A short ASCII key for any text, made as a tool's id is, for the database to index."""
    return tool_id(text, None) if text else ""


def term_key(term: str) -> int:
    return zlib.crc32(term.encode()) % KEY_SPACE


def read_entries(connection: Connection, ids: Collection[str]) -> dict[str, Entry]:
    """The entries of those ids that exist."""
    listed = [key for key in ids if label(key) == key]  # Anything else is no id, and may not be valid text.
    entries: dict[str, Entry] = {}
    for start in range(0, len(listed), PAGE):
        entries |= _entries(connection, "WHERE id = ANY(%s)", [listed[start : start + PAGE]])
    return entries


def labelled_ids(connection: Connection, texts: Collection[str]) -> list[str]:
    """Tools that may have one of `texts` as their id, name or `namespace.name`, or provide it."""
    query = """SELECT id FROM toolpickr_tools
        WHERE labels && %(labels)s::text[] OR id = ANY(%(labels)s) ORDER BY id"""
    return [key for (key,) in connection.execute(query, {"labels": list(map(label, texts))})]


def page_after(connection: Connection, position: int) -> dict[str, Entry]:
    return _entries(connection, f"WHERE position > %s ORDER BY position LIMIT {PAGE}", [position])


def all_entries(read_page: Callable[[int], dict[str, Entry]]) -> Iterator[tuple[str, Entry]]:
    """In the order in which they were added. `read_page(position)` gives `page_after` it."""
    position = 0
    while page := read_page(position):
        yield from page.items()
        position = max(entry.position for entry in page.values())


def _entries(connection: Connection, clause: str, values: Sequence[object]) -> dict[str, Entry]:
    rows = connection.execute(f"{_SELECT} {clause}", values, binary=True).fetchall()
    return {
        key: Entry(_tool(key, definition), definition, terms, _vectors(packed, count), position)
        for key, position, definition, terms, packed, count in rows
    }


def _tool(key: str, definition: str) -> Tool:
    try:
        return Tool(**json.loads(definition))
    except (ValueError, TypeError, InvalidToolError) as error:
        raise DatabaseError(
            f"The stored definition of tool '{key}' is damaged ({error}). Restore its row in toolpickr_tools."
        ) from None


def _vectors(packed: bytes | None, count: int) -> Vectors | None:
    # pgvector's binary form has four bytes of header, and then big-endian floats.
    return np.frombuffer(packed, ">f4").reshape(count, -1)[:, 1:].astype(np.float32) if packed else None

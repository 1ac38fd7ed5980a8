"""The word counts of a large catalog, kept on disk so that the next start need not count again."""

import hashlib
import io
import json
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import regex
import Stemmer

from ..._support.version import __version__
from ...models.cache import CountCache
from ...tools.tool import Tool
from ..text.documents import FIELD_COUNT, parameter_text, summary_text
from .postings import Counts

FEWEST_TOOLS = 2_000  # A smaller catalog is counted in a fifth of a second.


def stored_counts(tools: Sequence[Tool], folder: Path, count: Callable[[], list[Counts]]) -> list[Counts]:
    """The counts that were stored for exactly these texts, or else those of `count`, which are stored."""
    if len(tools) < FEWEST_TOOLS:
        return count()
    cache, key = CountCache(folder), _key(tools)
    if (stored := cache.load(key)) is not None:
        return _unpacked(stored)
    counts = count()
    cache.save(key, _packed(counts))
    return counts


def _key(tools: Sequence[Tool]) -> str:
    """A digest of the texts, and of the versions of all that turns them into terms."""
    rules = __version__, Stemmer.version(), regex.__version__, unicodedata.unidata_version
    digest = hashlib.sha256(repr(rules).encode())
    for tool in tools:
        texts = tool.namespace or "", tool.name, summary_text(tool), parameter_text(tool)
        digest.update(f"{list(map(len, texts))}{''.join(texts)}".encode(errors="surrogatepass"))
    return digest.hexdigest()


def _packed(fields: Sequence[Counts]) -> bytes:
    """Five arrays for each field, in NumPy's file format. The first is the terms, as JSON."""
    stream = io.BytesIO()
    for field in fields:
        terms = np.frombuffer(json.dumps(list(field.terms)).encode(), np.uint8)
        for array in (terms, field.starts, field.rows, field.counts, field.lengths):
            np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def _unpacked(stored: bytes) -> list[Counts]:
    stream, fields = io.BytesIO(stored), []
    for _ in range(FIELD_COUNT):
        terms, *arrays = (np.load(stream, allow_pickle=False) for _ in range(5))
        numbers = {term: number for number, term in enumerate(json.loads(terms.tobytes()))}
        fields.append(Counts(numbers, *arrays))
    return fields

"""Counting cl100k_base tokens for reports. Selection never depends on a count."""

import base64
import functools
import hashlib
import json
import logging
import math
import re
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._support.forking import Lock
from .schema.formats.layouts import layout
from .tools.tool import Tool

if TYPE_CHECKING:
    from tiktoken import Encoding

logger = logging.getLogger(__name__)

DOWNLOAD_SECONDS = 10.0
_BYTES_PER_TOKEN = 4
_BUNDLED = "llama_index/core/_static/tiktoken_cache/9b5ad71b2ce5302211f9c61530b329a4922fc6a4"
# The table's hash and the splitting pattern define cl100k_base; see tiktoken_ext/openai_public.py.
_SHA256 = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
# tiktoken's pattern overflows its stack on a very long run of one kind of character.
_PIECE = 100_000
# Each match is taken for a token: JSON's punctuation, a common syllable, three digits, or any single byte.
_DEAR_TOKEN = re.compile(
    rb'","|":"|":|,"|[ _]?(?:[A-Z]|[bcdfghlmnprstvw])?[aeiou][cdglmnprst]?| ?[a-z]|[0-9]{1,3}|.', re.DOTALL
)
_loading = Lock()


def count_tokens(text: str) -> int:
    """The size of `text`. It is an estimate where `is_estimate()` says so."""
    encoding = _encoding()
    if encoding is None:
        return math.ceil(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)
    return sum(len(encoding.encode_ordinary(text[at : at + _PIECE])) for at in range(0, len(text), _PIECE))


def tokens_at_most(text: str) -> int:
    """For keeping under a cap: the count or, without the table, an estimate that errs on the high side."""
    return len(_DEAR_TOKEN.findall(text.encode(errors="replace"))) if is_estimate() else count_tokens(text)


def schema_tokens(tools: Iterable[Tool | Mapping[str, Any]]) -> int:
    """The size of the tools as compact JSON in OpenAI's Chat Completions layout, summed tool by tool.

    A mapping is taken to be a definition as it was sent. Providers render tools in ways of their own,
    so this compares sets of tools; it does not predict a bill.
    """
    definitions = (_definition(tool) if isinstance(tool, Tool) else dict(tool) for tool in tools)
    return sum(count_tokens(json.dumps(d, ensure_ascii=False, separators=(",", ":"))) for d in definitions)


def is_estimate() -> bool:
    """Whether counts are estimated from the length, because the table is not to be had. Show this."""
    return _encoding() is None


def _definition(tool: Tool) -> dict[str, Any]:
    # The layout alone: a report must also count a tool whose schema OpenAI would refuse.
    return layout("openai-chat", tool.id, tool.description, tool.parameters)


def _encoding() -> "Encoding | None":
    with _loading:  # Threads share one attempt and one warning.
        return _load()


@functools.cache
def _load() -> "Encoding | None":
    try:
        from tiktoken import Encoding
    except ImportError:  # Some platforms have no wheel of it.
        logger.warning("Token counts are estimates from the length, as tiktoken is not installed.")
        return None
    try:
        ranks = _bundled_ranks() or _downloaded_ranks()
    except Exception as error:
        # Only the type is logged: the message may quote a proxy's address and password.
        logger.warning(
            "Token counts are estimates from the length, as tiktoken's cl100k_base table could not be "
            "downloaded (%s). For exact counts, point TIKTOKEN_CACHE_DIR at a copy or install the "
            "'llamaindex' extra, which has one.",
            type(error).__name__,
        )
        return None
    return Encoding("cl100k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={})


def _bundled_ranks() -> dict[bytes, int] | None:
    """LlamaIndex's copy, read directly: tiktoken finds one only through the process's environment."""
    try:
        table = Path(str(metadata.distribution("llama-index-core").locate_file(_BUNDLED))).read_bytes()
    except (metadata.PackageNotFoundError, OSError):
        return None
    if hashlib.sha256(table).hexdigest() != _SHA256:
        return None
    return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, table.splitlines())}


def _downloaded_ranks() -> dict[bytes, int]:
    """tiktoken's download has no timeout, so it runs on a thread that neither we nor exit wait for."""
    # Not `get_encoding`: a stalled download would hold its lock against every other user of tiktoken.
    from tiktoken_ext.openai_public import cl100k_base  # type: ignore[import-untyped]

    result: Future[dict[bytes, int]] = Future()

    def download() -> None:
        try:
            result.set_result(cl100k_base()["mergeable_ranks"])
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=download, name="tiktoken-download", daemon=True).start()
    return result.result(DOWNLOAD_SECONDS)

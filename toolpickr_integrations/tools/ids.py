"""The rule that gives a tool its id. Ids are stored in checkpoints and logs, so it must never change."""

import functools
import hashlib
import json
import re
import unicodedata

_LEGAL = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_ILLEGAL_RUN = re.compile(r"[^A-Za-z0-9_-]+")
_HASH_LENGTH = 8
_ROOM = 64 - 1 - _HASH_LENGTH
_SHORTEST_NAMESPACE = 12


@functools.lru_cache(maxsize=4096)
def tool_id(name: str, namespace: str | None) -> str:
    """`name` or `namespace__name` where every provider accepts that, else a cleaned form plus a hash."""
    plain = f"{namespace}__{name}" if namespace else name
    if _LEGAL.fullmatch(plain):
        return plain
    stem = _clean(name) or "tool"
    if prefix := _clean(namespace or ""):
        # The name tells the model more than the namespace does, so the namespace gives way first.
        stem = f"{prefix[: max(_SHORTEST_NAMESPACE, _ROOM - 2 - len(stem))]}__{stem}"
    if not stem[0].isalpha():
        stem = f"_{stem}"
    digest = hashlib.sha256(json.dumps([namespace, name]).encode()).hexdigest()
    return f"{stem[:_ROOM]}_{digest[:_HASH_LENGTH]}"


def _clean(text: str) -> str:
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return _ILLEGAL_RUN.sub("_", unaccented).strip("_")

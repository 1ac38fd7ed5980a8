"""The labelled sets on disk. Only the standard library is used, so either environment can import this."""

import gzip
import hashlib
import json
import re
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# By size of catalog, so that an interrupted run has finished as many as it could.
SETS = (
    "bfcl_multiturn",
    "metatool_single",
    "metatool_multi",
    "bfcl_live",
    "toollinkos",
    "bfcl",
    "sealtools",
    "aws",
)


def read_rows(folder: Path, kind: str) -> list[Row]:
    """The "tools", the "queries" or the "episodes" of one set."""
    rows = []
    for number, line in enumerate(_content(folder, kind).splitlines(), 1):
        try:
            if line.strip():
                rows.append(json.loads(line))
        except ValueError as error:
            raise SystemExit(
                f"Line {number} of {folder / kind}.jsonl is not one JSON object in UTF-8: {error}"
            ) from error
    return rows


def fingerprint(folder: Path) -> str:
    """Changes when a set's tools or queries do."""
    return hashlib.sha256(_content(folder, "tools") + _content(folder, "queries")).hexdigest()


def is_one_sentence(request: str) -> bool:
    """Whether it has one line, and no text after the end of a sentence."""
    return not re.search(r"[.!?]\s|[。！？].|\n", request.strip())


def _content(folder: Path, kind: str) -> bytes:
    plain, packed = folder / f"{kind}.jsonl", folder / f"{kind}.jsonl.gz"
    if plain.is_file():
        return plain.read_bytes()
    if packed.is_file():
        return gzip.decompress(packed.read_bytes())
    raise SystemExit(f"{plain} is missing. Each set is a folder with tools.jsonl and queries.jsonl.")

"""A JSON, JSON Lines or YAML file as plain records that know where they stand."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...errors import FileFormatError
from .json_syntax import parse_json
from .storage import check_not_fenced, read_text
from .syntax import ParseError

logger = logging.getLogger(__name__)

Format = Literal["json", "jsonl", "yaml"]
_FORMATS: dict[str, Format] = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".yaml": "yaml",
    ".yml": "yaml",
}


@dataclass(frozen=True)
class Record:
    """A value in a file. `place` is for messages, such as "line 3" or "entry 2"."""

    value: Any
    path: Path
    place: str
    _lines: Mapping[int, int] = field(repr=False)

    def entries(self, *keys: str) -> Iterator["Record"]:
        """The items of the list that `keys` lead to; with no keys, of the value itself."""
        items = self.value
        for key in keys:
            items = items[key]
        within = "" if self.place == "line 1" else f" under {self.place}"
        for number, item in enumerate(items, 1):
            line = self._lines.get(id(item)) if isinstance(item, dict) else None
            yield Record(item, self.path, f"line {line}" if line else f"entry {number}{within}", self._lines)

    def error(self, problem: str) -> FileFormatError:
        """An error to raise, which names the file and the place."""
        return FileFormatError(f"{self.path}, {self.place}: {problem}")


def file_format(path: Path) -> Format:
    name = path.name.lower().removesuffix(".gz")
    for suffix, kind in _FORMATS.items():
        if name.endswith(suffix):
            return kind
    raise FileFormatError(
        f"{path}: the format is not known. End the name in one of {', '.join(_FORMATS)}, with or without .gz."
    )


def read_records(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Each JSON value or YAML document in the file. One that is a list gives its items instead."""
    for record in read_values(path):
        yield from record.entries() if isinstance(record.value, list) else [record]


def read_values(path: str | os.PathLike[str]) -> Iterator[Record]:
    """Each JSON value or YAML document in the file, whole."""
    path = Path(path).expanduser()
    kind, text = file_format(path), read_text(path)
    check_not_fenced(text, path)
    lines: dict[int, int] = {}
    if kind == "yaml":
        from .yaml_syntax import parse_yaml  # PyYAML is slow to import.

        values = parse_yaml(text, lines)
    else:
        values = parse_json(text)
    line = 0
    try:
        for value, line in values:
            yield Record(value, path, f"line {line}", lines)
    except ParseError as error:
        raise FileFormatError(f"{path}, line {error.line}: {error}") from None
    if not line:
        problem = f"{path}: the file is empty. Fill it in, or write [] for an empty list."
        if kind != "jsonl" or text:
            raise FileFormatError(problem)
        logger.warning("%s", problem)  # Release 0.1.0 saved an empty catalog so, and that must still open.

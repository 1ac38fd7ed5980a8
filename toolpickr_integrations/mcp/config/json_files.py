"""A client's config file as plain data, and where it keeps its servers."""

import os
import re
import tomllib
from collections.abc import Mapping, Sized
from itertools import islice
from pathlib import Path
from typing import Any

from ..._support.files.json_syntax import parse_json
from ..._support.files.records import read_records
from ..._support.files.storage import check_not_fenced, read_text
from ..._support.files.syntax import ParseError
from ..._support.text import shorten
from ...errors import ConfigurationError, FileFormatError

OPTIONS_KEY = "toolpickr"
# The last two are those of VS Code's settings.json and of Codex.
SERVER_KEYS = (("mcpServers",), ("servers",), ("mcp", "servers"), ("mcp_servers",))
MAX_SERVERS = 1_000  # Each takes a process or a connection.
MAX_COMMENTS = 100_000  # Each takes a Python call, so this bounds the time to read a file.

# Group 1 is what stays. A string or comment that never ends is taken whole: the JSONC libraries take
# quadratic time on those.
STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENTS = re.compile(rf'//[^\r\n]*|/\*.*?\*/|((?:[^"/]++|{STRING})++|/\*.*)', re.DOTALL)
_TRAILING_COMMAS = re.compile(rf'((?:[^",]++|{STRING}|,(?!\s*+[\]}}]))++)|,', re.DOTALL)
_TOML_TABLE = re.compile(r"^\[mcp_servers[].]", re.MULTILINE)


def read_document(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".toml":
        return _parse_toml(read_text(path), path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return parse_document(read_text(path), path)
    return _one_object([record.value for record in islice(read_records(path), 2)], path)


def read_if_present(path: Path) -> dict[str, Any]:
    return read_document(path) if os.path.isfile(path) else {}


def parse_document(text: str, path: Path) -> dict[str, Any]:
    """JSON that may have comments and trailing commas. Clients take an empty file for no settings."""
    if not text.strip():
        return {}
    check_not_fenced(text, path)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        plain = _blank_out(_TRAILING_COMMAS, without_comments(text))
        return _one_object([value for value, _ in islice(parse_json(plain), 2)], path)
    except ParseError as error:
        hint = " It seems to be TOML, which is read from a .toml file." if _TOML_TABLE.search(text) else ""
        raise FileFormatError(f"{path}, line {error.line}: {error}{hint}") from None


def without_comments(text: str) -> str:
    """The text with spaces in place of its comments. Everything else keeps its position."""
    return _blank_out(_COMMENTS, text)


def check_server_count(servers: Sized, where: object) -> None:
    if len(servers) > MAX_SERVERS:
        raise ConfigurationError(
            f"{where}: it lists {len(servers):,} servers, and the limit is {MAX_SERVERS:,}. Split it."
        )


def lookup(document: Any, keys: tuple[str, ...]) -> Any:
    """The value that the keys lead to, or None."""
    for key in keys:
        document = document.get(key) if isinstance(document, Mapping) else None
    return document


def listed(document: Any, *keys: str) -> list[Any]:
    """The list that the keys lead to. One value counts as a list of one, so that no rule is overlooked."""
    value = lookup(document, keys)
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def project_folder(path: Path) -> Path | None:
    """The project that a config file belongs to, if it lies where a client looks for a project's servers."""
    if path.name == ".mcp.json":
        return path.parent
    if path.parent.name in (".vscode", ".cursor", ".gemini", ".codex") and path.parent.parent != Path.home():
        return path.parent.parent
    return None


def _parse_toml(text: str, path: Path) -> dict[str, Any]:
    check_not_fenced(text, path)
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (ValueError, RecursionError) as error:
        raise FileFormatError(f"{path}: not valid TOML: {shorten(str(error), 200)}.") from None


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    most = 2 * MAX_COMMENTS + 1  # What stays between them is matched too.
    text, matches = pattern.subn(lambda found: found[1] or _blank(found[0]), text, most + 1)
    if matches > most:
        raise ParseError(1, f"has more than {MAX_COMMENTS:,} comments or trailing commas. Remove them.")
    return text


def _blank(text: str) -> str:
    """Space of the same length, which ends on the same line and column."""
    return ("\n" * text.count("\n") + " " * len(text.rpartition("\n")[2])).rjust(len(text))


def _one_object(values: list[Any], path: Path) -> dict[str, Any]:
    if len(values) != 1 or not isinstance(values[0], dict):
        raise FileFormatError(f'{path}: an MCP config is one object, such as {{"mcpServers": {{...}}}}.')
    return values[0]

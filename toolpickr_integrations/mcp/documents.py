"""A client's config file as plain data, and where it keeps its servers."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jsonc

from ..errors import FileFormatError
from ..files.records import read_records
from ..files.storage import read_text
from ..files.syntax import ParseError, check_nesting, repeated_key, too_deep

OPTIONS_KEY = "toolpickr"
# The last is VS Code's settings.json.
SERVER_KEYS = (("mcpServers",), ("servers",), ("mcp", "servers"))


def read_document(path: Path) -> dict[str, Any]:
    if path.suffix.lower() not in (".yaml", ".yml"):
        return parse_document(read_text(path), path)
    records = [record.value for record in read_records(path)]
    return _one_object(records[0] if len(records) == 1 else records, path)


def parse_document(text: str, path: Path) -> dict[str, Any]:
    """JSON that may have comments and trailing commas. Clients take an empty file for no settings."""
    if not text.strip():
        return {}
    if text.lstrip().startswith("```"):
        raise FileFormatError(f"{path}: the text is inside a Markdown code fence. Remove the ``` lines.")
    try:
        value = jsonc.loads(text.replace("\r\n", "\n").replace("\r", "\n"), object_pairs_hook=_object)
        check_nesting(value, 1)
    except json.JSONDecodeError as error:
        raise FileFormatError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg.removesuffix(' at')}). "
            "Check the quotes, commas, brackets and backslashes."
        ) from None
    except RecursionError:
        raise FileFormatError(f"{path}: {too_deep(1)}") from None
    except (ParseError, ValueError) as error:
        raise FileFormatError(f"{path}: {error}") from None
    return _one_object(value, path)


def lookup(document: Any, keys: tuple[str, ...]) -> Any:
    """The value that the keys lead to, or None."""
    for key in keys:
        document = document.get(key) if isinstance(document, Mapping) else None
    return document


def project_folder(path: Path) -> Path | None:
    """The project that a config file belongs to, if it lies where a client looks for a project's servers."""
    if path.name == ".mcp.json":
        return path.parent
    if path.parent.name in (".vscode", ".cursor") and path.parent.parent != Path.home():
        return path.parent.parent
    return None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:  # Keeping the last would lose a server without a word.
            raise repeated_key(1, key)
        result[key] = value
    return result


def _one_object(value: object, path: Path) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FileFormatError(f'{path}: an MCP config is one object, such as {{"mcpServers": {{...}}}}.')
    return value

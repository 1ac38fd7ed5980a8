"""Reading and writing catalog files."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .._support.files.json_syntax import dump_json
from .._support.files.records import Record, file_format, read_records
from .._support.files.storage import write_text
from .._support.text import shorten
from ..errors import DuplicateToolError, FileFormatError, InvalidToolError
from ..schema.json_data import copy_json
from .adapters.definitions import from_member, tool_list_path
from .snapshot import Snapshot
from .tool import Tool

FORMAT_VERSION = 1  # Of catalog files. One with a higher version is refused.
# Not "version", which people use for their own catalogs and tools.
_VERSION_KEY = "toolpickr_format"


def read_tools(path: str | os.PathLike[str]) -> list[Tool]:
    """The tools of a JSON, JSON Lines or YAML file, in its order."""
    found: dict[str, tuple[Tool, str]] = {}
    for top in read_records(path):
        for tool, record in _tools(top, {}):
            if (tool_id := tool.id) in found:
                first, place = found[tool_id]
                raise DuplicateToolError(
                    f"{record.path}: two tools have the id '{tool_id}': {first.qualified_name!r} ({place}) "
                    f"and {tool.qualified_name!r} ({record.place}). Rename one or give it a namespace."
                )
            found[tool_id] = tool, record.place
    return _with_known_prerequisites({tool_id: tool for tool_id, (tool, _) in found.items()})


def _with_known_prerequisites(tools: Mapping[str, Tool]) -> list[Tool]:
    """Where `depends_on` names an entry by an `id` of the file's own, as contextweaver does, use our id."""
    snapshot = Snapshot(tools)
    ours = {own: key for key, tool in tools.items() if isinstance(own := tool.metadata.get("id"), str)}
    result = []
    for tool in tools.values():
        needs = tuple(ours[n] if n in ours and not snapshot.named(n) else n for n in tool.depends_on)
        result.append(tool if needs == tool.depends_on else tool.replace(depends_on=needs))
    return result


def write_tools(tools: Iterable[Tool], path: str | os.PathLike[str]) -> None:
    """Replace the file with these definitions, in the format that its suffix names."""
    path = Path(path).expanduser()
    kind = file_format(path)
    version = {_VERSION_KEY: FORMAT_VERSION}
    definitions = [_definition(tool, path, allow_nan=kind == "yaml") for tool in tools]
    if kind == "jsonl":
        # The version is on every line, so that lines can be filtered and files joined.
        # An empty catalog gets a line too, to tell it from a file that was cut short.
        text = "".join(dump_json({**definition, **version}) for definition in definitions or [{"tools": []}])
    elif kind == "json":
        text = dump_json({**version, "tools": definitions}, indent=2)
    else:
        from .._support.files.yaml_syntax import dump_yaml

        try:
            text = dump_yaml({**version, "tools": definitions})
        except UnicodeEncodeError as error:
            raise FileFormatError(
                f"{path}: YAML cannot hold {shorten(repr(error.object))}. Use JSON."
            ) from None
    write_text(path, text)


def _tools(record: Record, group: Mapping[str, Any]) -> Iterator[tuple[Tool, Record]]:
    value = record.value
    try:
        if isinstance(value, dict):
            if _VERSION_KEY in value:
                value = _without_version(record)
            if "jsonrpc" in value and "error" in value:
                raise record.error(f"this reply is an error: {shorten(str(value['error']))}. Save it again.")
            if not group and (keys := tool_list_path(value)):
                for entry in record.entries(*keys):
                    yield from _tools(entry, value[keys[0]] if len(keys) > 1 else value)
                return
        for tool in from_member(value, group):
            yield tool, record
    except InvalidToolError as error:
        fix = " Put text such as 404 or true in quotes." if "a valid string" in str(error) else ""
        raise record.error(f"{error}{fix}") from None


def _without_version(record: Record) -> dict[str, Any]:
    value = dict(record.value)
    version = value.pop(_VERSION_KEY)
    if not (number := re.fullmatch(r"([1-9][0-9]{0,8})(\.0)?", str(version))):
        raise record.error(f"{_VERSION_KEY} is {shorten(repr(version), 40)}. Set it to {FORMAT_VERSION}.")
    if int(number[1]) > FORMAT_VERSION:
        raise record.error(
            f"the file has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade toolpickr-integrations."
        )
    return value


def plain_definition(tool: Tool, *, allow_nan: bool = True) -> Any:
    """The tool's fields as plain data, without its handler. Raises ValueError if they are not plain."""
    definition = {
        field: value for field, value in tool if field != "handler" and (value or field == "parameters")
    }
    try:
        copy_json(tool.metadata)
    except ValueError as error:
        raise ValueError(f"its metadata {error}") from None
    try:
        # The trip through JSON turns tuples and enums into the plain types that YAML can write.
        return json.loads(json.dumps(definition, allow_nan=allow_nan))
    except ValueError:
        raise ValueError("JSON has no NaN or infinity. Remove it, or use YAML") from None


def _definition(tool: Tool, path: Path, *, allow_nan: bool) -> Any:
    try:
        return plain_definition(tool, allow_nan=allow_nan)
    except ValueError as error:
        raise FileFormatError(f"{path}: tool '{tool.id}' cannot be written: {error}.") from None

"""Tool definitions given as plain data: our own, OpenAI's, Anthropic's, Gemini's, Bedrock's and MCP's."""

import logging
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..._support.text import shorten
from ...errors import InvalidToolError
from ...schema.gemini import is_gemini_schema, to_json_schema
from ...schema.json_data import copy_json
from ..openapi.document import is_openapi
from ..openapi.operations import read_api
from ..tool import Tool, quoted_name
from . import spellings
from .spellings import fold

logger = logging.getLogger(__name__)

_FIELDS = {
    **{fold(field): field for field in Tool.model_fields},
    "inputschema": "parameters",
    "parametersjsonschema": "parameters",
}
_OTHER_WORDS = {
    **dict.fromkeys(["params", "args", "arguments", "argsschema", "schema", "properties"], "parameters"),
    **dict.fromkeys(["input", "inputs"], "parameters"),
    **dict.fromkeys(["desc", "descr"], "description"),
}
# Shorter fields are left out: `provider` and `required` are words of their own, not slips.
_CHECKED_FOR_SLIPS = {"description", "parameters", "namespace", "depends_on"}
_OUTPUT_KEY = re.compile("output|response|return|result")
_BUILT_IN_TYPE = re.compile(r"custom|tool_search_tool_\w+|\w+_20\d{6}")


def from_definition(definition: Mapping[str, Any]) -> list[Tool]:
    """The tools that a definition stands for: one, or several for a group. Unknown keys go to `metadata`."""
    if is_openapi(definition):
        return [tool for tool, _ in read_api(definition).tools]
    keys = {fold(key): key for key in definition}
    if keys.keys() == {"cachepoint"}:  # Bedrock's mark for its prompt cache stands among the tools.
        return []
    if "functiondeclarations" in keys:
        return _gemini_group(definition, keys["functiondeclarations"])
    if keys.keys() & {"tools", "result", "toolconfig"} and (path := tool_list_path(definition)):
        group: Any = definition
        for key in path[:-1]:
            group = group[key]
        return [tool for entry in group[path[-1]] for tool in from_member(entry, group)]
    return [_tool(definition)]


def tool_list_path(definition: Mapping[str, Any]) -> tuple[str, ...]:
    """The keys that lead to the tools of a list such as MCP's `tools/list` reply; none for anything else.

    Logs a warning if the list is one page of several.
    """
    envelopes = () if "name" in definition else ("result", "toolConfig")  # JSON-RPC's and Bedrock's.
    path = tuple(key for key in envelopes if isinstance(definition.get(key), Mapping))[:1]
    group = definition[path[0]] if path else definition
    keys = {fold(key): key for key in group}
    if "tools" not in keys or any(_FIELDS.get(key) == "parameters" for key in keys):
        return ()
    entries = group[keys["tools"]]
    is_list = isinstance(entries, (list, tuple))
    if "name" in keys and not (entries and any(isinstance(e, Mapping) for e in _values(entries))):
        return ()  # A tool with a key of its own that is called "tools".
    if not is_list:
        raise InvalidToolError(f"'tools' must be a list of definitions, not {shorten(repr(entries), 60)}.")
    if group.get("nextCursor"):
        logger.warning("This list of tools has a nextCursor: the server has more. Add the other pages too.")
    return (*path, keys["tools"])


def from_member(entry: object, group: Mapping[str, Any]) -> list[Tool]:
    """The tools of one entry in a list. Those without a namespace get the list's own, if it has one."""
    tools = from_definition(_mapping(entry))
    # OpenAI Responses groups tools as {"type": "namespace", "name": ..., "tools": [...]}.
    namespace = group.get("name") if group.get("type") == "namespace" else group.get("namespace")
    if not namespace:
        return tools
    return [tool if tool.namespace else tool.replace(namespace=namespace) for tool in tools]


def _values(entries: Any) -> Any:
    if isinstance(entries, Mapping):
        return entries.values()
    return entries if isinstance(entries, (list, tuple)) else ()


def _mapping(entry: object) -> Mapping[str, Any]:
    if not isinstance(entry, Mapping):
        raise InvalidToolError(
            f"{shorten(repr(entry), 60)} is not a tool definition. "
            'Write one as {"name": ..., "description": ..., "parameters": ...}.'
        )
    return entry


def _gemini_group(group: Mapping[str, Any], key: str) -> list[Tool]:
    if others := [other for other, value in group.items() if other != key and value is not None]:
        raise _built_in(others[0])
    if not isinstance(group[key], (list, tuple)):
        raise InvalidToolError(f"'{key}' must be a list of declarations.")
    return [_tool(_mapping(declaration), gemini=True) for declaration in group[key]]


def _tool(definition: Mapping[str, Any], *, gemini: bool = False) -> Tool:
    pairs = list(definition.items())
    is_named = any(fold(key) == "name" for key in definition)
    is_row = not is_named and any(fold(key) in spellings.NAME_KEYS for key in definition)
    nesting = (*spellings.NESTING_KEYS, "tool") if is_row else spellings.NESTING_KEYS
    for position, (key, value) in enumerate(pairs):
        if fold(key) in nesting and isinstance(value, Mapping):
            pairs[position : position + 1] = value.items()
            break

    fields: dict[str, Any] = {}
    spelling: dict[str, str] = {}
    extra: dict[str, Any] = {}
    for key, value in pairs:
        if (field := _FIELDS.get(fold(key))) is None:
            extra[key] = value
        elif value is not None:
            if fields.setdefault(field, value) is not value and fields[field] != value:
                raise _invalid(
                    fields, f"gives its {field} twice, as {spelling[field]!r} and {key!r}. Keep one"
                )
            spelling[field] = key

    # Beside a `name`, `tool` and `server` stay the user's own data, so that such a tool keeps its id.
    if is_row or "name" not in fields:
        for field, keys in (("name", spellings.NAME_KEYS), ("namespace", spellings.NAMESPACE_KEYS)):
            if field not in fields and (other := spellings.first_text(extra, keys)):
                fields[field] = extra.pop(other)
    _check_is_function(fields, extra)
    _find_schema(fields, extra)
    for key, value in extra.items():
        if value and (meant := _field_meant(key, value)) and not fields.get(meant):
            fix = f"Rename it to {meant!r}, or move it under 'metadata' if it is your own data"
            raise _invalid(fields, f"has no {meant}, but has the unknown key {shorten(repr(key), 60)}. {fix}")

    if fold(spelling.get("parameters")) == "parameters" and (
        gemini or is_gemini_schema(fields["parameters"])
    ):
        try:
            fields["parameters"] = to_json_schema(copy_json(fields["parameters"]))
        except ValueError as error:
            raise _invalid(fields, f"has a schema that {error}") from None
    if extra.get("type") in ("function", "custom"):
        del extra["type"]
    metadata = fields.get("metadata", {})
    if isinstance(metadata, Mapping):  # Tool reports any other type.
        if twice := [key for key in extra if key in metadata and metadata[key] != extra[key]]:
            raise _invalid(fields, f"has {twice[0]!r} both in 'metadata' and beside it. Keep one")
        fields["metadata"] = {**extra, **metadata}
    return Tool(**fields)


def _find_schema(fields: dict[str, Any], extra: dict[str, Any]) -> None:
    """Unwrap the schema, or take it from the one other usual key that holds one."""
    if fields.get("parameters"):
        fields["parameters"] = spellings.as_schema(fields["parameters"])
        return
    usual = {key: spellings.as_schema(extra[key]) for key in extra if fold(key) in spellings.SCHEMA_KEYS}
    found = [key for key, schema in usual.items() if spellings.is_schema(schema)]
    if any(usual[key] != usual[found[0]] for key in found):
        raise _invalid(fields, f"has different schemas under {' and '.join(map(repr, found))}. Keep one")
    for key in found:
        fields["parameters"] = usual[key]
        del extra[key]


def _check_is_function(fields: Mapping[str, Any], extra: Mapping[str, Any]) -> None:
    kind = extra.get("type")
    # A Discovery document has a name too, and so has the MCP config of an extension or an agent.
    is_other = "discoveryVersion" in extra or ("mcpServers" in extra and "parameters" not in fields)
    if "name" in fields and not is_other:
        if "parameters" not in fields and isinstance(kind, str) and _BUILT_IN_TYPE.fullmatch(kind):
            raise _built_in(kind)
    elif isinstance(kind, str) and kind not in ("function", "object"):
        raise _built_in(kind)
    elif not fields and (built_in := [key for key in extra if fold(key) in _BUILT_IN_KEYS]):
        raise _built_in(built_in[0])
    elif ("parameters" not in fields or "name" in fields) and (layout := spellings.seeming_layout(extra)):
        raise InvalidToolError(f"This is no tool definition with a 'name'. It seems to be {layout}.")
    else:
        keys = shorten(", ".join(map(repr, [*fields, *extra]))) or "none"
        raise InvalidToolError(f"A tool definition has no 'name' (its keys: {keys}). Give it one.")


# Gemini's, and then Bedrock's.
_BUILT_IN_KEYS = frozenset(
    {"googlesearch", "googlesearchretrieval", "googlemaps", "codeexecution", "urlcontext", "computeruse"}
    | {"filesearch", "retrieval", "enterprisewebsearch", "parallelaisearch", "exaaisearch", "systemtool"}
)


def _field_meant(key: object, value: object) -> str | None:
    """The field that an unknown key was probably meant to be."""
    folded = fold(key)
    holds_schema = isinstance(value, Mapping) and isinstance(value.get("properties"), Mapping)
    if holds_schema and not _OUTPUT_KEY.search(folded):
        return "parameters"
    meant = _field_spelt_like(folded)
    if folded in _OTHER_WORDS and meant == "parameters" and not isinstance(value, (Mapping, list)):
        return None  # Such as "schema": "public".
    return meant


@lru_cache(maxsize=1024)
def _field_spelt_like(folded: str) -> str | None:
    for word, field in _FIELDS.items():
        slips = 1 if len(word) < 10 else 2
        if field in _CHECKED_FOR_SLIPS and abs(len(folded) - len(word)) <= slips:
            from rapidfuzz.distance import OSA  # Slow to import, and the usual keys, such as "id", are short.

            if OSA.distance(folded, word, score_cutoff=slips) <= slips:
                return field
    return _OTHER_WORDS.get(folded)


def _invalid(fields: Mapping[str, Any], problem: str) -> InvalidToolError:
    return InvalidToolError(f"Tool {quoted_name(fields)} {problem}.")


def _built_in(kind: str) -> InvalidToolError:
    return InvalidToolError(
        f"{shorten(repr(kind), 60)} is not a function with a schema of its own, so no catalog can hold it. "
        "Pass a provider's built-in or free-text tools to the model directly, beside the selected ones."
    )

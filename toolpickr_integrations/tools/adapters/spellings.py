"""Other programs' words for a definition's fields, and the layouts that hold no tools."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

# Each table is in the form that `fold` gives.
NESTING_KEYS = ("function", "toolspec")  # OpenAI Chat and Bedrock put the fields under these.
NAME_KEYS = ("tool", "toolname", "functionname")
NAMESPACE_KEYS = ("server", "servername", "mcpserver", "serverid")
SCHEMA_KEYS = frozenset(
    {"schema", "jsonschema", "params", "args", "arguments", "input", "inputs"}
    | {
        f"{stem}schema"
        for stem in ("args", "argument", "arguments", "params", "parameter", "parameters", "fn")
    }
    | {"paramsjsonschema", "inputjsonschema", "inputparameters"}
)
_SCHEMA_WRAPPERS = ({"json"}, {"jsonSchema"})  # Bedrock's, and Vercel's AI SDK's.

_TO_OPENAPI = "Convert it to OpenAPI 3"
_MCP_CONFIG = (
    "an MCP config, which lists servers and not tools. Open it with mcp.read_config and UpstreamManager"
)
# What something is, by the keys that it has. The first that fits is told.
_LAYOUTS = {
    ("mcpservers",): _MCP_CONFIG,
    ("paths",): 'an OpenAPI document without its version. Add "openapi": "3.1.0", or the one that it follows',
    (
        "asyncapi",
    ): "an AsyncAPI document, which describes messages and not calls. Write tools for those you need",
    ("openrpc",): "an OpenRPC document. Write a tool for each of its methods",
    ("swaggerversion",): f"a Swagger 1 document. {_TO_OPENAPI}",
    ("discoveryversion",): f"a Google Discovery document. {_TO_OPENAPI}",
    ("info", "item"): f"a Postman collection. {_TO_OPENAPI}",
    ("servers",): _MCP_CONFIG,
    ("query", "relevant"): "a case for an evaluation. Give the catalog first, and the cases after it",
    ("messages",): "a conversation. Give the tools that it was run with",
    ("role",): "a message of a conversation. Give the tools that it was run with",
    ("properties",): "a JSON Schema. Give it a 'name', and put the schema under 'parameters'",
}


@lru_cache(maxsize=1024)
def fold(key: object) -> str:
    """A key without its case and separators, so that `inputSchema` and `input_schema` are one."""
    return re.sub(r"[\s_-]", "", str(key)[:100]).lower()


def seeming_layout(definition: Mapping[str, Any]) -> str | None:
    """What something that is no tool seems to be, and what to do about it."""
    keys = set(map(fold, definition))
    if layout := next((text for marks, text in _LAYOUTS.items() if keys.issuperset(marks)), None):
        return layout
    for key, value in definition.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping) and "name" in value[0]:
            return f"a list of tools under {str(key)[:60]!r}. Rename that key to 'tools'"
    if definition and all(
        isinstance(v, Mapping) and v.keys() & {"command", "url"} for v in definition.values()
    ):
        return 'the servers of an MCP config. Write {"mcpServers": ...} around them'
    if definition and all(isinstance(v, Mapping) and "description" in v for v in definition.values()):
        return "a map of names to tools. Make it a list, and give each its 'name'"
    return None


def first_text(extra: Mapping[str, Any], keys: Collection[str]) -> str | None:
    """The first key of `extra` that is one of `keys` and holds text."""
    return next((key for key, value in extra.items() if fold(key) in keys and isinstance(value, str)), None)


def as_schema(value: Any) -> Any:
    """The JSON Schema that is wrapped in `value`, or that a list of arguments stands for. Else `value`."""
    if isinstance(value, Mapping) and set(value) in _SCHEMA_WRAPPERS:
        (inner,) = value.values()
        with suppress(ValueError, RecursionError):
            return json.loads(inner) if isinstance(inner, str) else inner
    if isinstance(value, list) and value:
        names = [entry.get("name") if isinstance(entry, Mapping) else None for entry in value]
        if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
            return _from_arguments(value)
    return value


def is_schema(value: Any) -> bool:
    return isinstance(value, Mapping) and (
        isinstance(value.get("properties"), Mapping) or value.get("type") in ("object", "OBJECT")
    )


def _from_arguments(arguments: list[Mapping[str, Any]]) -> dict[str, Any]:
    """Docker's registry marks the `optional` ones, and most others mark the `required` ones."""
    marks_required = any(isinstance(entry.get("required"), bool) for entry in arguments)
    properties, required = {}, []
    for entry in arguments:
        schema = {"description" if key == "desc" else key: value for key, value in entry.items()}
        name, is_optional = schema.pop("name"), schema.pop("optional", marks_required)
        if schema.pop("required") if isinstance(schema.get("required"), bool) else not is_optional:
            required.append(name)
        inner = schema.pop("schema") if isinstance(schema.get("schema"), Mapping) else {}
        properties[name] = {**inner, **{k: v for k, v in schema.items() if v != "" or k == "default"}}
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}

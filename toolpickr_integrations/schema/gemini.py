"""Reading the OpenAPI dialect that Gemini's `parameters` are written in."""

from typing import Any

from pydantic.alias_generators import to_camel

from .formats.repairs import admit_null, unquote

_TYPES = ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL", "TYPE_UNSPECIFIED")
_COUNTS = [f"{bound}_{what}" for bound in ("min", "max") for what in ("items", "length", "properties")]
_RENAMED = {
    "ref": "$ref",
    "defs": "$defs",
    **{key: to_camel(key) for key in [*_COUNTS, "any_of", "additional_properties", "property_ordering"]},
}


def is_gemini_schema(schema: object) -> bool:
    """Whether the root or a parameter has an upper-case type, which JSON Schema never has."""
    if not isinstance(schema, dict):
        return False
    properties = schema.get("properties")
    nodes = [schema, *properties.values()] if isinstance(properties, dict) else [schema]
    return any(isinstance(node, dict) and node.get("type") in _TYPES for node in nodes)


def to_json_schema(schema: Any) -> Any:
    """The same schema in JSON Schema. Parameter names, defaults and unknown keywords stay as they are."""
    if isinstance(schema, list):
        return [to_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    # A plain dump of the SDK's Schema holds every keyword, with None for those that are not set.
    node = {_RENAMED.get(k) or k: v for k, v in schema.items() if v is not None or k == "const"}
    for key in node.keys() & {"items", "anyOf", "additionalProperties"}:
        node[key] = to_json_schema(node[key])
    for key in node.keys() & {"properties", "$defs"}:
        if isinstance(node[key], dict):
            node[key] = {name: to_json_schema(child) for name, child in node[key].items()}
    if node.get("type") == "TYPE_UNSPECIFIED":
        del node["type"]
    elif node.get("type") in _TYPES:
        node["type"] = node["type"].lower()
    if isinstance(node.get("$ref"), str):
        node["$ref"] = node["$ref"].replace("#/defs/", "#/$defs/", 1)
    # Gemini writes 64-bit counts, and the enums of every type, as text.
    for key in node.keys() & {_RENAMED[count] for count in _COUNTS}:
        node[key] = unquote(node[key])
    if node.get("type") in ("integer", "number", "boolean") and isinstance(node.get("enum"), list):
        node["enum"] = [unquote(value) for value in node["enum"]]
    if node.pop("nullable", False):
        admit_null(node)
    return node

"""The formats' names, and where each one puts a tool's fields."""

from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_camel

from ..._support.text import shorten
from ...errors import ConfigurationError, InvalidToolError
from ..json_data import copy_json
from . import dialects
from .drafts import Refusal
from .repairs import repaired
from .strict import make_strict

FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini", "mcp", "rosetta-ir")
_WITH_STRICT_MODE = ("openai-chat", "openai-responses", "anthropic")
_NEUTRAL = ("mcp", "rosetta-ir")
_ALIASES = {
    "openai": "openai-chat",
    "openai-chatcompletion": "openai-chat",
    "open-responses": "openai-responses",
}


def canonical_format(name: str) -> str:
    """The entry of `FORMATS` that a name or alias stands for, in any letter case."""
    folded = name.strip().lower().replace("_", "-") if isinstance(name, str) else ""
    if (found := _ALIASES.get(folded, folded)) not in FORMATS:
        raise ConfigurationError(
            f"Unknown api_format {shorten(repr(name), 60)}. The formats are: {', '.join(FORMATS)}."
        )
    return found


def definition(
    api_format: str,
    name: str,
    description: str,
    parameters: Mapping[str, Any],
    metadata: Mapping[str, Any],
    *,
    strict: bool = False,
) -> dict[str, Any]:
    """One tool's definition, which shares nothing with the arguments.

    `strict` does nothing in a format that has no strict mode for a tool.
    """
    api_format = canonical_format(api_format)
    strict = bool(strict) and api_format in _WITH_STRICT_MODE
    try:
        schema = dialects.standard(repaired(parameters))
        if api_format not in _NEUTRAL:
            dialects.check(schema, api_format)
            if strict:
                schema = make_strict(schema, api_format)
                dialects.check(schema, api_format)  # Merging may have brought names to the root.
            else:
                dialects.adapt(schema, api_format)
        result = layout(api_format, name, description, copy_json(schema), strict=strict)
        return {**result, **mcp_fields(metadata)} if api_format == "mcp" else result
    except (Refusal, ValueError) as error:
        mode = f"strict {api_format}" if strict else api_format
        problem = error if isinstance(error, Refusal) else f"its definition {error}"
        raise InvalidToolError(f"Tool '{name}' cannot be exported as {mode}: {problem}.") from None


def check_well_formed(name: str, parameters: Mapping[str, Any]) -> None:
    """Raise InvalidToolError for a schema that no provider takes, even when it is repaired."""
    try:
        dialects.check(dialects.standard(repaired(parameters)))
    except (Refusal, ValueError) as error:
        raise InvalidToolError(f"Tool '{name}' has a malformed schema: {error}.") from None


def mcp_fields(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """MCP's own fields. A key of the same name but of another type is the user's data."""
    found = {
        "title": metadata.get("title"),
        "annotations": metadata.get("annotations"),
        "outputSchema": metadata.get("outputSchema", metadata.get("output_schema")),
    }
    fields = {k: copy_json(v) for k, v in found.items() if isinstance(v, str if k == "title" else Mapping)}
    if hints := fields.get("annotations"):  # The SDK's plain dump has Python's spelling, and None for unset.
        fields["annotations"] = {
            to_camel(k) if k.endswith("_hint") else k: v for k, v in hints.items() if v is not None
        }
    return fields


def layout(
    api_format: str, name: str, description: str, schema: Mapping[str, Any], *, strict: bool = False
) -> dict[str, Any]:
    """The fields in their places for one of `FORMATS`. The schema is neither checked nor copied."""
    head = {"name": name, "description": description}
    flag = {"strict": True} if strict else {}
    match api_format:
        case "openai-chat":
            return {"type": "function", "function": {**head, "parameters": schema, **flag}}
        case "openai-responses":  # It tries strict mode unless it is told not to.
            return {"type": "function", **head, "parameters": schema, "strict": strict}
        case "anthropic":
            return {**head, "input_schema": schema, **flag}
        case "gemini":
            return {**head, "parametersJsonSchema": schema}
        case "mcp":
            return {**head, "inputSchema": schema}
    required = schema.get("required")
    names = list(required) if isinstance(required, list) else []
    return {"type": "function", **head, "parameters": schema, "required_parameters": names}

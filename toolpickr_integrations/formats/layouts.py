"""The formats' names, and where each one puts a tool's fields."""

from collections.abc import Mapping
from typing import Any

from ..errors import ConfigurationError, shorten
from ..schema import copy_json, with_object_root

FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini", "mcp", "rosetta-ir")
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
    """One tool's definition, which shares nothing with the arguments."""
    schema = with_object_root(copy_json(parameters))
    return layout(canonical_format(api_format), name, description, schema, strict=strict)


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
    return {"type": "function", **head, "parameters": schema}

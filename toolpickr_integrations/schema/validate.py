"""A tool's JSON Schema: what is accepted as one, and checking arguments against it."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from .._support.text import shorten
from .formats.repairs import repaired


def check_object_schema(schema: object) -> None:
    """Raise ValueError unless `schema` can describe a tool's named arguments."""
    example = '{"type": "object", "properties": {"city": {"type": "string"}}}'
    if not isinstance(schema, dict) or not (_admits_object(schema) or _admits_object(repaired(schema))):
        raise ValueError(
            f"must be a JSON Schema that describes an object, such as {example}, "
            f"not {shorten(repr(schema), 80)}"
        )
    if not isinstance(schema.get("properties") or {}, dict):
        raise ValueError(f"'properties' must map each name to its schema, as in {example}")
    if "type" in schema or "properties" in schema:
        return
    if any(isinstance(value, dict) and key not in _MAP_KEYWORDS for key, value in schema.items()):
        raise ValueError(f"is not a JSON Schema; put the parameters under 'properties', as in {example}")


_MAP_KEYWORDS = frozenset(
    {"$defs", "definitions", "additionalProperties", "patternProperties", "propertyNames", "default"}
    | {"unevaluatedProperties", "dependentRequired", "dependentSchemas", "not", "if", "then", "else"}
)


def _admits_object(schema: object) -> bool:
    if not isinstance(schema, dict):
        return schema is True
    kind = schema.get("type", "object")
    if "object" not in (kind if isinstance(kind, list) else [kind]):
        return False
    return all(
        combine(map(_admits_object, schema[keyword]))
        for keyword, combine in (("anyOf", any), ("oneOf", any), ("allOf", all))
        if isinstance(schema.get(keyword), list)
    )


def with_object_root(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The same schema with the `type` and `properties` that frameworks and providers insist on."""
    return {**schema, "type": "object", "properties": schema.get("properties") or {}}


def argument_problems(
    schema: Mapping[str, Any], arguments: Mapping[str, Any], *, checked_again: bool = False
) -> list[str]:
    """The first few ways in which `arguments` break `schema`. A remote `$ref` is never fetched.

    Args:
        checked_again: The receiver checks them too, so a schema that cannot be applied here is no problem.
    """
    # Imported here because selection alone never needs them, and they are slow to load.
    import jsonschema
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # Real servers declare one draft and write another, so go by the keywords and not by `$schema`.
    body = {key: value for key, value in repaired(schema).items() if key != "$schema"}
    drafts = (jsonschema.Draft202012Validator, jsonschema.Draft7Validator, jsonschema.Draft4Validator)
    # Finding out the draft takes milliseconds, and is needless where all of them accept the arguments.
    with suppress(Exception):  # A keyword of another draft, or a `$ref` that leads nowhere.
        if all(d(body, registry=Registry()).is_valid(dict(arguments)) for d in drafts):
            return []
    draft = next((d for d in drafts if d(d.META_SCHEMA).is_valid(body)), jsonschema.Draft7Validator)
    try:
        errors = list(islice(draft(body, registry=Registry()).iter_errors(dict(arguments)), 5))
    except Exception as error:
        if checked_again:
            return []
        if isinstance(error, Unresolvable):
            return [f"the tool's schema refers to {shorten(error.ref)!r}, which is not part of it"]
        return [f"they cannot be checked against the tool's schema ({shorten(str(error), 100)})"]
    return [
        shorten(f"{'.'.join(map(str, error.absolute_path))}: {error.message}".removeprefix(": "))
        for error in errors
    ]

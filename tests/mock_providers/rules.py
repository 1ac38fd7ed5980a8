"""Checks that more than one provider makes."""

import re


class Refusal(Exception):
    """A broken rule, which the server reports with HTTP 400."""


def require(condition, message):
    if not condition:
        raise Refusal(message)


def check_names(names, pattern):
    seen = set()
    for name in names:
        require(re.fullmatch(pattern, name), f"Tool name {name!r} does not match {pattern}.")
        require(name not in seen, f"Tool names must be unique: {name!r} is declared twice.")
        seen.add(name)


def check_root(name, schema):
    for union in ("anyOf", "oneOf", "allOf"):
        require(union not in schema, f"The schema of {name!r} has {union} at the top level.")
    require(schema.get("type") == "object", f"The schema of {name!r} must have type 'object'.")


def subschemas(schema):
    """Yield a schema and all those in it. Defaults and examples are data, and are passed over."""
    if isinstance(schema, list):
        for each in schema:
            yield from subschemas(each)
    elif isinstance(schema, dict):
        yield schema
        for key in ("properties", "patternProperties", "$defs", "definitions"):
            yield from subschemas(list(schema.get(key, {}).values()))
        for key in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not"):
            yield from subschemas(schema.get(key))

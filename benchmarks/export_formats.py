"""Export every tool under DATA in every format, plain and strict, check each result and list the refusals.

    python benchmarks/export_formats.py DATA

No provider is called: results are checked against the SDKs' types and the providers' published limits.
"""

import argparse
import functools
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from anthropic.types import ToolParam
from google.genai.types import FunctionDeclaration
from jsonschema import Draft202012Validator
from mcp.types import Tool as McpTool
from openai.types.chat import ChatCompletionFunctionTool
from openai.types.responses import FunctionTool
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from toolpickr_integrations import Catalog
from toolpickr_integrations.errors import InvalidToolError
from toolpickr_integrations.schema.formats.layouts import FORMATS


class RosettaDefinition(TypedDict):
    """The fields of llm-rosetta 0.13's ToolDefinition that are exported."""

    type: str
    name: str
    description: str
    parameters: dict[str, Any]
    required_parameters: list[str]


SDK_TYPES: dict[str, Callable[[Any], Any]] = {
    "openai-chat": ChatCompletionFunctionTool.model_validate,
    "openai-responses": FunctionTool.model_validate,
    "anthropic": TypeAdapter(ToolParam).validate_python,
    "gemini": FunctionDeclaration.model_validate,
    "mcp": McpTool.model_validate,
    "rosetta-ir": TypeAdapter(RosettaDefinition).validate_python,
}
_META = Draft202012Validator(Draft202012Validator.META_SCHEMA)


def schema_of(definition: dict[str, Any]) -> dict[str, Any]:
    fields = definition.get("function", definition)
    keys = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
    return next(fields[key] for key in keys if key in fields)


def _nodes(node: Any, level: int = 0) -> Iterator[tuple[dict[str, Any], int]]:
    if isinstance(node, dict):
        level += "properties" in node
        yield node, level
        for child in [*node.get("properties", {}).values(), *node.get("anyOf", ()), node.get("items")]:
            yield from _nodes(child, level)
        for child in node.get("$defs", {}).values():
            yield from _nodes(child)


@functools.lru_cache(maxsize=100_000)
def _is_valid(node: str) -> bool:
    return _META.is_valid(json.loads(node))


def _is_2020_12(node: dict[str, Any]) -> bool:
    """One node, without its text and the children that are checked in their turn, so that most repeat."""
    shape = {k: v for k, v in node.items() if k not in ("description", "properties", "required")}
    names, text = node.get("required", []), node.get("description", "")
    return isinstance(text, str) and len({*names}) == len(names) and _is_valid(json.dumps(shape))


def problems(definition: dict[str, Any], api_format: str) -> list[str]:
    """The rules that an exported definition breaks. They are written apart from the exporter's own."""
    try:
        SDK_TYPES[api_format](definition)
    except ValueError as error:
        return [f"SDK type: {error}"]
    fields, schema = definition.get("function", definition), schema_of(definition)
    levels = list(_nodes(schema))
    nodes = [node for node, _ in levels]
    objects = [node for node in nodes if "object" in node.get("type", ())]
    arrays = [node for node in nodes if "array" in node.get("type", ())]
    openai = api_format.startswith("openai")
    rules = {
        "portable name": re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", fields["name"]),
        "object root": schema["type"] == "object",
        "draft 2020-12": all(map(_is_2020_12, nodes)),
    }
    if openai or api_format == "anthropic":
        rules["no union at the root"] = not schema.keys() & {"anyOf", "oneOf", "allOf"}
    if openai:
        rules["arrays have items"] = all("items" in node for node in arrays)
    if api_format == "anthropic":
        rules["property names"] = all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", k) for k in schema["properties"])
    if fields.get("strict"):
        banned = {"allOf", "oneOf", "not", "if", "default", "uniqueItems", "patternProperties"}
        rules["strict keywords"] = not any(node.keys() & banned for node in nodes)
        rules["typed"] = all(node.keys() & {"type", "anyOf", "$ref"} for node in nodes)
        rules["bare references"] = all(len(node) == 1 for node in nodes if "$ref" in node)
        rules["closed objects"] = all(node.get("additionalProperties") is False for node in objects)
    if fields.get("strict") and openai:
        rules["all required"] = all({*node["required"]} == {*node["properties"]} for node in objects)
        rules["5,000 properties"] = sum(len(node["properties"]) for node in objects) <= 5_000
        rules["1,000 enum values"] = sum(len(node.get("enum", ())) for node in nodes) <= 1_000
        rules["10 levels"] = max(level for _, level in levels) <= 10
    return [rule for rule, holds in rules.items() if not holds]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    files = sorted([*data.glob("*/tools.jsonl*"), *data.glob("catalogs/*.jsonl")])
    if not files:
        parser.error(f"{data} holds neither */tools.jsonl nor catalogs/*.jsonl")
    modes = [(api_format, strict) for strict in (False, True) for api_format in FORMATS]
    labels = [f"{api_format}{' strict' * strict}" for api_format, strict in modes]
    refusals, failures, causes = [], [], Counter[str]()
    print(f"Refused tools\n\n| Catalog | Tools | {' | '.join(labels)} |\n|---|{'--:|' * (len(modes) + 1)}")
    for file in files:
        catalog, refused = Catalog.from_file(file), Counter[str]()
        for tool in catalog:
            checked = []
            for (api_format, strict), label in zip(modes, labels, strict=True):
                try:
                    definition = tool.get_json_schema(api_format, strict=strict)
                except InvalidToolError as error:
                    refused[label] += 1
                    causes[f"{label}: {str(error).partition(': ')[2].partition(' at ')[0]}"] += 1
                    refusals.append(f"{file.parent.name}: {error}")
                    continue
                if definition not in checked:
                    checked.append(definition)
                    failures += [f"{tool.id}, {label}: {rule}" for rule in problems(definition, api_format)]
        counts = " | ".join(f"{refused[label]:,}" for label in labels)
        print(f"| {file.parent.name} | {len(catalog):,} | {counts} |", flush=True)
    print(f"\nExports that break a rule: {len(failures)}", *failures, sep="\n")
    print("\nRefusals by keyword", *(f"{n:6} {cause}" for cause, n in sorted(causes.items())), sep="\n")
    print("\nRefusals", *refusals, sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())

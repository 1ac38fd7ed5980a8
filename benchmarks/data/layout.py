"""The one layout into which all sources are converted."""

import json
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Row = dict[str, Any]
Files = dict[str, list[Row]]  # The rows of each JSON Lines file of a set, by its name without the ending.

SAMPLE = 600
MOST_USAGE = 5_000
RESULT_CHARACTERS = 1_500  # A recorded result is cut to this.
_JSON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "dict": "object",
    "list": "array",
    "tuple": "array",
}


def json_lines(text: str) -> list[Row]:
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def json_schema(schema: Row) -> Row:
    """The schema with JSON Schema's type names in place of Python's, and its examples as a list."""
    result = dict(schema)
    if result.get("type") == "any":
        del result["type"]
    elif "type" in result:
        result["type"] = _JSON_TYPES.get(result["type"], result["type"])
    if "properties" in result:
        result["properties"] = {name: json_schema(part) for name, part in result["properties"].items()}
    if isinstance(result.get("examples"), str):
        result["examples"] = [result["examples"]]
    if "items" in result:
        result["items"] = json_schema(result["items"])
    return result


def object_schema(properties: Mapping[str, Row], required: Sequence[str] = ()) -> Row:
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def tool(namespace: str | None, name: str, description: str, parameters: Row) -> Row:
    """Labels and calls name a tool by this `id`, which is its `qualified_name`."""
    return {
        "id": f"{namespace}.{name}" if namespace else name,
        "name": name,
        "description": description,
        "parameters": parameters,
        "namespace": namespace,
    }


def merged_queries(prefix: str, labelled: Iterable[tuple[str, str]]) -> list[Row]:
    """A query for each distinct text, with all the tools that the text is labelled with."""
    labels: dict[str, dict[str, None]] = {}
    for text, label in labelled:
        labels.setdefault(text, {})[label] = None
    return [
        {"id": f"{prefix}_{number}", "query": text, "relevant": list(relevant)}
        for number, (text, relevant) in enumerate(labels.items())
    ]


def split(queries: list[Row]) -> Files:
    """A fixed sample to measure on, and queries that share no text with it, to learn from."""
    sample = random.Random(0).sample(queries, min(SAMPLE, len(queries)))
    texts = {query["query"] for query in sample}
    others = [query for query in queries if query["query"] not in texts]
    usage = random.Random(1).sample(others, MOST_USAGE) if len(others) > MOST_USAGE else others
    return {"queries": sample, "usage": usage}


class Transcript:
    """The messages of one run, in OpenAI's chat layout."""

    def __init__(self) -> None:
        self.messages: list[Row] = []
        self._unanswered: list[str] = []

    def say(self, role: str, text: str | None, calls: Iterable[tuple[str, object]] = ()) -> None:
        """Add a message. A call is a tool's id and its arguments."""
        made = [
            {
                "id": f"call_{len(self.messages)}_{number}",
                "type": "function",
                "function": {"name": name, "arguments": _as_text(arguments)},
            }
            for number, (name, arguments) in enumerate(calls)
        ]
        self._unanswered = [call["id"] for call in made]
        self.messages.append({"role": role, "content": text or None} | ({"tool_calls": made} if made else {}))

    def answer(self, result: object) -> None:
        """Add the result of the first call that has none."""
        content = _as_text(result)[:RESULT_CHARACTERS]
        self.messages.append({"role": "tool", "tool_call_id": self._unanswered.pop(0), "content": content})

    @property
    def has_calls(self) -> bool:
        return any("tool_calls" in message for message in self.messages)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

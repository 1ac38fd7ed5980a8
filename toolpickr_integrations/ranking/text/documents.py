"""The text that a tool is found by."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from ..._support.text import keep_ends
from ...schema.refs import follow_ref
from ...tools.tool import Tool
from .words import first_words, split_identifiers, terms

# PostgreSQL stores what is derived from these texts, so a change of a limit changes its format.
MAX_DESCRIPTION = 4_000  # Characters, half from each end.
MAX_PARAMETER_TEXT = 8_000  # The same.
_MAX_PARAMETER_DEPTH = 3  # Levels of nested objects.
_MAX_SCHEMA_NODES = 1_000  # Bounds the time that a huge schema takes.
_ENUM_VALUES_EMBEDDED = 6  # Of each enum. BM25 reads them all.

ALL_WORDS = 2  # The position of the field with all of a tool's words in `ToolTerms.fields`.
FIELD_COUNT = 4


class ToolTerms(NamedTuple):
    """A tool's search terms. `title` has those of the namespace and the name."""

    name: list[str]
    title: list[str]
    summary: list[str]
    parameters: list[str]

    @classmethod
    def of(cls, tool: Tool) -> "ToolTerms":
        texts = split_identifiers(tool.name), name_text(tool), summary_text(tool), parameter_text(tool)
        return cls(*map(terms, texts))

    @property
    def brief(self) -> list[str]:
        """All but the parameters. The title counts twice."""
        return self.title * 2 + self.summary

    def fields(self) -> tuple[list[str], ...]:
        """The documents that BM25 scores: name, summary, all words and parameters."""
        return self.name, self.summary, self.brief + self.parameters, self.parameters


def name_text(tool: Tool) -> str:
    return keep_ends(split_identifiers(f"{tool.namespace or ''} {tool.name}").strip() or tool.name, 400)


def summary_text(tool: Tool) -> str:
    """The description and the tags."""
    return keep_ends(" ".join([tool.description, *tool.tags]), MAX_DESCRIPTION)


def parameter_text(tool: Tool, enum_values: int | None = None) -> str:
    """Each parameter's name, description and allowed values, outer parameters first."""
    return keep_ends(" ".join(_parameter_words(tool.parameters, enum_values)), MAX_PARAMETER_TEXT)


def full_text(tool: Tool) -> str:
    """The name, summary and parameters as one passage, for a model to read."""
    parameters = parameter_text(tool, _ENUM_VALUES_EMBEDDED)
    return split_identifiers(f"{name_text(tool)}: {summary_text(tool)} {parameters}")


def opening_text(tool: Tool, words: int) -> str:
    """The first words of `full_text`. Most of a long text is never looked at."""
    found = first_words(f"{name_text(tool)}: {summary_text(tool)}", words)
    if len(found) < words:
        found += first_words(parameter_text(tool, _ENUM_VALUES_EMBEDDED), words - len(found))
    return " ".join(found)


def _parameter_words(root: Mapping[str, Any], enum_values: int | None) -> Iterator[str]:
    queue: list[tuple[str, Any, int]] = [("", root, 0)]
    followed = set()
    for name, node, depth in islice(queue, _MAX_SCHEMA_NODES):  # The queue grows as it is read.
        if name:
            yield name
        if not isinstance(node, dict):
            continue
        if isinstance(ref := node.get("$ref"), str) and ref not in followed:
            followed.add(ref)
            node = follow_ref(node, root)
        if depth and isinstance(node.get("description"), str):
            yield node["description"]
        values = node["enum"] if isinstance(node.get("enum"), list) else [node.get("const")]
        yield from (value for value in values[:enum_values] if isinstance(value, str))
        for keyword in ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties"):
            if inner := node.get(keyword):
                queue += [("", part, depth) for part in (inner if isinstance(inner, list) else [inner])]
        if depth < _MAX_PARAMETER_DEPTH and isinstance(node.get("properties"), dict):
            queue += [(key, child, depth + 1) for key, child in node["properties"].items()]

"""The `search_tools` tool, with which a model asks for more. Its hits are read back from its results."""

import json
from collections.abc import Callable, Container

from ..errors import ConfigurationError, shorten
from ..tool import Tool
from .result import Selection

SEARCH_TOOL = "search_tools"

_DEFINITION = Tool(
    name=SEARCH_TOOL,
    description=(
        "Find more tools. Use this when none of your tools fits the next step. "
        "The tools that it finds can be called directly afterwards."
    ),
    parameters={
        "type": "object",
        "properties": {"query": {"type": "string", "description": "What you need to do, in a few words."}},
        "required": ["query"],
    },
)


def search_tool(search: Callable[[str], Selection], cards: bool = False) -> Tool:
    def handler(query: str, **_: object) -> str:
        selection = search(query)
        if cards:
            hits = [card.model_dump(mode="json") for card in selection.cards()]
        else:
            hits = [{"id": tool.id, "summary": shorten(tool.description, 160)} for tool in selection.tools]
        return json.dumps({"tools": hits}, ensure_ascii=False, separators=(",", ":"))

    return _DEFINITION.model_copy(update={"handler": handler})


def found_ids(result: str) -> list[str]:
    """The ids in a result of the tool, best first. An error, or a result that was cut, has none."""
    try:
        return [str(hit["id"]) for hit in json.loads(result)["tools"]]
    except (ValueError, TypeError, KeyError, RecursionError):
        return []


def check_name_is_free(ids: Container[str]) -> None:
    if SEARCH_TOOL in ids:
        raise ConfigurationError(
            f"The catalog has a tool '{SEARCH_TOOL}', which is also the name of the search tool. "
            "Rename yours or give it a namespace."
        )

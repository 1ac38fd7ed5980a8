"""Requests and tools that are in no set. Either environment can import this."""

from typing import Any

K = 5
WARM_UP = (
    "Is it going to rain on Thursday?",
    "Translate this letter into Welsh, then send it to my landlord.",
    "I am planning a walk along the coast. Find the tide times. Also book a table for four afterwards.",
)
_ANIMALS = ("axolotl", "pangolin", "wombat", "narwhal", "okapi", "quokka", "tapir", "ibex", "lemur")


def new_tools(count: int) -> list[tuple[dict[str, Any], str]]:
    """Up to nine rows in the layout of tools.jsonl, each with a request that should find it."""
    schema = {"type": "object", "properties": {"grams": {"type": "integer", "description": "How much food"}}}
    return [
        (
            {
                "id": f"feed_{animal}",
                "name": f"feed_{animal}",
                "namespace": None,
                "description": f"Feed the {animal} in its enclosure and note how much it ate.",
                "parameters": schema,
            },
            f"Feed the {animal} now",
        )
        for animal in _ANIMALS[:count]
    ]

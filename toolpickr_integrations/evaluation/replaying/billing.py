"""What requests cost under a provider's prompt cache."""

import json
from collections.abc import Iterable, Sequence

from ...messages.conversation import Event
from ...messages.dispatch import DISPATCHER, as_object

# As shares of the price of input: Anthropic's prices for reading its cache and for writing to it.
CACHE_READ = 0.1
CACHE_WRITE = 1.25
_CHARACTERS_PER_TOKEN = 4


class Bill:
    """The requests of one run.

    Attributes:
        prefixes: By the hash of each prefix that was sent, the characters in its last part.
    """

    def __init__(self) -> None:
        self.prefixes: dict[int, int] = {}
        self._characters = 0

    def add(self, request: Iterable[str]) -> None:
        """Count a request, given as its `tools` and then each message."""
        prefix = 0
        for part in request:
            prefix = hash((prefix, part))
            self.prefixes[prefix] = len(part)
            self._characters += len(part)

    def tokens(self, cached: set[int]) -> float:
        """The input that is billed, given the prefixes that other runs have left in the cache."""
        written = sum(size for prefix, size in self.prefixes.items() if prefix not in cached)
        return (written * CACHE_WRITE + (self._characters - written) * CACHE_READ) / _CHARACTERS_PER_TOKEN


def billed(bills: Sequence[Bill]) -> list[float]:
    """The tokens of each run, with what the runs before it have cached.

    An agent in use has a warm cache, so the first run is billed as if it had followed the second.
    """
    cached: set[int] = set()
    tokens: list[float] = []
    for bill in bills:
        tokens.append(bill.tokens(cached if tokens else {p for other in bills[1:2] for p in other.prefixes}))
        cached.update(bill.prefixes)
    return tokens


def written_message(events: Sequence[Event], dispatched: Iterable[str] = ()) -> str:
    """A message as JSON, in no provider's layout.

    Args:
        dispatched: The tools that it calls through the dispatcher.
    """
    wrapped, calls = set(dispatched), []
    for call in (event for event in events if event.kind == "call"):
        arguments = call.arguments if (parsed := as_object(call.arguments)) is None else parsed
        inner = {"name": call.tool, "arguments": arguments}
        calls.append([DISPATCHER, inner] if call.tool in wrapped else [call.tool, arguments])
    text = "\n\n".join(event.text for event in events if event.text and event.kind != "todos")
    return json.dumps([[event.kind for event in events[:1]], text, calls], default=str)

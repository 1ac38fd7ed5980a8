"""What a conversation says about the next call."""

from collections.abc import Sequence
from typing import NamedTuple

from ..._support.text import keep_ends
from ...messages.conversation import Event, dialogue, turn_ends
from ...messages.dispatch import SEARCH_NAMES
from ..request.wording import request_text

# Characters that are read. Only the role and the remark are embedded, so they are short.
_ROLE = 400
_REMARK = 240
_WORDS = 4_000
_RESULT = 1_000
_EARLIER = 6  # Requests before the latest.
_RESULTS = 4


class Moment(NamedTuple):
    """The conversation just before a model call.

    Attributes:
        request: The latest, as it would be learned.
        role: The start of the system prompt.
        rules: More of the system prompt.
        remark: The end of what the assistant last said, unless a whole turn has passed since.
        results: The start of the latest few, newest first.
        called: The tools that have been called, in the order of their latest calls.
        steps: How many different tools this turn has called.
    """

    request: str
    role: str
    rules: str
    earlier: str
    remark: str
    results: list[str]
    called: list[str]
    steps: int

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Moment":
        events = [event for event in events if event.tool not in SEARCH_NAMES]
        ends = turn_ends(events)
        system = "\n".join(event.text for event in events if event.kind == "system").strip()
        recent = events[max(ends[:-1], default=0) :]
        remark = next((event.text for event in reversed(recent) if event.kind in ("assistant", "todos")), "")
        results = [event.text[:_RESULT] for event in events if event.kind == "result"][-_RESULTS:]
        calls = [event.tool for event in events if event.kind == "call"]
        return cls(
            request=request_text(dialogue(events)),
            role=system[:_ROLE],
            rules=keep_ends(system, _WORDS),
            earlier="\n".join(keep_ends(events[end - 1].text, _ROLE) for end in ends[-1 - _EARLIER : -1]),
            remark=remark.strip()[-_REMARK:],
            results=results[::-1],
            called=list(dict.fromkeys(reversed(calls)))[::-1],
            steps=len({event.tool for event in events[max(ends, default=0) :] if event.kind == "call"}),
        )

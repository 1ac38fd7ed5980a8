"""The text by which a turn is logged, learned and compared with what was learned."""

from collections.abc import Sequence

from ..._support.text import keep_ends
from ...messages.conversation import Event, turn_ends
from ...messages.dispatch import SEARCH_NAMES
from .followups import Lead, is_bare_reply

MAX_REQUEST_CHARACTERS = 2_000  # The rest is mostly pasted text, which does not say what was wanted.
_MAX_MESSAGES = 3  # A request, a detail that was asked for, and a confirmation.
_GAP = " ... "


def request_text(events: Sequence[Event]) -> str:
    """The latest user message and, if it is a reply such as "yes", those before it."""
    said: list[str] = []
    ends = turn_ends(events)[::-1]
    for end, previous_end in zip(ends[:_MAX_MESSAGES], [*ends[1:], 0], strict=False):
        text, between = bounded(events[end - 1].text.strip()), events[previous_end : end - 1]
        said += [text] if text else []
        lead = Lead.of([event for event in between if event.tool not in SEARCH_NAMES])
        if lead.served or not (lead.question or is_bare_reply(text, lead)):
            break
    return "\n".join(reversed(said))


def bounded(request: str) -> str:
    fits = len(request) <= MAX_REQUEST_CHARACTERS
    return request if fits else keep_ends(request, MAX_REQUEST_CHARACTERS - len(_GAP), _GAP)

"""Why a tool is offered."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

Reason = Literal[
    "pinned", "ours", "whole", "named", "ranked", "planned",
    "foreseen", "prerequisite", "searched", "called", "kept",
]  # fmt: skip


class Why(NamedTuple):
    """What brought a tool into its conversation.

    Attributes:
        score: Its score for the request at that time, if the ranking chose it.
        chance: Its chance of being needed at that time, if it was foreseen.
    """

    reason: Reason
    score: float | None = None
    chance: float | None = None


Offers = dict[str, Why]
"""By id, in the order the tools came up."""

KEPT = Why("kept")  # For a tool of an earlier call whose reason was not stored.


def because(reason: Reason, ids: Iterable[str]) -> Offers:
    return dict.fromkeys(ids, Why(reason))


def first_reasons(*parts: Mapping[str, Why]) -> Offers:
    """All the tools in order, each with the reason that it had first."""
    merged: Offers = {}
    for part in parts:
        for tool_id, why in part.items():
            merged.setdefault(tool_id, why)
    return merged

"""The `tools` of a request, for a caller that cannot write to the messages.

Such a list grows until the history has signed thinking, which a change of `tools` would invalidate. From
then on it is frozen: search results hold whole definitions, and the model runs them through the dispatcher.
"""

from collections.abc import Sequence
from contextlib import suppress

from ...errors import ToolCallError
from ...messages.conversation import Event, turn_ends
from ...tools.tool import Tool
from ..offers import extended
from ..policy import BindingPolicy, chosen_names
from ..view import View


def frozen_at(events: Sequence[Event], policy: BindingPolicy) -> int | None:
    """Where the reply begins after which the list must not change. None while it may grow."""
    kinds = ("thinking", "assistant", "call") if policy.delivery == "text" else ("thinking",)
    found = (position for position, event in enumerate(events) if event.kind in kinds)
    return None if policy.rebinds else next(found, None)


def as_list(view: View, offered: Sequence[str], tool_choice: object, may_freeze: bool) -> list[Tool]:
    """The pinned tools, our own, and then the rest."""
    own = [view.search_name, *([view.dispatcher_name] if may_freeze else [])] if view.has_search else []
    others = (tool_id for tool_id in (*offered, *chosen_names(tool_choice)) if tool_id not in view.pinned)
    return [
        *view.get_all(view.pinned),
        *(view.resolve(name, defined=may_freeze) for name in own),
        *view.get_all(others),
    ]


def continued_list(view: View, events: Sequence[Event], ids: Sequence[str]) -> dict[str, Tool | None]:
    """A stored list of ids, and those that its turn has brought up since. None marks one gone or denied."""
    frozen = frozen_at(events, view.policy)

    def find(tool_id: str) -> Tool | None:
        with suppress(ToolCallError):
            return view.resolve(tool_id)
        return None

    turn = events[max(turn_ends(events[:frozen]), default=0) : frozen]
    return {tool_id: find(tool_id) for tool_id in extended(view, ids, turn)}

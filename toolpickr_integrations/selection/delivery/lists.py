"""The `tools` of a request, for a caller that cannot write to the messages.

Such a list grows until the history has signed thinking, which a change of `tools` would invalidate. From
then on it is frozen: search results hold whole definitions, and the model runs them through the dispatcher.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...errors import ToolCallError
from ...messages.conversation import Event, turn_ends
from ...tools.tool import Tool
from ..observing.events import OfferedTool, offered_tool
from ..offers import extended, hits_in
from ..policy import BindingPolicy, chosen_names
from ..reasons import Offers, Why
from ..view import View
from .record import Record


class Listing(NamedTuple):
    """A request's `tools`, and what its event says about each."""

    tools: list[Tool]
    visible: list[OfferedTool]


def frozen_at(events: Sequence[Event], policy: BindingPolicy) -> int | None:
    """Where the reply begins after which the list must not change. None while it may grow."""
    kinds = ("thinking", "assistant", "call") if policy.delivery == "text" else ("thinking",)
    found = (position for position, event in enumerate(events) if event.kind in kinds)
    return None if policy.rebinds else next(found, None)


def as_list(view: View, offered: Offers, tool_choice: object, may_freeze: bool) -> Listing:
    """The pinned tools, our own, and then the rest."""
    own = [view.search_name, *([view.dispatcher_name] if may_freeze else [])] if view.has_search else []
    others = (tool_id for tool_id in (*offered, *chosen_names(tool_choice)) if tool_id not in view.pinned)
    tools = [
        *view.get_all(view.pinned),
        *(view.resolve(name, defined=may_freeze) for name in own),
        *view.get_all(others),
    ]
    return Listing(tools, _listed(view, tools, offered))


def continued_list(
    view: View, events: Sequence[Event], ids: Sequence[str], record: Record
) -> tuple[dict[str, Tool | None], list[OfferedTool]]:
    """A stored list of ids, and those that its turn has brought up since. None marks one gone or denied.

    Args:
        record: What was stored with the ids. A frozen list still sends the definitions that it holds.
    """
    frozen = frozen_at(events, view.policy)
    turn = events[max(turn_ends(events[:frozen]), default=0) : frozen]
    offered = extended(view, record.reasons(ids), turn)
    tools: dict[str, Tool | None] = dict.fromkeys(offered)
    for tool_id in offered:
        with suppress(ToolCallError):
            tools[tool_id] = view.resolve(tool_id)
    now = {tool.id: tool for tool in _listed(view, filter(None, tools.values()), offered)}
    if frozen is not None and record.opening:
        now |= {tool.id: tool for tool in record.offered}
    return tools, [now[tool_id] for tool_id in offered if tool_id in now]


def with_results(view: View, events: Sequence[Event], listed: Iterable[OfferedTool]) -> list[OfferedTool]:
    """The listed tools, and those whose definitions have come in search results since the list froze."""
    visible, frozen = {tool.id: tool for tool in listed}, frozen_at(events, view.policy)
    hits = (
        tool_id for event in (() if frozen is None else events[frozen:]) for tool_id in hits_in(view, event)
    )
    found = view.get_all(tool_id for tool_id in hits if tool_id not in visible)
    return [*visible.values(), *(offered_tool(tool, Why("searched"), "text") for tool in found)]


def _listed(view: View, tools: Iterable[Tool], offered: Offers) -> list[OfferedTool]:
    return [offered_tool(tool, view.why(tool.id, offered), "tools") for tool in tools]

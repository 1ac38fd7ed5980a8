"""The path of one model call, from its messages to the request. Start reading here."""

from collections.abc import Sequence

from ..messages.conversation import Event
from .delivery.deliver import Delivery, deliver
from .delivery.lists import Listing, as_list, frozen_at, with_results
from .delivery.model_call import ModelCall, recall
from .observing.events import CallEvent, OfferedTool
from .observing.reporting import report_call
from .offers import offer
from .picks import pick
from .view import View


def plan_request(view: View, call: ModelCall) -> tuple[Delivery, CallEvent]:
    """The request and its event, for a surface that can write to the messages."""
    # Read: what was said, and from the records what was sent before.
    events, past = call.events, recall(view, call)
    # Rank and rerank: the best tools for the user's words, and each tool's chance. See ranking/ranker.py.
    under_way = bool(past.chain and past.in_play)
    picks = pick(view, events, every_turn=call.way == "rebind", foresee=not past.is_full, under_way=under_way)
    # Offer: those that are worth their size, and what is pinned, named, found, called or needed by any.
    offered = offer(view, events, picks, past.in_play, past.sent)
    # Deliver: in `tools`, as the provider's additions or as text.
    delivery = deliver(view, call, past, offered)
    # Report: to the totals, the listener and OpenTelemetry.
    return delivery, report_call(view, events, delivery.visible, call.model.name)


def tool_list(
    view: View, events: Sequence[Event], tool_choice: object = None, *, may_freeze: bool = True
) -> Listing:
    """The same stages, for a surface that can only return the request's `tools`.

    It may hold an older list instead, so it calls `report_list` with the one that it sends.

    Args:
        may_freeze: False if the caller's model is never sent signed thinking.
    """
    may_freeze = may_freeze and not view.policy.rebinds
    events = events[: frozen_at(events, view.policy)] if may_freeze else events
    picks = pick(view, events, every_turn=True)
    return as_list(view, offer(view, events, picks), tool_choice, may_freeze)


def report_list(
    view: View,
    events: Sequence[Event],
    listed: Sequence[OfferedTool],
    *,
    may_freeze: bool = True,
    model: str = "",
) -> CallEvent:
    """Publish the event of a model call that gets this list."""
    return report_call(view, events, with_results(view, events, listed) if may_freeze else listed, model)

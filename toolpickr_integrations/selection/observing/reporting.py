"""The one place where events are made."""

import time
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from ..._support.text import shorten
from ...messages.conversation import Event
from ...messages.dispatch import as_object
from ..result import Selection
from .baseline import catalog_tokens
from .events import CallEvent, OfferedTool, SearchEvent, SearchMade

if TYPE_CHECKING:
    from ..view import View

MAX_TEXT = 2_000  # Characters of a request or a query. A user may paste a whole file.


def report_call(
    view: "View", events: Sequence[Event], tools: Iterable[OfferedTool], model: str = ""
) -> CallEvent:
    """Publish a model call's event. Its time runs from the making of the view."""
    offered = tuple(tools)
    event = CallEvent(
        tools=offered,
        searches=_latest_searches(view, events),
        catalog_tokens=catalog_tokens(view, offered),
        seconds=time.perf_counter() - view.started,
        model=model,
        request=_text(view, next((e.text for e in reversed(events) if e.kind == "user"), "")),
    )
    view.selector._observer.publish(event)
    return event


def report_search(view: "View", query: str, found: Selection, started: float) -> None:
    """Publish a search's event.

    Args:
        started: When it began, by `time.perf_counter`.
    """
    scores: dict[str, float | None] = {match.tool.id: float(match.score) for match in found}
    scores |= dict.fromkeys(tool.id for tool in found.prerequisites)
    named = [match.tool.id for match in found if "exact" in match.signals]
    event = SearchEvent(scores, time.perf_counter() - started, _text(view, query))
    view.selector._observer.publish(event, named or found.ids[:1])


def _latest_searches(view: "View", events: Sequence[Event]) -> tuple[SearchMade, ...]:
    """The searches that have been answered since the model's last reply."""
    from ..search import found_ids  # That module reports its searches here.

    since = takewhile(lambda event: event.kind not in ("assistant", "call"), reversed(events))
    results = [event for event in since if event.kind == "result" and event.tool == view.search_name]
    if not results:
        return ()
    calls = [event for event in events if event.kind == "call" and event.tool == view.search_name]
    calls, searches = calls[-len(results) :], []
    for result in reversed(results):  # Gemini's calls may have no ids, and are then answered in order.
        at = next((at for at, call in enumerate(calls) if call.call_id == result.call_id), 0)
        arguments = as_object(calls.pop(at).arguments) if calls else None
        query = _text(view, str((arguments or {}).get("query", "")))
        searches.append(SearchMade(tuple(view.allowed(found_ids(result.text))), query))
    return tuple(searches)


def _text(view: "View", text: str) -> str | None:
    return shorten(text, MAX_TEXT) if view.selector._observer.with_text else None

"""Events as OpenTelemetry spans and metrics, by its GenAI conventions for retrieval.

See docs/gen-ai/retrieval.md in open-telemetry/semantic-conventions-genai.
What that lacks is named `toolpickr.*`.
"""

import json
import time
from collections import Counter
from typing import Any

from opentelemetry import metrics, trace

from ..._support.text import sendable
from ..._support.version import __version__
from .events import CallEvent, SearchEvent

_RETRIEVAL = {"gen_ai.operation.name": "retrieval", "gen_ai.data_source.id": "toolpickr"}
_BUCKETS = [0.01 * 2**power for power in range(14)]  # The conventions' boundaries, in seconds.

# Until the program sets its providers, these do nothing. From then on they use them.
_tracer = trace.get_tracer("toolpickr_integrations", __version__)
_meter = metrics.get_meter("toolpickr_integrations", __version__)
_duration = _meter.create_histogram(
    "gen_ai.retrieval.duration",
    "s",
    "The duration of a single retrieval operation.",
    explicit_bucket_boundaries_advisory=_BUCKETS,
)
_calls = _meter.create_counter("toolpickr.calls", "{call}", "Model calls that were given tools.")
_searches = _meter.create_counter("toolpickr.searches", "{search}", "Queries that were answered.")
_tools = _meter.create_counter("toolpickr.tools", "{tool}", "Tools offered, summed over the calls.")
_tokens = _meter.create_counter("toolpickr.tokens", "{token}", "Tokens of the offered definitions.")
_saved = _meter.create_up_down_counter("toolpickr.tokens_saved", "{token}", "Against sending every tool.")


def export(event: CallEvent | SearchEvent) -> None:
    end = time.time_ns()
    kind = _RETRIEVAL | {"toolpickr.event": "call" if isinstance(event, CallEvent) else "search"}
    span = _tracer.start_span(
        "retrieval toolpickr", attributes=kind, start_time=end - int(event.seconds * 1e9)
    )
    if span.is_recording():
        span.set_attributes({key: value for key, value in _attributes(event).items() if value is not None})
    span.end(end)
    _duration.record(event.seconds, kind)
    if isinstance(event, SearchEvent):
        _searches.add(1, {"toolpickr.found": bool(event.found)})
        return
    _calls.add(1, {"toolpickr.after_search": bool(event.searches)})
    for reason, count in Counter(tool.reason for tool in event.tools).items():
        _tools.add(count, {"toolpickr.reason": reason})
    _tokens.add(event.tokens)
    _saved.add(event.tokens_saved or 0)


def _attributes(event: CallEvent | SearchEvent) -> dict[str, Any]:
    own: dict[str, Any] = {}
    if isinstance(event, CallEvent):
        text, tools = event.request, [tool._asdict() for tool in event.tools]
        own = {
            "gen_ai.request.model": event.model or None,
            "toolpickr.searches": len(event.searches),
            "toolpickr.tokens": event.tokens,
            "toolpickr.tokens_saved": event.tokens_saved,
        }
    else:
        text, tools = event.query, [{"id": key, "score": score} for key, score in event.found.items()]
    if text is not None:  # The conventions make both of these opt-in.
        documents = [{key: t[key] for key in ("id", "score") if t[key] is not None} for t in tools]
        own["gen_ai.retrieval.query.text"] = sendable(text)
        own["gen_ai.retrieval.documents"] = json.dumps(documents)
    return own | {"toolpickr.tools": json.dumps(tools)}

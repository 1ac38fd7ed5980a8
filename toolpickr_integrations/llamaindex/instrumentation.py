"""A model call's event in LlamaIndex's instrumentation."""

from typing import Any

from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
from llama_index.core.instrumentation.events import BaseEvent

from ..selection.observing.events import CallEvent

_dispatcher = get_dispatcher(__name__)


class ToolPickrEvent(BaseEvent):
    """What one model call is offered. `call` is its `CallEvent` as JSON data, for exporters to write."""

    call: dict[str, Any]

    @classmethod
    def class_name(cls) -> str:
        return "ToolPickrEvent"


def dispatch(event: CallEvent) -> None:
    _dispatcher.event(ToolPickrEvent(call=event.to_dict()))

"""Handing an event to the totals, the user's listener and OpenTelemetry."""

import copy
import inspect
import logging
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ...errors import ConfigurationError
from .events import CallEvent, SearchEvent
from .totals import Tally

logger = logging.getLogger(__name__)

Listener = Callable[[CallEvent | SearchEvent], object]


class Observer:
    """One selector's audience. A deep copy counts on by itself, and tells the same listener."""

    def __init__(self, listener: Listener | None = None, with_text: bool = False) -> None:
        if not isinstance(with_text, bool):  # The text "false" must not let users' words out.
            raise ConfigurationError("event_text must be True or False.")
        self.listener = checked_listener(listener)
        self.with_text = with_text
        self.tally = Tally()
        self._failures: set[tuple[str, str]] = set()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Observer":
        other = type(self)(self.listener, self.with_text)
        other.tally = copy.deepcopy(self.tally, memo)
        return other

    def publish(self, event: CallEvent | SearchEvent, sought: Iterable[str] = ()) -> None:
        self.tally.add(event, sought)
        # A program that exports anything has imported one of these. Others are spared the import.
        if "opentelemetry.trace" in sys.modules or "opentelemetry.metrics" in sys.modules:
            self.tell("OpenTelemetry", _export, event)
        if self.listener is not None:
            self.tell("on_event", self.listener, event)

    def tell(self, name: str, listener: Callable[[Any], object], event: CallEvent | SearchEvent) -> None:
        """Call a listener. Each kind of failure is logged once, without its message, which may hold text."""
        try:
            listener(event)
        except Exception as error:
            if (failure := (name, type(error).__name__)) not in self._failures:
                self._failures.add(failure)
                logger.warning("%s raised %s, so it missed an event. The agent goes on.", *failure)


class Unobserved(Observer):
    """For calls that are only simulated."""

    def publish(self, event: CallEvent | SearchEvent, sought: Iterable[str] = ()) -> None:
        pass


def checked_listener(listener: Listener | None) -> Listener | None:
    if listener is None:
        return None
    if not callable(listener) or any(map(inspect.iscoroutinefunction, (listener, type(listener).__call__))):
        raise ConfigurationError("on_event must be a sync function: on_event(event).")
    return listener


def _export(event: CallEvent | SearchEvent) -> None:
    from .telemetry import export

    export(event)

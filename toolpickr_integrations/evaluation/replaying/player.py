"""A model that follows a recording, and searches when it lacks the next tool."""

import functools
import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby

from ...messages.conversation import Event
from ...selection.runs import Run
from ...selection.view import View
from .agents import Agent, Request
from .billing import Bill, written_message

_REPLY = ("thinking", "assistant", "call", "todos")
_BETWEEN_WORDS = re.compile(r"[_\-]+|(?<=[a-z])(?=[A-Z])")


class Playback:
    """One run, played to one agent.

    Args:
        needed: The ids of the allowed tools that the run calls.

    Attributes:
        ready: For each of those, whether the model had it, or an alternative, when it first wanted it.
        offered: How many of the catalog's tools the model had at each such moment.
        searches: The model calls that were spent on searching. One may hold several queries.
        finished: Whether each tool could be reached.
    """

    def __init__(self, run: Run, needed: Collection[str], view: View, agent: Agent) -> None:
        self.ready: dict[str, bool] = {}
        self.offered: list[int] = []
        self.searches = 0
        self.finished = True
        self.bill = Bill()
        self._run, self._needed, self._view, self._agent = run, needed, view, agent
        self._messages: list[Sequence[Event]] = []
        self._written: list[str] = []
        for is_reply, events in _steps(run.messages):
            if is_reply:
                self._reply(events)
            else:
                self._append(events)

    def _reply(self, events: Sequence[Event]) -> None:
        request = self._ask()
        called = dict.fromkeys(event.tool for event in events if event.kind == "call")
        if first := [tool for tool in called if tool in self._needed and tool not in self.ready]:
            missing = self._missing(first, request)
            self.ready |= {tool: tool not in missing for tool in first}
            own = {self._view.search_name, self._view.dispatcher_name}
            self.offered.append(len(request.defined) - sum(name in request.defined for name in own))
            for query_for in (self._in_words, str):
                if missing and self._view.search_name in request.listed:
                    self._search(list(map(query_for, missing)))
                    request = self._ask()
                    missing = self._missing(missing, request)
            self.finished &= not missing
        has_dispatcher = self._view.dispatcher_name in request.listed
        self._append(events, [tool for tool in called if has_dispatcher and tool not in request.listed])

    def _ask(self) -> Request:
        request = self._agent.request(self._messages)
        parts = [request.tools, *self._written]
        for position, text in request.added.items():
            parts[position + 1] += _as_json(text)
        self.bill.add(parts)
        return request

    def _missing(self, tools: Sequence[str], request: Request) -> list[str]:
        alternatives = self._run.alternatives
        return [t for t in tools if not any(id_ in request.defined for id_ in (t, *alternatives.get(t, ())))]

    def _in_words(self, tool_id: str) -> str:
        return _BETWEEN_WORDS.sub(" ", self._view.snapshot.tools[tool_id].name)

    def _search(self, queries: Sequence[str]) -> None:
        self.searches += 1
        name = self._view.search_name
        self._append([Event("call", tool=name, arguments={"query": query}) for query in queries])
        for query in queries:
            self._append([Event("result", self._agent.search(query), name)])

    def _append(self, events: Sequence[Event], dispatched: Sequence[str] = ()) -> None:
        self._messages.append(events)
        self._written.append(written_message(events, dispatched))


@functools.lru_cache(maxsize=256)  # Each request of a run repeats the definitions of those before it.
def _as_json(text: str) -> str:
    return json.dumps(text)


def _steps(messages: Sequence[Sequence[Event]]) -> Iterator[tuple[bool, Sequence[Event]]]:
    """The messages, each with whether it is a model's reply.

    Items that one model call made are joined. Results that the recording leaves unanswered get an empty
    reply, as the model was called with them.
    """
    awaits_reply = False
    for is_reply, group in groupby(messages, lambda events: events[0].kind in _REPLY):
        for events in [list(chain.from_iterable(group))] if is_reply else group:
            if awaits_reply and events[0].kind == "user":
                yield True, []
            yield is_reply, events
            awaits_reply = events[-1].kind == "result"
    if awaits_reply:
        yield True, []

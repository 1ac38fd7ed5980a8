"""A request that is about to be sent, and what the records say about those before it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from ...messages.conversation import Event
from ...tools.tool import Tool
from ..policy import Way, chosen_names
from ..reasons import Offers
from ..view import View
from .record import Record, digest, history_digests, unbroken_chain, written_name
from .ways import Model


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """A request that is about to be sent, as its surface sees it.

    Attributes:
        messages: The events of each message.
        records: The records of earlier replies, by the position of the reply.
        preamble: What the model is told outside the messages, such as a system prompt.
        other_tools: The descriptions of the tools that the agent sends itself, by name.
        latest: The newest record with its position, if a rewritten history has left it out of `records`.
        agent: Tells this agent from others that share the conversation.
        shown: By id, tools of the agent's that the model must see in place of the catalog's.
        other_toolkits: Those of another selector in the same agent, if that offers a search too.
        arguments_as_text: As for `dispatcher_tool`.
    """

    model: Model
    way: Way
    messages: Sequence[Sequence[Event]]
    records: Mapping[int, Record]
    preamble: Sequence[Event] = ()
    other_tools: Mapping[str, str] = field(default_factory=dict)
    latest: tuple[int, Record] | None = None
    agent: str = ""
    tool_choice: object = None
    shown: Mapping[str, Tool] = field(default_factory=dict)
    other_toolkits: Sequence[str] | None = None
    arguments_as_text: bool = False

    @property
    def events(self) -> list[Event]:
        return [*self.preamble, *chain.from_iterable(self.messages)]


class Past(NamedTuple):
    """What this request continues.

    Attributes:
        setting: As in `Record`.
        histories: For each position, the digest of the dialogue before it.
        chain: By position, the records that the request must repeat. Empty if it starts afresh.
        in_play: The last request's tools, if its turn goes on or its history has been rewritten.
        is_full: So many tools have been sent that no more are foreseen.
    """

    setting: str
    histories: list[str]
    chain: dict[int, Record]
    in_play: Offers
    is_full: bool = False

    @property
    def sent(self) -> dict[str, str]:
        """By id, the digest of each definition that has been sent."""
        return {key: value for record in self.chain.values() for key, value in record.defined.items()}

    @property
    def entries(self) -> list[str]:
        """Our part of `tools` as the opening request had it, each entry as JSON."""
        return [entry for record in self.chain.values() for entry in record.opening or ()]

    @property
    def listed(self) -> set[str]:
        """The names in `entries`."""
        return set(map(written_name, self.entries))


def recall(view: View, call: ModelCall) -> Past:
    setting, histories = _setting(view, call), history_digests(call.messages)
    past = Past(
        setting, histories, unbroken_chain(call.records, setting, histories), _in_play(view, call, histories)
    )
    # A provider can be made to call only what is in `tools`.
    if any(tool.id not in past.listed for tool in forced_tools(view, call)):
        return past._replace(chain={})
    is_full = view.has_search and len(past.sent.keys() - view.pinned) >= view.policy.max_sticky
    return past._replace(is_full=is_full and bool(past.chain))


def forced_tools(view: View, call: ModelCall) -> list[Tool]:
    """The catalog tools that `tool_choice` names."""
    return view.get_all(name for name in chosen_names(call.tool_choice) if name not in call.other_tools)


def _setting(view: View, call: ModelCall) -> str:
    """A digest of all that loses the cache and the thinking if it changes, so that the tools start afresh."""
    leading = call.messages[0] if call.messages else ()
    system = [event.text for event in (*call.preamble, *leading) if event.kind == "system"]
    own = view.search_name, view.dispatcher_name, call.arguments_as_text
    others = list(call.other_tools.items())
    return digest(call.agent, call.model.name, call.model.api_format, call.way, system, others, own)


def _in_play(view: View, call: ModelCall, histories: Sequence[str]) -> Offers:
    latest = call.latest or max(call.records.items(), default=None)
    if latest is None or not view.policy.sticky:
        return {}
    position, last = latest
    is_new_turn = any(event.kind == "user" for events in call.messages[position:] for event in events)
    is_over = is_new_turn and histories[position : position + 1] == [last.history]
    return {} if is_over else last.reasons(last.in_play)

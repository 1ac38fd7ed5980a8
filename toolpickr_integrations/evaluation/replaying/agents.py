"""Three ways of giving an agent its tools. Each says what the next request of one run holds."""

import functools
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..._support.forking import cached_property
from ...messages.conversation import Event
from ...selection.delivery.model_call import ModelCall
from ...selection.delivery.record import Record, entry_name
from ...selection.delivery.ways import Model, choose_way
from ...selection.pipeline import plan_request
from ...selection.search import dispatcher_tool, found_ids, search_tool, written_definition
from ...selection.selector import ToolSelector
from ...selection.view import View
from ...tools.tool import Tool


class Request(NamedTuple):
    """What a model call holds besides the conversation.

    Attributes:
        tools: Its `tools`, as JSON.
        listed: The names in that.
        defined: The names of all tools whose definitions the model can see.
        added: By position, the definitions that go with that message.
    """

    tools: str
    listed: Collection[str]
    defined: Collection[str]
    added: Mapping[int, str] = {}


class Agent(Protocol):
    def request(self, messages: Sequence[Sequence[Event]]) -> Request: ...

    def search(self, query: str) -> str: ...


class Setting:
    """What is the same in all runs of one context, and so is worked out once."""

    def __init__(self, selector: ToolSelector, context: Any) -> None:
        self.view = View(selector._unobserved(), context)
        self.brief_search: Callable[[str], str] = functools.cache(self.view.search_handler(defined=False))
        self.full_search: Callable[[str], str] = functools.cache(self.view.search_handler(defined=True))

    @cached_property
    def every_tool(self) -> Request:
        return _listing(self.view.get_all(self.view.snapshot.tools))

    @cached_property
    def search_only(self) -> Request:
        view = self.view
        own = search_tool(view.search_name, view.toolkits), dispatcher_tool(view.dispatcher_name)
        return _listing([*view.get_all(view.pinned), *own])


class AllTools:
    """Every allowed tool is in every request."""

    def __init__(self, setting: Setting) -> None:
        self._request = setting.every_tool
        self.search = setting.brief_search

    def request(self, messages: Sequence[Sequence[Event]]) -> Request:
        return self._request


class SearchAlone:
    """Nothing is foreseen. The model has the pinned tools, and a search whose results hold definitions."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._defined = set(setting.search_only.defined)

    def request(self, messages: Sequence[Sequence[Event]]) -> Request:
        return self._setting.search_only._replace(defined=self._defined)

    def search(self, query: str) -> str:
        result = self._setting.full_search(query)
        self._defined.update(found_ids(result))
        return result


class Selecting:
    """The selector's own pipeline, with a hosted model and the delivery that its policy asks for."""

    def __init__(self, setting: Setting) -> None:
        self._selector, self._context = setting.view.selector, setting.view.context
        self._format = "anthropic" if self._selector.policy.delivery == "native" else "openai-chat"
        self._records: dict[int, Record] = {}
        self.search = setting.brief_search

    def request(self, messages: Sequence[Sequence[Event]]) -> Request:
        model = Model(api_format=self._format)
        way = choose_way(self._selector.policy, model)
        call = ModelCall(model=model, way=way, messages=messages, records=self._records)
        delivery, _ = plan_request(View(self._selector, self._context), call)
        tools = delivery.repeated or [tool.get_json_schema(self._format) for tool in delivery.listed]
        self._records = {**delivery.chain, len(messages): delivery.record(tools)}
        added = delivery.texts | {
            at - 1: delivery.texts.get(at - 1, "") + json.dumps(blocks)
            for at, blocks in delivery.additions.items()
        }
        listed = set(map(entry_name, tools))
        return Request(json.dumps(tools), listed, listed | delivery.sent, added)


def _listing(tools: Iterable[Tool]) -> Request:
    entries = {tool.id: {"type": "function", "function": written_definition(tool)} for tool in tools}
    return Request(json.dumps(list(entries.values())), entries.keys(), entries.keys())

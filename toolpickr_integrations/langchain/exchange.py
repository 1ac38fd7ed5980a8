"""One model call in LangChain's terms: its tools and messages going out, and its reply coming back.

The record is kept in the reply's `response_metadata`, which checkpointers store and providers never see.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool

from ..messages.conversation import Event, read_messages
from ..messages.dispatch import unwrapped, wrapped
from ..messages.fields import read_field
from ..messages.thinking import without_signed_thinking
from ..schema.validate import with_object_root
from ..selection.delivery.model_call import ModelCall
from ..selection.delivery.record import Record, digest, written_name
from ..selection.delivery.ways import choose_way
from ..selection.pipeline import plan_request
from ..selection.search import compact_json
from ..selection.view import View
from ..tools.tool import Tool
from .entries import entry_of, tool_for, without_extras
from .media import fitted, intake
from .models import describe, lacks_free_objects
from .request_tools import name_of
from .tools import to_bindable
from .tracing import announce

M = TypeVar("M", bound=AIMessage)

RECORD_KEY = "toolpickr"
_TOOLKITS = "toolpickr_toolkits"  # In the metadata of our two tools, for a second middleware: a function.


class Exchange:
    """One request and its reply. Send `tools` and `messages`, and pass the reply through `stored`.

    Args:
        owner: The name that the records are kept under, since two middlewares each keep their own.
        others: The agent's tools that selection leaves alone.
        options: What `bind_tools` will be given.
        shown: By id, the agent's own tool to show for a catalog entry: the object, and its definition.
        model_may_change: Use no provider's own additions.
    """

    def __init__(
        self,
        view: View,
        model: Any,
        messages: Sequence[BaseMessage],
        *,
        owner: str,
        others: Sequence[Any],
        options: dict[str, Any],
        shown: Mapping[str, tuple[Any, Tool]],
        preamble: Sequence[Event] = (),
        agent: str = "",
        model_may_change: bool = False,
    ) -> None:
        self._view, self._owner, self._shown = view, owner, shown
        self._model = describe(model)
        self._as_text = lacks_free_objects(model, options)
        if model_may_change:
            self._model = replace(self._model, takes_additions=False)
        # Another of our middlewares may offer a search already. One tool then stands for both.
        search = next((t for t in others if is_ours(t) and t.name == self._view.search_name), None)
        self._other_toolkits = None if search is None else search.metadata[_TOOLKITS]()
        self._others = [tool for tool in others if tool is not search]
        self._delivery, event = plan_request(
            view,
            ModelCall(
                model=self._model,
                way=choose_way(view.policy, self._model),
                messages=read_messages(messages, self._view.dispatcher_name),
                records={at: r for at, message in enumerate(messages) if (r := record_of(message, owner))},
                preamble=preamble,
                other_tools={name: _description(tool) for tool in self._others if (name := name_of(tool))},
                agent=agent,
                tool_choice=options.get("tool_choice"),
                shown={key: tool for key, (_, tool) in shown.items()},
                other_toolkits=self._other_toolkits,
                arguments_as_text=self._as_text,
            ),
        )
        announce(view.selector, event)
        self.other_names = set(map(name_of, self._others))
        self.offered = self._delivery.offered, self._delivery.visible
        self.sent = self._delivery.sent
        self._entries = self._delivery.opening or [
            compact_json(entry_of(self._bindable(tool))) for tool in self._delivery.listed
        ]
        self.tools = [*self._others, *map(self._tool_for, self._entries)]
        self.messages = fitted(self._with_definitions(messages), intake(model, model_may_change))

    @property
    def has_nothing_to_call(self) -> bool:
        """Whether the only tool is the dispatcher, so that the model must not be forced to call one."""
        return not self._others and self.sent == {self._view.dispatcher_name}

    def as_dicts(self) -> list[Any]:
        """`tools`, with ours as plain definitions."""
        return [*self._others, *(without_extras(json.loads(entry)) for entry in self._entries)]

    def may_dispatch(self, name: object) -> bool:
        return isinstance(name, str) and self._view.is_dispatcher(name)

    def stored(self, reply: M, *, withdrawn: Sequence[str] = (), is_narrowed: bool = False) -> M:
        """The reply with its record, and with each call through the dispatcher made a call of the real tool.

        Args:
            is_narrowed: This request could offer only some tools, which the tool node does not know. So
                the reply's searches are answered now.
        """
        known = {*self.sent, *map(name_of, self.tools)}
        fields, names = unwrapped(
            _call_fields(reply),
            self._view.dispatcher_name if self.may_dispatch(self._view.dispatcher_name) else "",
            lambda name: name in known or name in self._view.snapshot.tools,
        )
        calls = fields["tool_calls"]
        queries = [call["args"].get("query") for call in calls if call["name"] == self._view.search_name]
        answers = {digest(q): self._view.hits(q) for q in queries if is_narrowed and isinstance(q, str)}
        changes = {"dispatched": names, "withdrawn": list(withdrawn), "answers": answers}
        record = self._delivery.record(map(json.loads, self._entries)).model_copy(update=changes)
        records = {**_records_in(reply), self._owner: record.stored()}
        metadata = reply.response_metadata | {RECORD_KEY: records}
        return reply.model_copy(update=(fields if names else {}) | {"response_metadata": metadata})

    def _bindable(self, tool: Tool) -> Any:
        """The tool for `bind_tools`, with its schema as the provider needs it."""
        own = self._shown[tool.id][0] if tool.id in self._shown else None
        if api_format := self._model.api_format:
            exported = tool.get_json_schema(api_format)
            exported = exported.get("function", exported)
            schema = exported.get("parameters") or exported["input_schema"]
            if schema != with_object_root(tool.parameters) and not _is_providers_own(tool):
                return to_bindable(tool, schema)
        return own if isinstance(own, Mapping) else to_bindable(tool)

    def _tool_for(self, entry: str) -> Any:
        name = written_name(entry)
        current = self._shown[name][1] if name in self._shown else self._view.snapshot.tools.get(name)
        return tool_for(entry, current, self._mark(name))

    def _mark(self, name: str) -> dict[str, Any] | None:
        if name == self._view.search_name:
            return {_TOOLKITS: lambda: [*(self._other_toolkits or ()), *self._view.toolkits]}
        return {_TOOLKITS: list} if name == self._view.dispatcher_name else None

    def _with_definitions(self, messages: Sequence[BaseMessage]) -> list[Any]:
        sent, delivery, dispatcher = list(messages), self._delivery, self._view.dispatcher_name
        names: Sequence[str] = ()
        for position, message in enumerate(messages):
            if isinstance(message, AIMessage):
                names = delivery.chain[position].dispatched if position in delivery.chain else ()
                if names:
                    fields = wrapped(_call_fields(message), dispatcher, names, as_text=self._as_text)
                    sent[position] = message.model_copy(update=fields)
            elif isinstance(message, ToolMessage) and message.name in names:
                sent[position] = message.model_copy(update={"name": dispatcher})  # Gemini pairs by name.
        for position, text in delivery.texts.items():
            content = sent[position].content
            longer = (
                f"{content}\n\n{text}"
                if isinstance(content, str)
                else [*content, {"type": "text", "text": text}]
            )
            sent[position] = sent[position].model_copy(update={"content": longer})
        for position in delivery.stale:
            sent[position] = sent[position].model_copy(
                update={"content": without_signed_thinking(sent[position])}
            )
        for position, blocks in sorted(delivery.additions.items(), reverse=True):
            sent.insert(position, SystemMessage(content=list(blocks)))
        return sent


def record_of(message: object, owner: str) -> Record | None:
    stored = _records_in(message).get(owner)
    return None if stored is None else Record.read(stored)


def is_ours(tool: object) -> bool:
    """Whether this is the search tool or the dispatcher of one of our middlewares."""
    return isinstance(tool, BaseTool) and _TOOLKITS in (tool.metadata or ())


def _call_fields(message: AIMessage) -> dict[str, Any]:
    """LangChain may hold one call in all three of these."""
    return {key: getattr(message, key) for key in ("content", "tool_calls", "additional_kwargs")}


def _description(tool: object) -> str:
    return str(read_field(read_field(tool, "function") or tool, "description"))


def _records_in(message: object) -> Mapping[str, Any]:
    records = message.response_metadata.get(RECORD_KEY) if isinstance(message, AIMessage) else None
    return records if isinstance(records, Mapping) else {}


def _is_providers_own(tool: Tool) -> bool:
    extras = getattr(getattr(tool.handler, "original", None), "extras", None)
    return "provider_tool_definition" in (extras or ())

"""Running an agent while watching, from the model's side, what it was sent and what it called."""

from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult

from toolpickr_integrations import BindingPolicy, Catalog, ToolSelector
from toolpickr_integrations.tokens import count_tokens, schema_tokens

from .agents import Agent
from .scripted import Call, ScriptedModel, definitions_in, names_in


@dataclass
class Shown:
    """The definitions that one model call held.

    Attributes:
        tools: Those in `tools`, and any that OpenAI's Responses API was sent as additions.
        passages: Those that came as text in the messages.
    """

    tools: list[dict[str, Any]]
    passages: list[str]

    @property
    def names(self) -> list[str]:
        return [*(tool.get("function", tool)["name"] for tool in self.tools), *names_in(self.passages)]

    @property
    def tokens(self) -> int:
        return schema_tokens(self.tools) + sum(map(count_tokens, self.passages))


@dataclass
class Turn:
    """One request, and each model call that it led to."""

    request: str
    shown: list[Shown] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    answer: str = ""

    @property
    def offered(self) -> list[str]:
        """The tools that the first model call had."""
        return self.shown[0].names

    @property
    def added(self) -> list[str]:
        return [name for name in self.shown[-1].names if name not in self.offered]

    @property
    def tokens(self) -> int:
        """The size of the definitions in the largest model call."""
        return max(shown.tokens for shown in self.shown)


class _Watcher(BaseCallbackHandler):
    raise_error = True
    turn: Turn

    def on_chat_model_start(self, serialized: Any, messages: Any, **kwargs: Any) -> None:
        tools = [*kwargs["invocation_params"].get("tools", []), *_additions(messages[0])]
        self.turn.shown.append(Shown(tools, definitions_in(messages[0])))

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.turn.calls += [(c["name"], c["args"]) for c in response.generations[0][0].message.tool_calls]


def _additions(messages: Sequence[BaseMessage]) -> list[dict[str, Any]]:
    blocks = (block for message in messages for block in message.content if isinstance(block, dict))
    return [tool for block in blocks if block.get("type") == "additional_tools" for tool in block["tools"]]


async def converse(
    agent: Agent, model: BaseChatModel, selector: ToolSelector, requests: Iterable[str]
) -> AsyncIterator[Turn]:
    """Put the requests to a new agent, as one conversation."""
    watcher = _Watcher()
    chat = agent(model.model_copy(update={"callbacks": [watcher]}), selector)
    for request in requests:
        turn = watcher.turn = Turn(request)
        turn.answer = await chat(request)
        yield turn


async def without_selection(agent: Agent, catalog: Catalog) -> Turn:
    """What the same agent sends when every tool is bound. The model is scripted, so this costs nothing."""
    plain = BindingPolicy(search_tool=False, sticky=False)  # Neither search_tools nor call_tool.
    everything = ToolSelector(catalog, embedder=None, always=["*"], policy=plain)
    (turn,) = [turn async for turn in converse(agent, ScriptedModel(script={}), everything, ["Hello"])]
    return turn

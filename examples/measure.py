"""Running an agent while watching, from the model's side, what it was sent and what it called."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import LLMResult

from toolpickr_integrations import Catalog, ToolSelector
from toolpickr_integrations.tokens import schema_tokens

from .agents import Agent
from .scripted import Call, ScriptedModel


@dataclass
class Turn:
    """One request. `offered` holds the definitions sent with its first model call."""

    request: str
    offered: list[dict[str, Any]] | None = None
    calls: list[Call] = field(default_factory=list)
    answer: str = ""

    @property
    def bound(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.offered or []]

    @property
    def tokens(self) -> int:
        return schema_tokens(self.offered or [])


class _Watcher(BaseCallbackHandler):
    raise_error = True
    turn: Turn

    def on_chat_model_start(self, serialized: Any, messages: Any, **kwargs: Any) -> None:
        if self.turn.offered is None:
            self.turn.offered = kwargs["invocation_params"].get("tools", [])

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.turn.calls += [(c["name"], c["args"]) for c in response.generations[0][0].message.tool_calls]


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
    everything = ToolSelector(catalog, embedder=None, always=[tool.id for tool in catalog])
    (turn,) = [turn async for turn in converse(agent, ScriptedModel(script={}), everything, ["Hello"])]
    return turn

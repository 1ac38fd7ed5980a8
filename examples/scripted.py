"""A stand-in for a chat model, so that the examples run without a key."""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

Call = tuple[str, dict[str, Any]]
"""A tool's id and its arguments."""


class ScriptedModel(BaseChatModel):
    """Makes the calls that its script lists for a request, then repeats the last result.

    Like a real model, it can only call tools that it was offered, so a selection that misses shows.
    """

    script: dict[str, list[Call]]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        offered = {tool["function"]["name"] for tool in kwargs.get("tools", [])}
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, offered))])

    def _reply(self, messages: list[BaseMessage], offered: set[str]) -> AIMessage:
        last = messages[-1]
        if isinstance(last, ToolMessage):
            return AIMessage(last.text)
        calls = self.script.get(last.text, [])
        if missing := [name for name, _ in calls if name not in offered]:
            return AIMessage(f"I was not offered {', '.join(missing)}.")
        return AIMessage(
            "" if calls else "My script has no call for this request.",
            tool_calls=[
                {"id": f"call_{len(messages)}_{position}", "name": name, "args": arguments}
                for position, (name, arguments) in enumerate(calls)
            ],
        )

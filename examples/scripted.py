"""A stand-in for a chat model, so that the examples run without a key."""

import json
import re
from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

Call = tuple[str, dict[str, Any]]
"""A tool's id and its arguments."""

_DEFINITIONS = re.compile(r"<tool_definitions>.*?</tool_definitions>", re.DOTALL)


def definitions_in(messages: Sequence[BaseMessage]) -> list[str]:
    """The passages of the messages that define tools."""
    return [passage for message in messages for passage in _DEFINITIONS.findall(message.text)]


def names_in(passages: Sequence[str]) -> list[str]:
    lines = (line for passage in passages for line in passage.split("\n"))
    return [json.loads(line)["name"] for line in lines if line.startswith("{")]


class ScriptedModel(BaseChatModel):
    """Makes the calls that its script lists for a request, one at each step, then repeats the last result.

    Like a real model, it can only call tools that it has been shown, so a selection that misses shows.

    Attributes:
        searches: By a tool's id, the query to try once if that tool has not been shown.
    """

    script: dict[str, list[Call]]
    searches: dict[str, str] = Field(default_factory=dict)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        bound = {tool["function"]["name"] for tool in kwargs.get("tools", [])}
        step = self._next_step(messages, bound)
        if isinstance(step, str):
            reply = AIMessage(step)
        else:
            call = {"id": f"call_{len(messages)}", "name": step[0], "args": step[1]}
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _next_step(self, messages: list[BaseMessage], bound: set[str]) -> Call | str:
        """A call, or the answer."""
        start = max(position for position, message in enumerate(messages) if message.type == "human")
        made = [c["name"] for m in messages[start:] if isinstance(m, AIMessage) for c in m.tool_calls]
        script = self.script.get(_own_text(messages[start]), [])
        if not (remaining := script[len(made) - made.count("search_tools") :]):
            return _own_text(messages[-1]) if made else "My script has no call for this request."
        name, arguments = remaining[0]
        if name in bound:
            return name, arguments
        if "call_tool" in bound and name in names_in(definitions_in(messages)):
            return "call_tool", {"name": name, "arguments": arguments}
        if "search_tools" in bound and name in self.searches and made[-1:] != ["search_tools"]:
            return "search_tools", {"query": self.searches[name]}
        return f"I was not offered {name}."


def _own_text(message: BaseMessage) -> str:
    return _DEFINITIONS.sub("", message.text).strip()

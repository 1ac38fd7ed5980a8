"""A chat model that follows a script, and records the tools that each call was given."""

import json
import re
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from tests.visible import OURS, defined_in, without_ours


def call(tool, /, **arguments):
    """A reply that calls one tool."""
    return AIMessage("", tool_calls=[{"name": tool, "args": arguments, "id": f"call_{uuid4().hex}"}])


def together(*replies):
    """One reply that makes several calls."""
    return AIMessage("", tool_calls=[made for reply in replies for made in reply.tool_calls])


class ScriptedModel(BaseChatModel):
    """Gives each reply of `script` in turn, then "Done.". A script may also be a function of the messages.

    A reply is text, an AIMessage, or an exception to raise.
    """

    script: Any = ()
    calls: list[dict] = Field(default_factory=list)

    def __init__(self, script=(), **fields):
        super().__init__(script=script, **fields)

    @property
    def _llm_type(self):
        return "scripted"

    @property
    def bound(self):
        """For each call so far, the names of its tools."""
        tools = (made.get("tools", []) for made in self.calls)
        return [[t.get("function", t).get("name", t.get("type")) for t in each] for each in tools]

    @property
    def seen(self):
        """For each call, the names in its `tools` and then those defined in its messages, less our two."""
        later = (defined_in(message.text for message in made["messages"]) for made in self.calls)
        return [
            without_ours([*names, *(definition["name"] for definition in definitions)])
            for names, definitions in zip(self.bound, later, strict=True)
        ]

    def functions(self, position):
        """The definitions in one call's `tools`, less our two."""
        functions = (tool["function"] for tool in self.calls[position].get("tools", []))
        return [function for function in functions if function["name"] not in OURS]

    def bind_tools(self, tools, *, tool_choice=None, **options):
        if tool_choice:
            options["tool_choice"] = tool_choice
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **options)

    def _reply(self, messages, options):
        self.calls.append({"messages": messages, **options})
        if callable(self.script):
            reply = self.script(messages)
        else:
            reply = self.script[len(self.calls) - 1] if len(self.calls) <= len(self.script) else "Done."
        if isinstance(reply, Exception):
            raise reply
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy()

    def _generate(self, messages, stop=None, run_manager=None, **options):
        reply = self._reply(messages, {"stop": stop, **options})
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._reply(messages, {"stop": stop, **options})
        for word in re.findall(r"\S+\s*", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        chunks = [
            {"name": made["name"], "args": json.dumps(made["args"]), "id": made["id"], "index": index}
            for index, made in enumerate(reply.tool_calls)
        ]
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=chunks, chunk_position="last"))

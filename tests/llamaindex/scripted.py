"""A scripted LlamaIndex model for real agents. It records what it was offered.

    llm = ScriptedLLM(call("get_weather", city="Oslo"), "It is sunny.")
    await FunctionAgent(llm=llm, tool_retriever=...).run("weather in Oslo?")   # or ReActAgent
    llm.seen == [["get_weather", ...], ["get_weather", ...]]

A reply is text, a `call`, a list of calls made in parallel, or a function from the messages to one of
those. A function stays in the script and answers every later request. An empty script answers "Done."
"""

import itertools
import json
import re

from llama_index.core.base.llms.types import ChatMessage, LLMMetadata, ToolCallBlock
from llama_index.core.llms.mock import MockFunctionCallingLLM
from pydantic import Field, PrivateAttr

from tests.visible import OURS, without_ours

_ids = itertools.count()


def call(name, /, **arguments):
    return ToolCallBlock(tool_call_id=f"call_{next(_ids)}", tool_name=name, tool_kwargs=arguments)


class ScriptedLLM(MockFunctionCallingLLM):
    """Speaks function calls to a FunctionAgent and ReAct text to a ReActAgent.

    Attributes, each with one entry per model call:
        offered: The names of the tools.
        definitions: The tools as OpenAI definitions. For ReAct they are read back from the prompt.
        requests: The messages.
    """

    offered: list = Field(default_factory=list, exclude=True)
    definitions: list = Field(default_factory=list, exclude=True)
    requests: list = Field(default_factory=list, exclude=True)
    _script: list = PrivateAttr()

    def __init__(self, *replies):
        super().__init__(is_chat_model=True)
        self._script = list(replies)

    @property
    def metadata(self):
        return LLMMetadata(is_function_calling_model=True, is_chat_model=True, context_window=1_000_000)

    @property
    def seen(self):
        """`offered`, less our two tools."""
        return list(map(without_ours, self.offered))

    def functions(self, position):
        """The definitions of one model call, less our two."""
        functions = (definition["function"] for definition in self.definitions[position])
        return [function for function in functions if function["name"] not in OURS]

    @property
    def results(self):
        """The tool results in the latest request, as text."""
        texts = [(message.role, message.content or "") for message in self.requests[-1]]
        return [
            text.removeprefix("Observation: ")
            for role, text in texts
            if role == "tool" or text.startswith("Observation: ")
        ]

    def _get_response_generator(self):
        return self._reply

    def _reply(self, messages, tools=None, **_):
        react = tools is None and "Action Input" in (messages[0].content or "")
        if react:
            definitions = _from_prompt(messages[0].content)
        else:
            definitions = [tool.metadata.to_openai_tool(skip_length_check=True) for tool in tools or ()]
        self.definitions.append(definitions)
        self.offered.append([definition["function"]["name"] for definition in definitions])
        self.requests.append(list(messages))

        if self._script and callable(self._script[0]):
            reply = self._script[0](messages)
        else:
            reply = self._script.pop(0) if self._script else "Done."
        if isinstance(reply, str):
            text = f"Thought: I can answer.\nAnswer: {reply}" if react else reply
            return ChatMessage(role="assistant", content=text)
        calls = reply if isinstance(reply, list) else [reply]
        if not react:
            return ChatMessage(role="assistant", blocks=calls)
        (only,) = calls
        text = (
            f"Thought: I need a tool.\nAction: {only.tool_name}\nAction Input: {json.dumps(only.tool_kwargs)}"
        )
        return ChatMessage(role="assistant", content=text)


def _from_prompt(prompt):
    entries = re.findall(r"(?s)> Tool Name: (\S+)\nTool Description: (.*?)\nTool Args: ([^\n]*)", prompt)
    return [
        {
            "type": "function",
            "function": {"name": name, "description": text, "parameters": json.loads(schema)},
        }
        for name, text, schema in entries
    ]

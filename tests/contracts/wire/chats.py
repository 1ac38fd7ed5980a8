"""One conversation with a mock provider, through each real client on each surface.

A chat is called with a user's message and returns the answer. `chat.restart(selector)` goes on from what a
user would have stored, as JSON, with nothing else kept.
"""

import asyncio
import json

import anthropic
import openai
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import messages_from_dict, messages_to_dict
from langchain_openai import ChatOpenAI
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.memory import Memory
from llama_index.llms.anthropic import Anthropic as LlamaAnthropic
from llama_index.llms.openai import OpenAI as LlamaOpenAI

from tests.langchain.agents import build
from tests.mock_providers import MockAnthropic, MockGemini, MockOpenAIChat, MockOpenAIResponses
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.providers import Conversation

KEY = {"api_key": "mock", "max_retries": 0}
# A model's mock, format and name, and the way of delivery that it should get.
MODELS = {
    "claude": (MockAnthropic, "anthropic", "claude-sonnet-5-6", "native"),
    "older claude": (MockAnthropic, "anthropic", "claude-sonnet-5", "text"),
    "responses": (MockOpenAIResponses, "openai-responses", "gpt-5.5", "native"),
    "older responses": (MockOpenAIResponses, "openai-responses", "gpt-4o", "text"),
    "chat": (MockOpenAIChat, "openai-chat", "gpt-5.5", "text"),
    "local": (MockOpenAIChat, "openai-chat", "qwen3:8b", "rebind"),
    "gemini": (MockGemini, "gemini", "gemini-3-flash", "text"),
}


def langchain_model(model, server, **options):
    _, api_format, name, _ = MODELS[model]
    if api_format == "anthropic":
        return ChatAnthropic(model=name, base_url=server.url, max_tokens=99, **KEY, **options)
    responses = api_format == "openai-responses"
    return ChatOpenAI(model=name, base_url=server.url, use_responses_api=responses, **KEY, **options)


def through_json(value):
    """As a store that sorts the keys of the data that we add would give it back."""
    return json.loads(json.dumps(value, sort_keys=True))


class GraphChat:
    """No checkpointer: the messages are passed back each turn."""

    def __init__(self, surface, model, server, selector, **options):
        self._build = lambda selector: build(surface, langchain_model(model, server, **options), selector)
        self.agent, self.messages = self._build(selector), []

    def __call__(self, text):
        self.messages = self.agent.invoke({"messages": [*self.messages, ("user", text)]})["messages"]
        return self.messages[-1].text

    def restart(self, selector):
        stored = json.loads(json.dumps(messages_to_dict(self.messages)))
        for message in stored:
            message["data"]["response_metadata"] = through_json(message["data"]["response_metadata"])
        self.agent, self.messages = self._build(selector), messages_from_dict(stored)

    @property
    def stored(self):
        """What a user reads back."""
        return str([(m.name, m.content, getattr(m, "tool_calls", None)) for m in self.messages])


class LoopChat:
    def __init__(self, model, server, selector):
        _, self._format, self._model, _ = MODELS[model]
        self._url, self.messages = server.url, []
        self.conversation = Conversation(selector, self._format, model=self._model, base_url=server.url)
        self._client = {
            "anthropic": lambda: anthropic.Anthropic(base_url=server.url, **KEY),
            "gemini": lambda: genai.Client(api_key="mock", http_options={"base_url": server.url}),
        }.get(self._format, lambda: openai.OpenAI(base_url=server.url, **KEY))()

    def __call__(self, text):
        self.messages.append(
            {
                "role": "user",
                **({"parts": [{"text": text}]} if self._format == "gemini" else {"content": text}),
            }
        )
        while True:
            response, answer = self.send()
            self.messages += self.conversation.answer(response)
            if not self.conversation.calls(response):
                return answer

    def send(self):
        (tools, messages), client = self.conversation.prepare(self.messages), self._client
        if self._format == "gemini":
            response = client.models.generate_content(
                model=self._model, contents=messages, config={"tools": tools}
            )
            return response, response.candidates[0].content.parts[0].text
        request = {"model": self._model, "tools": tools, "extra_headers": self.conversation.headers}
        if self._format == "anthropic":
            response = client.messages.create(messages=messages, max_tokens=99, **request)
            return response, getattr(response.content[-1], "text", None)
        if self._format == "openai-responses":
            response = client.responses.create(input=messages, **request)
            return response, response.output_text
        response = client.chat.completions.create(messages=messages, **request)
        return response, response.choices[0].message.content

    def restart(self, selector):
        record, self.messages = through_json(self.conversation.record), json.loads(json.dumps(self.messages))
        self.conversation = Conversation(
            selector, self._format, model=self._model, base_url=self._url, record=record
        )

    @property
    def stored(self):
        return str(self.messages)


class LlamaChat:
    def __init__(self, server, selector, **options):
        if isinstance(server, MockAnthropic):
            llm = LlamaAnthropic(model="claude-opus-5-5", base_url=server.url, **KEY)
        else:
            llm = LlamaOpenAI(model="gpt-5.5", api_base=server.url, **KEY)
        self.agent = FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector), **options)
        self.memory = Memory.from_defaults()

    async def __call__(self, text):
        return str(await asyncio.wait_for(self.agent.run(text, memory=self.memory), 60))


def open_chat(surface, model, server, selector):
    return (
        LoopChat(model, server, selector)
        if surface == "loop"
        else GraphChat(surface, model, server, selector)
    )

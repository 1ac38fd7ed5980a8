"""OpenAI's Chat Completions API."""

import json

from . import openai_rules
from .base import MockProvider
from .rules import require
from .wire import blocks, data_event, halves, plain, texts

_PART_TYPES = {
    "system": {"text"},
    "developer": {"text"},
    "user": {"text", "image_url", "input_audio", "file"},
    "assistant": {"text", "refusal"},
    "tool": {"text"},
}


class MockOpenAIChat(MockProvider):
    """Has no way to add a tool along the way, and refuses the other APIs' ways."""

    _ROUTE = r"/chat/completions$"
    _error = staticmethod(openai_rules.error)

    def _tools(self, body):
        return [(function["name"], function.get("parameters") or {}) for function in _functions(body)]

    def _texts(self, body):
        for message in body["messages"]:
            if message["role"] in ("user", "tool"):
                yield from texts(message["content"])

    def _prompt(self, body):
        return {part: plain(body.get(part) or []) for part in ("tools", "messages")}

    def _check(self, body, headers):
        require("additional_tools" not in body, "Unknown parameter: 'additional_tools'.")
        openai_rules.check_tool_list(body.get("tools"))
        openai_rules.check_functions(_functions(body))
        openai_rules.check_choice(body.get("tool_choice"), self.declared(body))
        waiting = []
        for index, message in enumerate(body["messages"]):
            where, role = f"messages[{index}]", message["role"]
            require(role in _PART_TYPES, f"{where}: invalid role {role!r}.")
            is_foreign = {"tools", "additional_tools"} & message.keys()
            require(not is_foreign, f"{where}: Chat Completions has no additional_tools.")
            require(message.get("content") is not None or message.get("tool_calls"), f"{where}: no content.")
            for part in blocks(message.get("content")):
                require(part["type"] in _PART_TYPES[role], f"{where}: invalid content type {part['type']!r}.")
            if role == "tool":
                require(message["tool_call_id"] in waiting, f"{where}: a tool message answers no call.")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, f"{where}: no tool output found for {waiting}.")
                waiting = [call["id"] for call in message.get("tool_calls") or []]
        require(not waiting, f"messages: no tool output found for {waiting}.")

    def _reply(self, body, text, calls):
        message = {"role": "assistant", "content": text}
        if calls:
            message["tool_calls"] = [
                {
                    "id": c.id,
                    "type": "function",
                    "function": {"name": c.name, "arguments": json.dumps(c.arguments)},
                }
                for c in calls
            ]
        return {
            "id": self._new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }

    def _events(self, reply):
        def chunk(delta, finish_reason=None):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
            usage = reply["usage"] if finish_reason else None
            return data_event(
                {**reply, "object": "chat.completion.chunk", "choices": choices, "usage": usage}
            )

        [choice] = reply["choices"]
        yield chunk({"role": "assistant"})
        for part in halves(choice["message"]["content"] or ""):
            yield chunk({"content": part})
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            yield chunk(
                {"tool_calls": [{"index": index, **call, "function": {**call["function"], "arguments": ""}}]}
            )
            for part in halves(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
        yield chunk({}, choice["finish_reason"])
        yield "data: [DONE]\n\n"


def _functions(body):
    return [tool["function"] for tool in body.get("tools") or []]

"""OpenAI's Responses API."""

import json
import re

from . import openai_rules
from .base import MockProvider
from .rules import require
from .wire import halves, named_event, plain, texts

_INPUT_TYPES = {"input_text", "input_image", "input_file"}
_OUTPUT_TYPES = {"output_text", "refusal"}


class MockOpenAIResponses(MockProvider):
    """Takes `additional_tools` items. It stores nothing, so each request must hold the whole conversation."""

    _ROUTE = r"/responses$"
    _error = staticmethod(openai_rules.error)

    def _tools(self, body):
        return [(function["name"], function.get("parameters") or {}) for function in _functions(body)]

    def _additions(self, body):
        return [tool for item in _additions(body) for tool in self._tools(item)]

    def _texts(self, body):
        for item in _items(body):
            if item.get("role") == "user":
                yield from texts(item["content"])
            elif item.get("type") == "function_call_output":
                yield from texts(item["output"])

    def _prompt(self, body):
        tools = plain(body.get("tools") or [])
        return {"tools": tools, "system": body.get("instructions"), "messages": plain(_items(body))}

    def _check(self, body, headers):
        require(not body.get("previous_response_id"), "Previous response not found: this mock stores none.")
        waiting = []
        for index, item in enumerate(_items(body)):
            where, kind = f"input[{index}]", item.get("type", "message")
            if kind == "function_call":
                waiting.append(item["call_id"])
            elif kind == "function_call_output":
                require(item["call_id"] in waiting, f"{where}: a function_call_output answers no call.")
                waiting.remove(item["call_id"])
                _check_parts(item["output"], _INPUT_TYPES, where)
            elif kind == "additional_tools":
                model = body["model"]
                require(_has_additions(model), f"{where}: additional_tools is not supported on {model}.")
                require(item.get("role") == "developer", f"{where}: additional_tools needs role 'developer'.")
                require(not waiting, f"{where}: additional_tools comes between a call and its output.")
                openai_rules.check_tool_list(item["tools"])
            elif kind == "message":
                role = item["role"]
                require(
                    role in ("system", "developer", "user", "assistant"), f"{where}: invalid role {role!r}."
                )
                _check_parts(item["content"], _OUTPUT_TYPES if role == "assistant" else _INPUT_TYPES, where)
            else:
                require(kind == "reasoning", f"{where}: invalid item type {kind!r}.")
        require(not waiting, f"input: no tool output found for {waiting}.")
        openai_rules.check_tool_list(body.get("tools"))
        openai_rules.check_functions([f for holder in (body, *_additions(body)) for f in _functions(holder)])
        openai_rules.check_choice(body.get("tool_choice"), self.declared(body) + self.added(body))

    def _reply(self, body, text, calls):
        output = [
            {
                "type": "function_call",
                "id": self._new_id("fc"),
                "call_id": call.id,
                "name": call.name,
                "arguments": json.dumps(call.arguments),
            }
            for call in calls
        ]
        if not calls:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output = [{"type": "message", "id": self._new_id("msg"), "role": "assistant", "content": content}]
        return {
            "id": self._new_id("resp"),
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "completed",
            "output": [{**item, "status": "completed"} for item in output],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": 1,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": 1,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": 2,
            },
        }

    def _events(self, reply):
        for number, (kind, fields) in enumerate(_steps(reply)):
            yield named_event(f"response.{kind}", sequence_number=number, **fields)


def _steps(reply):
    yield "created", {"response": {**reply, "status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(reply["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"arguments": ""} if item["type"] == "function_call" else {"content": []}
        yield "output_item.added", {"output_index": index, "item": {**item, **empty, "status": "in_progress"}}
        if item["type"] == "function_call":
            for half in halves(item["arguments"]):
                yield "function_call_arguments.delta", {**at, "delta": half}
            yield "function_call_arguments.done", {**at, "name": item["name"], "arguments": item["arguments"]}
        else:
            [part] = item["content"]
            at["content_index"] = 0
            yield "content_part.added", {**at, "part": {**part, "text": ""}}
            for half in halves(part["text"]):
                yield "output_text.delta", {**at, "delta": half, "logprobs": []}
            yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
            yield "content_part.done", {**at, "part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "completed", {"response": reply}


def _items(body):
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def _additions(body):
    return [item for item in _items(body) if item.get("type") == "additional_tools"]


def _functions(holder):
    """Return the functions in a request or an addition, leaving out built-in tools."""
    return [tool for tool in holder.get("tools") or [] if tool["type"] == "function"]


def _check_parts(content, allowed, where):
    for part in [] if isinstance(content, str) else content:
        require(part["type"] in allowed, f"{where}: invalid content type {part['type']!r}.")


def _has_additions(model):
    match = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    version = (int(match[1]), int(match[2] or 0)) if match else (0, 0)
    return version == (4, 1) or version >= (5, 1)

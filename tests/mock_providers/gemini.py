"""Gemini's generateContent API."""

import hashlib
import json

from .base import MockProvider
from .rules import check_names, require
from .wire import data_event

_STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}


class MockGemini(MockProvider):
    """Signs every function call, and wants every signature back.

    The placeholders that clients put in for a lost signature are refused, since they would hide the loss.
    """

    _ROUTE = r":(generateContent|streamGenerateContent)$"

    def _tools(self, body):
        functions = [f for tool in body.get("tools", []) for f in tool.get("functionDeclarations", [])]
        # The API takes both spellings of a field, and the SDK sends both.
        keys = ("parametersJsonSchema", "parameters_json_schema", "parameters")
        return [(f["name"], next((f[key] for key in keys if key in f), {})) for f in functions]

    def _texts(self, body):
        for content in body["contents"]:
            for part in content["parts"] if content.get("role") != "model" else []:
                if "functionResponse" in part:
                    yield json.dumps(part["functionResponse"].get("response"), separators=(",", ":"))
                elif "text" in part:
                    yield part["text"]

    def _prompt(self, body):
        return {
            "tools": body.get("tools"),
            "system": body.get("systemInstruction"),
            "messages": body["contents"],
        }

    def _check(self, body, headers):
        check_names(self.declared(body), r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")
        waiting = []
        for index, content in enumerate(body["contents"]):
            where, parts = f"contents[{index}]", content.get("parts")
            require(parts, f"{where}: parts must not be empty.")
            answers = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
            require(
                answers == waiting, f"{where}: function responses {answers} do not match calls {waiting}."
            )
            calls = [part for part in parts if "functionCall" in part]
            waiting = [part["functionCall"]["name"] for part in calls]
            for name, part in zip(waiting, calls, strict=True):
                signed = part.get("thoughtSignature") == _signature(name)
                require(signed, f"{where}: the call to {name!r} is missing its thought_signature.")
        require(not waiting, f"contents: function responses [] do not match calls {waiting}.")

    def _reply(self, body, text, calls):
        parts = [
            {
                "functionCall": {"id": c.id, "name": c.name, "args": c.arguments},
                "thoughtSignature": _signature(c.name),
            }
            for c in calls
        ]
        content = {"role": "model", "parts": parts or [{"text": text}]}
        return {
            "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
        }

    def _events(self, reply):
        yield data_event(reply)

    def _error(self, status, message):
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "INTERNAL")}}


def _signature(name):
    """Return hex digits, which clients can decode as base64 in either alphabet and encode back the same."""
    return hashlib.sha256(name.encode()).hexdigest()

"""Anthropic's Messages API."""

import hashlib
import json
import re

from .base import MockProvider
from .rules import check_names, check_root, require
from .wire import blocks, halves, named_event, plain, texts

INLINE_TOOLS = "inline-tools-2026-09-15"
_TOOL_CHANGES = "mid-conversation-tool-changes-2026-07-01"
_FIRST_WITH_SYSTEM_MESSAGES = {
    "opus": (4, 8),
    "fable": (5, 0),
    "mythos": (5, 0),
    "sonnet": (5, 5),
    "haiku": (5, 5),
}
_BLOCK_TYPES = {
    "user": {"text", "image", "document", "search_result", "tool_result"},
    "assistant": {"text", "thinking", "redacted_thinking", "tool_use"},
    "system": {"text", "tool_addition", "tool_removal"},
}
_ERROR_TYPES = {
    400: "invalid_request_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class MockAnthropic(MockProvider):
    """Starts each reply with a thinking block that is bound to all before it, unless `thinking` is off.

    A signature is `<own id>.<id of the thinking block before>.<hash of the prefix>`. The server needs no
    memory to check that, so a stored conversation can be resumed against another one.
    """

    _ROUTE = r"/v1/messages$"
    _CALL_PREFIX = "toolu"

    def __init__(self, script=(), *, thinking=True):
        super().__init__(script)
        self.thinking = thinking

    def _tools(self, body):
        return [(tool["name"], tool.get("input_schema", {})) for tool in body.get("tools", [])]

    def _additions(self, body):
        added = [block["tool"] for m in body["messages"] for block in _of_type(m, "tool_addition")]
        return self._tools({"tools": [tool.get("definition", tool) for tool in added]})

    def _texts(self, body):
        for message in body["messages"]:
            if message["role"] == "user":
                yield from texts(message["content"])

    def _prompt(self, body):
        return {part: plain(body.get(part, [])) for part in ("tools", "system", "messages")}

    def _check(self, body, headers):
        _check_tools(body.get("tools", []))
        require(body["messages"], "messages: at least one message is required.")
        require(all(text.strip() for text in texts(body.get("system") or [])), "system: empty text block.")
        for index, message in enumerate(body["messages"]):
            _check_content(message, f"messages.{index}")
            if message["role"] == "system":
                _check_system_message(body, index, headers)
        _check_results(body["messages"])
        if (choice := body.get("tool_choice") or {}).get("type") == "tool":
            known = self.declared(body) + self.added(body)
            require(choice["name"] in known, f"tool_choice: tool {choice['name']!r} is not declared.")
        _check_thinking(body)

    def _reply(self, body, text, calls):
        content = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in calls]
        content = content or [{"type": "text", "text": text}]
        if self.thinking:
            earlier = [block for m in body["messages"] for block in _of_type(m, "thinking")]
            previous = earlier[-1]["signature"].partition(".")[0] if earlier else ""
            own = self._new_id("thought")
            thought = f"Let me think ({own})."
            signature = f"{own}.{previous}.{_digest(body, len(body['messages']), thought)}"
            content.insert(0, {"type": "thinking", "thinking": thought, "signature": signature})
        return {
            "id": self._new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def _events(self, reply):
        yield named_event("message_start", message={**reply, "content": [], "stop_reason": None})
        for index, block in enumerate(reply["content"]):
            if block["type"] == "tool_use":
                start = {**block, "input": {}}
                parts = halves(json.dumps(block["input"]))
                deltas = [{"type": "input_json_delta", "partial_json": part} for part in parts]
            else:
                kind = block["type"]
                start = {**dict.fromkeys(block, ""), "type": kind}
                deltas = [{"type": f"{kind}_delta", kind: part} for part in halves(block[kind])]
                if kind == "thinking":
                    deltas.append({"type": "signature_delta", "signature": block["signature"]})
            yield named_event("content_block_start", index=index, content_block=start)
            for delta in deltas:
                yield named_event("content_block_delta", index=index, delta=delta)
            yield named_event("content_block_stop", index=index)
        stop = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        yield named_event("message_delta", delta=stop, usage=reply["usage"])
        yield named_event("message_stop")

    def _error(self, status, message):
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}


def _of_type(message, kind):
    return [block for block in blocks(message["content"]) if block["type"] == kind]


def _check_tools(tools):
    check_names([tool["name"] for tool in tools], r"[a-zA-Z0-9_-]{1,128}")
    for tool in tools:
        if tool.get("type") in (None, "custom"):
            check_root(tool["name"], tool["input_schema"])
            for key in tool["input_schema"].get("properties", {}):
                legal = re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key)
                require(legal, f"The schema of {tool['name']!r} has the illegal property key {key!r}.")


def _check_content(message, where):
    role, content = message["role"], message["content"]
    require(role in _BLOCK_TYPES, f"{where}: unexpected role {role!r}.")
    require(content, f"{where}: all messages must have non-empty content.")
    for block in blocks(content):
        kind = block["type"]
        require(kind in _BLOCK_TYPES[role], f"{where}: unexpected {kind!r} block in a {role} message.")
        # A tool may return an empty string, though not an empty text block.
        if kind != "tool_result" or block.get("content"):
            require(all(map(str.strip, texts([block]))), f"{where}: text content blocks must be non-empty.")


def _check_system_message(body, index, headers):
    where, model, messages = f"messages.{index}", body["model"], body["messages"]
    match = re.match(rf"claude-({'|'.join(_FIRST_WITH_SYSTEM_MESSAGES)})-(\d+)(?:-(\d\d?)\b)?", model)
    supported = match and (int(match[2]), int(match[3] or 0)) >= _FIRST_WITH_SYSTEM_MESSAGES[match[1]]
    require(supported, f"{where}: role 'system' is not supported on {model}.")

    # A run of system messages is placed as one.
    before = [message["role"] for message in messages[:index] if message["role"] != "system"]
    after = [message["role"] for message in messages[index:] if message["role"] != "system"]
    require(before[-1:] == ["user"], f"{where}: a system message must follow a user turn.")
    require(after[:1] != ["user"], f"{where}: a system message must be last or precede an assistant turn.")

    betas = {beta.strip() for beta in ",".join(headers.get_all("anthropic-beta", [])).split(",")}
    changes = [block["tool"] for block in blocks(messages[index]["content"]) if block["type"] != "text"]
    for tool in changes:
        allowed = {INLINE_TOOLS} if tool["type"] == "tool_definition" else {INLINE_TOOLS, _TOOL_CHANGES}
        require(betas & allowed, f"{where}: a {tool['type']} needs the beta header {INLINE_TOOLS}.")
    # A later message may define a name again, which replaces the tool from there on.
    _check_tools([tool["definition"] for tool in changes if tool["type"] == "tool_definition"])


def _check_results(messages):
    """Require each call to be answered at the start of the next user turn, which may be several messages."""
    seen, waiting = set(), []
    for index, message in enumerate(messages):
        for block in blocks(message["content"]):
            if block["type"] == "tool_result":
                call = block["tool_use_id"]
                require(call in waiting, f"messages.{index}: tool_result {call} has no tool_use before it.")
                waiting.remove(call)
                continue
            same_turn = message["role"] == "assistant" == messages[index - 1]["role"]
            own_calls = {call["id"] for call in _of_type(message, "tool_use")}
            answered = same_turn or own_calls.issuperset(waiting)
            require(answered, f"messages.{index}: tool_use without tool_result: {waiting}.")
            if block["type"] == "tool_use":
                require(block["id"] not in seen, f"messages.{index}: tool_use ids must be unique.")
                seen.add(block["id"])
                waiting.append(block["id"])
    require(not waiting, f"messages: tool_use without tool_result: {waiting}.")


def _check_thinking(body):
    last_kept = None
    for index, message in enumerate(body["messages"]):
        for block in _of_type(message, "thinking"):
            invalid = f"messages.{index}: Invalid `signature` in `thinking` block."
            require(block.get("signature", "").count(".") == 2, invalid)
            own, previous, digest = block["signature"].split(".")
            bound = f"{invalid} The block is bound to a different conversation:"
            unchanged = digest == _digest(body, index, block["thinking"])
            require(unchanged, f"{bound} its text, the tools, the system or an earlier message changed.")
            require(
                last_kept in (None, previous), f"{bound} a thinking block before it was left out or moved."
            )
            last_kept = own


def _digest(body, index, thought):
    """Hash a thought with all that came before message `index`. Values count here, and key order does not."""
    tools = [tool for tool in body.get("tools", []) if not tool.get("defer_loading")]
    messages = [
        [
            m["role"],
            plain([block for block in blocks(m["content"]) if not block["type"].endswith("thinking")]),
        ]
        for m in body["messages"][:index]
    ]
    prefix = [plain(tools), plain(body.get("system") or []), messages, thought]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()[:32]

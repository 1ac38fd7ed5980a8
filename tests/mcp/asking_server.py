"""An MCP server that has more than tools, and asks its client things. It needs only the standard library.

It speaks the current revision or, with --legacy, the previous one. With --eager it asks for roots as it
connects and when they change, as the filesystem server does; with --deaf, only as it connects.
"""

import json
import os
import queue
import sys
import threading
import uuid

RULE = "Always call begin before any write."
MARK = {"anthropic/requiresUserInteraction": True}
HINTS = {
    "look": {"readOnlyHint": True},
    "append": {"readOnlyHint": False, "destructiveHint": False},
    "wipe": {"destructiveHint": True},
    "write": {"readOnlyHint": False},
}
TOOLS = [
    *({"name": name} for name in ("where", "confirm", "slow", "report", "can")),
    *({"name": name, "annotations": hints} for name, hints in HINTS.items()),
    {"name": "pay", "_meta": MARK},
]
LEGACY = "--legacy" in sys.argv
NAME = os.environ.get("NAME", "")
lock, waiting, kept = threading.Lock(), {}, {}


def entry(*options, name=""):
    return {"command": sys.executable, "args": ["-S", __file__, *options], "env": {"NAME": name}}


def send(**message):
    with lock:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


class NeedsInput(Exception):
    """The fields of an unfinished result."""


def ask(question, params):
    if LEGACY:
        waiting[number := uuid.uuid4().hex] = queue.Queue()
        send(id=number, **question)
        reply = waiting[number].get()
        return reply.get("result") or {"refused": reply["error"]["message"]}
    if "inputResponses" not in params:
        raise NeedsInput({"inputRequests": {"q": question}})
    return params["inputResponses"]["q"]


def roots(params):
    return [root["uri"] for root in ask({"method": "roots/list"}, params).get("roots", [])]


def call(name, arguments, params):
    if name == "where":
        if LEGACY and "roots" not in kept:  # It keeps them for its session.
            kept["roots"] = roots(params)
        return kept["roots"] if LEGACY else roots(params)
    if name == "confirm":
        form = {"type": "object", "properties": {"who": {"type": "string"}}}
        question = {"message": arguments["message"], "requestedSchema": form}
        answer = ask({"method": "elicitation/create", "params": question}, params)
        return answer.get("content", answer)
    if name == "slow" and len(state := params.get("requestState", "")) < 3:
        raise NeedsInput({"requestState": state + "."})
    if name == "can":
        return sorted(
            kept["can"] if LEGACY else params["_meta"]["io.modelcontextprotocol/clientCapabilities"]
        )
    return os.getpid() if name == "append" else name


def answer(method, params):
    about = {
        "capabilities": {"tools": {}, "resources": {}, "prompts": {}, "completions": {}},
        "instructions": RULE,
    }
    if method == "server/discover" and not LEGACY:
        return {"supportedVersions": ["2026-07-28"], **about}
    if method == "initialize":
        kept["can"] = params["capabilities"]
        return {"protocolVersion": "2025-11-25", "serverInfo": {"name": "asking", "version": "1"}, **about}
    if method == "tools/call" and params["name"] == "report":
        return {"content": [{"type": "resource_link", "name": "report", "uri": "report://1"}]}
    if method == "tools/call":
        value = call(params["name"], params.get("arguments"), params)
        return {"content": [{"type": "text", "text": json.dumps(value)}]}
    if method == "resources/read" and "missing" not in params["uri"]:
        return {"contents": [{"uri": params["uri"], "text": f"{NAME} has {params['uri']}"}]}
    if method == "prompts/get":
        text = f"{NAME} {params['name']}s {params['arguments']['who']}"
        return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}
    return {
        "tools/list": {"tools": [{**tool, "inputSchema": {"type": "object"}} for tool in TOOLS]},
        "resources/list": {"resources": [{"name": "notes", "uri": "notes://all"}]},
        "resources/templates/list": {
            "resourceTemplates": [{"name": "row", "uriTemplate": f"db://{NAME}/{{id}}"}]
        },
        "prompts/list": {"prompts": [{"name": "greet"}]},
        "completion/complete": {"completion": {"values": [f"{NAME} {params.get('ref', {}).get('name')}"]}},
    }.get(method)


def receive(message):
    method, params = message["method"], message.get("params") or {}
    if method == "notifications/roots/list_changed" and "--deaf" in sys.argv:
        return None
    if method == "notifications/roots/list_changed":
        kept.pop("roots", None)
    if "id" not in message:
        if {"--eager", "--deaf"} & set(sys.argv) and "roots" in kept["can"] and "cancelled" not in method:
            kept["roots"] = []
            kept["roots"] = roots(params)
        return None
    try:
        result = answer(method, params)
    except NeedsInput as unfinished:
        return send(id=message["id"], result={"resultType": "input_required", **unfinished.args[0]})
    if result is None:
        code = -32602 if method == "resources/read" else -32601
        return send(id=message["id"], error={"code": code, "message": "Not found"})
    modern = {} if LEGACY else {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return send(id=message["id"], result=modern | result)


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "method" not in message:
            waiting[message["id"]].put(message)
        else:
            thread = threading.Thread(target=receive, args=[message], daemon=True)
            thread.start()
            if "id" not in message:
                thread.join(0.05)  # So that its question goes out before the next answer.

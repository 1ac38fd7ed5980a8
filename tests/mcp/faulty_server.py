"""An MCP server with faults to order, on the standard library alone so that it starts at once.

    {"mcpServers": {"a": entry("--page-size", "2")}}     # over stdio
    with http_server("--legacy") as server: server.url   # over Streamable HTTP on 127.0.0.1

It speaks the current revision and the previous one or, with --legacy, only the previous one.
Its tools are the methods of `Tools`; `main` lists the options.
"""

import argparse
import json
import os
import queue
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CURRENT, PREVIOUS = "2026-07-28", "2025-11-25"
META = "io.modelcontextprotocol/"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
TYPES = {str: "string", int: "integer", float: "number"}


def entry(*options, **fields):
    """A config entry that runs this server over stdio."""
    return {"command": sys.executable, "args": ["-S", __file__, *map(str, options)], **fields}


@contextmanager
def http_server(*options, port=0):
    """This server's process, with `url` and `port`."""
    command = [sys.executable, "-S", __file__, "--http", str(port), *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.port = int(process.stdout.readline())
            process.url = f"http://127.0.0.1:{process.port}/mcp"
            yield process
        finally:
            process.kill()


class Refusal(Exception):
    """A JSON-RPC error: its code and message."""


def text(value, **fields):
    return {"content": [{"type": "text", "text": str(value)}], **fields}


class Tools:
    """One instance for each call."""

    def __init__(self, server, send, token, cancelled):
        self._server, self._send, self._token, self._cancelled = server, send, token, cancelled

    def echo(self, text: str):
        """Repeat the given text."""
        return {"content": [{"type": "text", "text": text}]}

    def add(self, a: int, b: int):
        """Add two numbers."""
        return text(json.dumps({"sum": a + b}), structuredContent={"sum": a + b})

    def image(self, size: int = 0):
        """Draw a picture."""
        picture = {"type": "image", "mimeType": "image/png", "data": "A" * size or PNG}
        return {"content": [{"type": "text", "text": "A dot."}, picture]}

    def reply(self, result: str):
        """Answer with the given JSON as the result."""
        return json.loads(result)

    def fail(self):
        """Report a failure."""
        return text("The disk is full.", isError=True)

    def progress(self, steps: int = 3):
        """Count, with progress reports."""
        for step in range(1, steps + 1 if self._token is not None else 0):
            params = {"progressToken": self._token, "progress": step, "total": steps}
            self._send({"method": "notifications/progress", "params": {**params, "message": f"step {step}"}})
        return text("counted")

    def sleep(self, seconds: float = 600):
        """Report progress once, then wait until cancelled."""
        self.progress(1)
        if self._cancelled.wait(seconds):
            self._server.cancelled += 1
        return text("slept")

    def status(self):
        """Give the process id and the counts of calls and cancellations."""
        server = self._server
        data = {"pid": os.getpid(), "calls": server.calls, "cancelled": server.cancelled}
        return text(json.dumps(data), structuredContent=data)

    def crash(self):
        """Kill this server in the middle of the call."""
        os.kill(os.getpid(), signal.SIGKILL)

    def forget(self, status: int = 404):
        """Forget the HTTP session, and refuse it with this status."""
        self._server.session, self._server.refusal = f"{self._server.session}+", status
        return text("forgotten")

    def freeze(self):
        """Never answer any request again."""
        self._server.frozen = True
        threading.Event().wait()

    def change(self, add: str = "", remove: str = "", announce: int = 1):
        """Add or remove a tool."""
        tools = [tool for tool in self._server.tools if tool["name"] not in (add, remove)]
        new = {"name": add, "description": f"Version {len(self._server.calls)}.", "inputSchema": schema()}
        self._server.tools = [*tools, new] if add else tools
        for send, params in list(self._server.listeners) if announce else ():
            send({"method": "notifications/tools/list_changed", "params": params})
        return text("changed")

    def leak(self):
        """Quote this server's secrets in its log, its output and an error."""
        secrets = f"{os.environ.get('TOKEN')} {self._server.credentials}"
        os.write(2, f"my secrets: {secrets}\n".encode())
        if self._server.options.http is None:
            os.write(1, f"{secrets}\n".encode())
        raise Refusal(-32603, f"Rejected {secrets}")


def schema(**properties):
    return {"type": "object", "properties": properties}


def definitions(options):
    tools = []
    for name, method in vars(Tools).items():
        if not name.startswith("_"):
            hints = method.__annotations__
            parameters = schema(**{key: {"type": TYPES[hint]} for key, hint in hints.items()})
            parameters["required"] = list(hints)[: len(hints) - len(method.__defaults__ or ())]
            tools.append({"name": name, "description": method.__doc__, "inputSchema": parameters})
    tools[0] |= {"title": "Echo", "annotations": {"readOnlyHint": True}}
    tools[1] |= {"outputSchema": schema(sum={"type": "integer"}), "annotations": {"readOnlyHint": True}}
    tools += [{"name": f"extra_{number}", "inputSchema": schema()} for number in range(options.extra)]
    if options.tools:
        with open(options.tools, encoding="utf-8") as file:
            tools += json.load(file)
    return tools


class Server:
    def __init__(self, options):
        self.options, self.tools = options, definitions(options)
        self.calls, self.cancelled, self.frozen, self.credentials = [], 0, False, ""
        self.listeners, self.running = [], {}
        self.session, self.refusal = str(os.getpid()), 404

    def receive(self, message, send, cancelled):
        """Handle one message, on a thread of its own."""
        method, params = message.get("method"), message.get("params") or {}
        if self.frozen:
            threading.Event().wait()
        if method == "notifications/cancelled" and params["requestId"] in self.running:
            self.running[params["requestId"]].set()
        if "id" not in message:
            return
        self.running[message["id"]] = cancelled
        try:
            reply = {"result": self.answer(message["id"], method, params, send, cancelled)}
            if META + "protocolVersion" in params.get("_meta", {}):
                cache = {"ttlMs": 60_000, "cacheScope": "public"} if method != "tools/call" else {}
                reply["result"] = {"resultType": "complete", **cache, **reply["result"]}
        except Refusal as refusal:
            reply = {"error": dict(zip(("code", "message"), refusal.args, strict=True))}
        if not cancelled.is_set():
            send({"id": message["id"], **reply})

    def answer(self, request_id, method, params, send, cancelled):
        capabilities = {"tools": {"listChanged": True}}
        if method == "server/discover" and not self.options.legacy:
            return {"supportedVersions": [CURRENT], "capabilities": capabilities}
        if method == "initialize":
            if self.options.http is None:
                self.listeners.append((send, {}))
            info = {"name": "faulty", "version": "1"}
            return {"protocolVersion": PREVIOUS, "capabilities": capabilities, "serverInfo": info}
        if method == "subscriptions/listen":
            meta = {"_meta": {META + "subscriptionId": request_id}}
            self.listeners.append((send, meta))
            send({"method": "notifications/subscriptions/acknowledged", "params": {**params, **meta}})
            cancelled.wait()
            return {}
        if method == "tools/list":
            return self.page(int(params.get("cursor", 0)))
        if method == "tools/call":
            return self.call(params, send, cancelled)
        raise Refusal(-32601, "Method not found")

    def page(self, start):
        end = start + self.options.page_size
        page = {"tools": self.tools[start:end]}
        if end < len(self.tools) or self.options.endless == "count":
            page["nextCursor"] = str(end)
        elif self.options.endless == "loop":
            page["nextCursor"] = "0"
        return page

    def call(self, params, send, cancelled):
        name, arguments = params["name"], params.get("arguments") or {}
        if not any(tool.get("name") == name for tool in self.tools):
            raise Refusal(-32602, f"Unknown tool: {name}")
        self.calls.append(name)
        record(self.options, name)
        tools = Tools(self, send, params.get("_meta", {}).get("progressToken"), cancelled)
        try:
            return getattr(tools, name)(**arguments) if name in vars(Tools) else text(f"ran {name}")
        except TypeError as error:
            return text(error, isError=True)


def record(options, line):
    if options.journal:
        with open(options.journal, "a") as file:
            print(line, file=file)


def encode(message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode()


def serve_stdio(server):
    lock = threading.Lock()
    junk = b'Listening...\n\xff\xfe\n{"not": "rpc"}\n' if server.options.junk else b""

    def send(message):
        with lock:
            sys.stdout.buffer.write(junk + encode(message) + b"\n")
            sys.stdout.buffer.flush()

    for line in sys.stdin.buffer:
        arguments = (json.loads(line), send, threading.Event())
        threading.Thread(target=server.receive, args=arguments, daemon=True).start()


def serve_http(server):
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def head(self, status, **headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()

        def do_DELETE(self):
            self.head(200)

        def do_GET(self):
            if self.headers.get("mcp-session-id") != server.session:
                return self.head(404)
            self.head(200, content_type="text/event-stream")
            return self.stream(server.announcements)

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.credentials = f"{self.path} {self.headers.get('authorization')}"
            if server.options.token and self.headers.get("authorization") != f"Bearer {server.options.token}":
                return self.head(401)
            if self.headers.get("mcp-session-id", server.session) != server.session:
                self.head(server.refusal, content_type="application/json")
                return self.wfile.write(
                    encode({"id": None, "error": {"code": -32000, "message": "No session"}})
                )
            outbox, cancelled = queue.Queue(), threading.Event()
            arguments = (message, outbox.put, cancelled)
            threading.Thread(target=server.receive, args=arguments, daemon=True).start()
            if "id" not in message:
                return self.head(202)
            new = {"mcp_session_id": server.session} if message["method"] == "initialize" else {}
            self.head(200, content_type="text/event-stream", **new)
            self.stream(outbox)
            if not server.options.legacy:  # In the current revision, hanging up cancels a call.
                cancelled.set()
            return None

        def stream(self, outbox):
            """Write events until the answer, or until the client hangs up."""
            while not select.select([self.connection], [], [], 0)[0]:
                with suppress(queue.Empty, OSError):
                    message = outbox.get(timeout=0.05)
                    self.wfile.write(b"data: " + encode(message) + b"\n\n")
                    if "id" in message:
                        return

    server.announcements = queue.Queue()
    server.listeners.append((server.announcements.put, {}))
    http = ThreadingHTTPServer(("127.0.0.1", server.options.http), Handler)
    print(http.server_port, flush=True)
    http.serve_forever()


def main():
    parser = argparse.ArgumentParser()
    option = parser.add_argument
    option("--http", type=int, help="serve on this port (0: any), and print it")
    option("--token", help="the bearer token that HTTP requires")
    option("--legacy", action="store_true", help="speak only the previous revision")
    option("--page-size", type=int, default=1_000)
    option("--endless", choices=["loop", "count"], help="how the pages never end")
    option("--extra", type=int, default=0, help="this many more tools")
    option("--tools", help="a JSON file of more definitions, listed as they are")
    option("--delay", type=float, default=0, help="seconds before it starts")
    option("--wait-for", help="start only once this file exists")
    option("--junk", action="store_true", help="write junk before each message")
    option("--stubborn", action="store_true", help="fork a child; both ignore EOF and SIGTERM for a minute")
    option("--journal", help="a file that gets 'pid N' for each process, and the name of each tool called")
    options = parser.parse_args()
    if options.stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if (child := os.fork()) == 0:
            os.closerange(0, 3)
            time.sleep(60)
            os._exit(0)
        record(options, f"pid {child}")
    record(options, f"pid {os.getpid()}")
    time.sleep(options.delay)
    while options.wait_for and not os.path.exists(options.wait_for):
        time.sleep(0.02)
    (serve_stdio if options.http is None else serve_http)(Server(options))
    time.sleep(60 if options.stubborn else 0)
    os._exit(0)  # Threads may hold the lock on standard output.


if __name__ == "__main__":
    main()

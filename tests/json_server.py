"""A provider on 127.0.0.1, for real clients to talk to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class LocalServer(ThreadingHTTPServer):
    """Serves POSTs of JSON on a free port while it is open as a context manager."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def answer(self, path, headers, body):
        """Return the status and the payload: JSON data, or a str of server-sent events."""
        raise NotImplementedError

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class JsonServer(LocalServer):
    """Answers each POST with `respond(body)`, and keeps the bodies in `requests`."""

    def __init__(self, respond):
        super().__init__()
        self.respond = respond

    def answer(self, path, headers, body):
        self.requests.append(body)
        return 200, self.respond(body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, payload = self.server.answer(self.path, self.headers, body)
        is_stream = isinstance(payload, str)
        data = (payload if is_stream else json.dumps(payload)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status != 200:
            self.send_header("Retry-After-Ms", "1")  # Spares the tests the clients' back-off.
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass

"""The OpenAI and Gemini embedding APIs on 127.0.0.1, with the limits of the real ones.

with MockEmbeddings() as server:
    os.environ.update(server.environment)
"""

import base64
import json
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import numpy as np

KEY = "mock-key-0123456789"


def word_vector(text, width=256, salt=""):
    """Texts that share words get similar vectors."""
    vector = np.full(width, 0.01, dtype=np.float32)
    for word in re.findall(r"[^\W_]+", text.lower()):
        vector[zlib.crc32(f"{word}{salt}".encode()) % width] += 1
    return vector


class Call(NamedTuple):
    path: str
    key: str
    texts: list
    body: dict


class MockEmbeddings(ThreadingHTTPServer):
    """Records `calls`. Each item put in `faults` spoils one reply: an HTTP status, "hang" or "short"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.calls, self.faults, self.salt = [], [], ""
        self.closed = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
        }

    @property
    def texts(self):
        return [text for call in self.calls for text in call.texts]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        gemini = self.path.endswith(":batchEmbedContents")
        if gemini:
            key = self.headers["x-goog-api-key"]
            texts = [" ".join(part["text"] for part in item["content"]["parts"]) for item in body["requests"]]
            most, longest = 100, 2048 if "embedding-001" in self.path else 8192
        elif self.path.endswith("/embeddings"):
            key = self.headers["Authorization"].removeprefix("Bearer ")
            texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
            most, longest = 2048, 8192
        else:
            return self._refuse(404, "Unknown path")
        self.server.calls.append(Call(self.path, key, texts, body))

        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "hang":
            self.close_connection = True
            return self.server.closed.wait()
        if isinstance(fault, int):
            return self._refuse(fault, f"Refused for the key {key}")
        # The worst case: every byte is a token. A list is token ids, as LangChain sends by default.
        sizes = [len(text.encode() if isinstance(text, str) else text) for text in texts]
        if len(texts) > most or not all(0 < size <= longest for size in sizes) or sum(sizes) > 300_000:
            return self._refuse(400, "The input is empty or too large")

        vectors = [word_vector(str(text), salt=self.server.salt) for text in texts[fault == "short" :]]
        if gemini:
            return self._reply(200, {"embeddings": [{"values": vector.tolist()} for vector in vectors]})
        packed = body.get("encoding_format") == "base64"
        values = [base64.b64encode(v.tobytes()).decode() if packed else v.tolist() for v in vectors]
        data = [{"object": "embedding", "index": i, "embedding": value} for i, value in enumerate(values)]
        usage = {"prompt_tokens": sum(sizes), "total_tokens": sum(sizes)}
        return self._reply(200, {"object": "list", "model": body["model"], "data": data, "usage": usage})

    def _refuse(self, status, message):
        self._reply(status, {"error": {"code": status, "message": message}})

    def _reply(self, status, payload):
        data = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass

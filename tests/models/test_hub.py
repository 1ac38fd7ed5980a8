"""Downloads from a hub on 127.0.0.1, into a cache of the test's own."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from toolpickr_integrations.errors import ModelError
from toolpickr_integrations.models import hub
from toolpickr_integrations.models.minilm import FILES, REPOSITORY, REVISION, MiniLM, untuned_embedder
from toolpickr_integrations.models.transformer import load_model


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        data = server.files[self.path.split("/", 5)[-1]] if server.files else b""
        fault = server.faults.pop(0) if server.faults else None
        if not data:
            return server.closed.wait()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        step = len(data) // 10 + 1
        for start in range(0, step if fault in ("drop", "stall") else len(data), step):
            self.wfile.write(data[start : start + step])
            time.sleep(0.3 * (fault == "slow"))
        return fault == "stall" and server.closed.wait()

    def log_message(self, *_):
        pass


def snapshot():
    return hub.folder(REPOSITORY) / "snapshots" / REVISION


@pytest.fixture
def mock_hub(monkeypatch, tmp_path):
    untuned_embedder()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {name: (snapshot() / name).read_bytes() for name in FILES}
        server.faults, server.closed = [], threading.Event()
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(hub, "SILENT_SECONDS", 2)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closed.set()
        server.shutdown()


def assert_right(model):
    np.testing.assert_array_equal(
        model.embed_documents(["rain"]), untuned_embedder().embed_documents(["rain"])
    )


@pytest.mark.parametrize("fault", ["slow", "drop"])
def test_a_download_that_makes_progress_is_finished(mock_hub, fault):
    mock_hub.faults = [fault]
    assert_right(MiniLM())


@pytest.mark.parametrize("fault", ["silent", "stall"])
def test_a_hub_that_sends_nothing_is_given_up(mock_hub, tmp_path, fault):
    mock_hub.faults = [fault] * 3
    if fault == "silent":
        mock_hub.files = {}
    with pytest.raises(ModelError, match=r"sent nothing for 2 seconds.*embedder=None"):
        MiniLM()
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


@pytest.mark.torch
def test_another_model_does_not_wait_for_a_silent_hub_either(mock_hub):
    mock_hub.files = {}
    with pytest.raises(ModelError, match="could not be downloaded"):
        load_model("SentenceTransformer", "nobody/nothing")


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_never_used_and_is_fetched_again(mock_hub, monkeypatch, caplog, name):
    MiniLM()
    good = mock_hub.files[name]
    (snapshot() / name).write_bytes(bad := good[:500_000] + bytes(9) + good[500_009:])
    with monkeypatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        with pytest.raises(ModelError, match="HF_HUB_OFFLINE"):
            MiniLM()
    assert "is damaged" in caplog.text
    mock_hub.files[name] = bad
    with pytest.raises(ModelError, match="is damaged"):
        MiniLM()
    mock_hub.files[name] = good
    assert_right(MiniLM())


@pytest.mark.torch
def test_a_damaged_file_of_another_model_is_found_by_the_name_of_its_blob(mock_hub, monkeypatch):
    folder, mock_hub.files = hub.folder("some/model"), {"weights": b"good", "config.json": b"{}"}
    for part in ("refs", "blobs", "snapshots/abc"):
        (folder / part).mkdir(parents=True)
    (folder / "refs/main").write_text("abc")
    (blob := folder / "blobs" / hashlib.sha256(b"good").hexdigest()).write_bytes(b"evil")
    (folder / "snapshots/abc/weights").symlink_to(blob)
    monkeypatch.setattr("sentence_transformers.SentenceTransformer", lambda *_, **__: blob.read_bytes())
    assert load_model("SentenceTransformer", "some/model") == b"good"
    assert not hub.damaged_files("some/model", None)

import pytest

from .mock_server import MockEmbeddings


@pytest.fixture
def server(monkeypatch):
    with MockEmbeddings() as server:
        monkeypatch.delenv("OPENAI_API_BASE", raising=False)
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server

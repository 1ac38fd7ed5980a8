import functools

import pytest

from tests.postgres.replicas import embed
from toolpickr_integrations.postgres import replica


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(replica, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(replica, "RETRY_SECONDS", 0.05)


@pytest.fixture
def opened(open_replica):
    """`open_replica` with a tiny embedder, and no disk cache that could hide a call to it."""
    return functools.partial(open_replica, embedder=embed, cache_dir=None)

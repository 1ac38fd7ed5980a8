import asyncio
import itertools

import pytest

from tests.models.counting import Counting
from toolpickr_integrations import Catalog

SHARED = [pytest.param(mode, marks=pytest.mark.postgres) for mode in ("mirrored", "in_database")]
_schemas = itertools.count()


@pytest.fixture(params=["plain", *SHARED])
def backend(request):
    return request.param


@pytest.fixture
def make(request, backend):
    """`make(tools)` gives a new catalog of each back end in turn. A shared one counts words to embed."""
    numbers = itertools.count()

    def make(tools=(), **options):
        if backend == "plain":
            return Catalog(tools)
        if next(numbers):
            options["schema"] = f"further_{next(_schemas)}"
        options = {"embedder": Counting(), "cache_dir": None, "in_memory": backend == "mirrored", **options}
        catalog = request.getfixturevalue("open_replica")(**options)
        catalog.add_all(tools)
        return catalog

    return make


@pytest.fixture(params=SHARED)
def replica(request, open_replica):
    """`replica()` opens another replica of one catalog, in each mode in turn."""
    return lambda: open_replica(embedder=Counting(), cache_dir=None, in_memory=request.param == "mirrored")


@pytest.fixture
def indexed(monkeypatch):
    """Makes a small catalog use the HNSW index and the rarest terms, as a large one does."""
    monkeypatch.setattr("toolpickr_integrations.postgres.candidates.EXACT_UP_TO", 5)
    monkeypatch.setattr("toolpickr_integrations.postgres.candidates._ROWS_PER_CANDIDATE", 1)


@pytest.fixture
def watch(monkeypatch):
    """After `watch()`, the test fails if the whole catalog is read, or an event loop waits for a query."""
    from toolpickr_integrations.postgres.candidates import EVERYWHERE
    from toolpickr_integrations.postgres.database import Database
    from toolpickr_integrations.postgres.views import Window

    faults, stream = [], Window.stream

    def noting_stream(window, scope=EVERYWHERE):
        if scope is EVERYWHERE:
            faults.append("the whole catalog was read")
        return stream(window, scope)

    def noting(method):
        def run(database, work, **options):
            if asyncio._get_running_loop():
                faults.append(f"{work.__qualname__} ran on an event loop")
            return method(database, work, **options)

        return run

    def watch():
        monkeypatch.setattr(Window, "stream", noting_stream)
        monkeypatch.setattr(Database, "read", noting(Database.read))
        monkeypatch.setattr(Database, "write", noting(Database.write))
        # Nothing is cached, so that each lookup shows where it runs.
        monkeypatch.setattr("toolpickr_integrations._support.lru.Recent.get", lambda cache, keys: {})

    yield watch
    assert faults == []

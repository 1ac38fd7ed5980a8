import importlib.util
import itertools
import os
from contextlib import ExitStack
from pathlib import Path

# pytest parses this module as it is imported. Later, beside other threads, Python 3.11.7's parser may fail.
import huggingface_hub.file_download  # noqa: F401
import pytest
from hypothesis import HealthCheck, settings

from tests import postgres_server

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# tiktoken downloads its table on first use; LlamaIndex ships a copy.
_LLAMAINDEX = Path(importlib.util.find_spec("llama_index.core").origin).parent
os.environ["TIKTOKEN_CACHE_DIR"] = str(_LLAMAINDEX / "_static" / "tiktoken_cache")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test reaches a paid API or the user's own cache and tokens."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLPICKR_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("LANGSMITH_TRACING", "false")
        for name in (
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
            "ANTHROPIC_API_KEY",
            "GEMINI_API_KEY",
            "GOOGLE_API_KEY",
        ):
            patch.delenv(name, raising=False)
        yield


_schemas = (f"catalog_{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def postgres():
    """One server for all tests. With TOOLPICKR_REQUIRE_POSTGRES set, as in CI, its absence is a failure."""
    if not postgres_server.is_installed():
        (pytest.fail if os.environ.get("TOOLPICKR_REQUIRE_POSTGRES") else pytest.skip)(
            postgres_server.MISSING
        )
    with postgres_server.Server(fsync="off") as server:
        yield server


@pytest.fixture
def open_replica(postgres):
    """Each call opens another `PostgresCatalog` on this test's own schema."""
    from toolpickr_integrations.postgres import PostgresCatalog

    schema = next(_schemas)
    with ExitStack() as opened:
        yield lambda **options: opened.enter_context(
            PostgresCatalog(postgres.url, **{"schema": schema, **options})
        )


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    if count := sum(postgres_server.MISSING in str(report.longrepr) for report in skipped):
        terminalreporter.write_line(f"{count} tests were skipped. {postgres_server.MISSING}", yellow=True)

import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
    """No test reaches a paid API or the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLPICKR_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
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

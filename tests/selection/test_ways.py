import pytest
from langchain_anthropic.data._profiles import _PROFILES

from toolpickr_integrations import BindingPolicy
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.selection.delivery.ways import is_local, takes_additions


def test_claudes_names_agree_with_langchains_profiles():
    expected = {name: bool(profile.get("mid_conversation_tools")) for name, profile in _PROFILES.items()}
    assert {name: takes_additions("anthropic", name) for name in expected} == expected


@pytest.mark.parametrize(
    ("api_format", "name", "expected"),
    [
        ("anthropic", "us.anthropic.claude-opus-5-5-v1:0", False),
        ("anthropic", "claude-opus-4-20250514", False),
        ("openai-responses", "gpt-4.1-2025-04-14", True),
        ("openai-responses", "gpt-5-mini", False),
        ("openai-responses", "gpt-6-sol", True),
        ("openai-responses", "o3", False),
        ("openai-chat", "gpt-5.5", False),
    ],
)
def test_other_names(api_format, name, expected):
    assert takes_additions(api_format, name) == expected


@pytest.mark.parametrize(
    ("name", "url", "client", "expected"),
    [
        ("anything", None, "ChatOllama", True),
        ("gpt-oss:120b-cloud", None, "ChatOllama", False),
        ("mine", "http://localhost:11434/v1", "ChatOpenAI", True),
        ("Qwen3-8B", "http://127.0.0.1:8000/v1", "ChatOpenAI", True),
        ("claude-opus-5-5", "http://127.0.0.1:4000", "ChatOpenAI", False),
        ("llama-4", "https://api.example.com/v1", "ChatOpenAI", False),
    ],
)
def test_a_gateway_or_a_hosted_open_model_is_not_local(name, url, client, expected):
    assert is_local(name, url, client) == expected


@pytest.mark.parametrize("options", [{"delivery": "dispatch"}, {"delivery": "text", "sticky": False}])
def test_a_way_that_cannot_work_is_refused(options):
    with pytest.raises(ConfigurationError, match="delivery"):
        BindingPolicy(**options)

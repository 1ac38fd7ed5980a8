"""Choosing, from the model, the way in which later tools arrive."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...errors import ConfigurationError
from ..policy import BindingPolicy, Way

# The first versions with `tool_addition` or `additional_tools`, by the providers' docs of December 2026.
_CLAUDE_SINCE = {"opus": (4, 8), "fable": (5, 0), "mythos": (5, 0), "sonnet": (5, 5), "haiku": (5, 5)}
_CLAUDE = re.compile(r"claude-([a-z]+)-(\d+)(?:-(\d\d?))?(?:-\d{8})?")
_GPT_SINCE = (5, 1)
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?(?:-(?!chat)[\w-]+)?")
_GPT_4_1 = re.compile(r"gpt-4\.1(?:-mini)?(?:-[\d-]+)?")

_LOCAL_CLIENT = re.compile(
    r"ollama|llama_?cpp|llamafile|lmstudio|gpt4all|mlx|huggingface(?:pipeline|llm)", re.I
)
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "host.docker.internal")
_LOCAL_PORTS = (11434, 1234)  # Ollama's and LM Studio's.
_OPEN_WEIGHTS = re.compile(r"llama|qwen|mi[sx]tral|gemma|phi-?\d|deepseek|gpt-oss|granite|hermes|gguf", re.I)


@dataclass(frozen=True)
class Model:
    """What delivery needs to know about a model.

    Attributes:
        name: Its name at the provider, if known.
        api_format: The format whose rules for schemas hold, if known.
        takes_additions: It accepts its provider's own way to add a tool in mid-conversation.
        is_local: It runs on the user's hardware, so there is no bill, and it is likely to be small.
    """

    name: str = ""
    api_format: str | None = None
    takes_additions: bool = False
    is_local: bool = False


def choose_way(policy: BindingPolicy, model: Model) -> Way:
    if policy.rebinds:
        return "rebind"
    if policy.delivery == "native" and model.api_format not in ("anthropic", "openai-responses"):
        raise ConfigurationError(
            f"delivery='native' needs Anthropic's Messages API or OpenAI's Responses API, which the model "
            f"'{model.name}' is not known to use. Leave delivery out, or set it to 'text'."
        )
    return policy.delivery or ("rebind" if model.is_local else "native" if model.takes_additions else "text")


def takes_additions(api_format: str, name: str) -> bool:
    """By the model's name alone, for a caller whose client does not say."""
    if api_format == "anthropic" and (claude := _CLAUDE.fullmatch(name)) and claude[1] in _CLAUDE_SINCE:
        return (int(claude[2]), int(claude[3] or 0)) >= _CLAUDE_SINCE[claude[1]]
    if api_format == "openai-responses" and (gpt := _GPT.fullmatch(name)):
        return (int(gpt[1]), int(gpt[2] or 0)) >= _GPT_SINCE or bool(_GPT_4_1.fullmatch(name))
    return False


def is_local(name: str, url: object = None, client: str = "") -> bool:
    """Whether a model runs locally. An address on this machine is not enough: it may be a gateway's.

    Args:
        client: The name of the framework's class for the model.
    """
    if _LOCAL_CLIENT.search(client):
        return not name.endswith("cloud")  # Ollama's hosted models are named so.
    address = urlsplit(str(url or ""))
    return address.hostname in _LOCAL_HOSTS and (
        address.port in _LOCAL_PORTS or bool(_OPEN_WEIGHTS.search(name))
    )

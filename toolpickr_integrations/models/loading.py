"""From what a user passes as `embedder=` to an `Embedder`."""

from collections.abc import Callable, Collection
from typing import Any

from .._support.text import shorten
from ..errors import ConfigurationError
from .base import Embedder
from .foreign import ForeignEmbedder
from .hosted import GeminiEmbedder, OpenAIEmbedder
from .minilm import default_embedder, untuned_embedder
from .redaction import redact
from .transformer import TransformerEmbedder, load_transformer

DEFAULT_EMBEDDER = "toolpickr/minilm-tools"
UNTUNED_EMBEDDER = "sentence_transformers/all-MiniLM-L6-v2"


def load_embedder(spec: object, *, api_key: str | None = None) -> Embedder:
    """Load a model string, or wrap a user's object or function. Only hosted models use `api_key`."""
    if isinstance(spec, Embedder):
        return spec
    if isinstance(spec, str):
        provider, model = split_model_string(spec, _PROVIDERS, UNTUNED_EMBEDDER)
        return _PROVIDERS[provider](model, api_key)
    if isinstance(spec, type):
        raise ConfigurationError(f"The embedder is the class {spec.__name__}. Pass an instance of it.")
    source: Any = spec
    if _has(source, "embed_documents", "embed_query"):
        return ForeignEmbedder(source, source.embed_documents, source.embed_query)
    if _has(source, "get_text_embedding_batch", "get_query_embedding"):
        return ForeignEmbedder(source, source.get_text_embedding_batch, source.get_query_embedding)
    if _has(source, "encode_document", "encode_query") and hasattr(source, "model_card_data"):
        return TransformerEmbedder(source)
    if callable(source):  # Last, since LlamaIndex and sentence-transformers objects are callable too.
        return ForeignEmbedder(source, source)
    raise ConfigurationError(
        f'A {type(spec).__name__} is not an embedder. Pass "provider/model", a LangChain or LlamaIndex '
        "embedding object, a SentenceTransformer, or a function from a list of texts to their vectors."
    )


def model_or_none(option: str | None) -> str | None:
    """On the command line and in config files, the word "none" turns a model off."""
    return None if option is None or option.lower() == "none" else option


def split_model_string(spec: str, providers: Collection[str], example: str) -> tuple[str, str]:
    """The provider, as `providers` spells it, and the model."""
    provider, _, model = (part.strip() for part in spec.partition("/"))
    provider = provider.lower().replace("-", "_")
    shown = shorten(redact(spec), 100)
    if not model:
        raise ConfigurationError(f'Write the model {shown!r} as "provider/model", such as "{example}".')
    if provider not in providers:
        raise ConfigurationError(
            f"Unknown provider in {shown!r}. Use one of: {', '.join(providers)}. For a model on the "
            f'Hugging Face hub or in a folder, write "{example.partition("/")[0]}/{shown}".'
        )
    return provider, model


def _load_local(model: str, _api_key: str | None) -> Embedder:
    if model.lower().removeprefix("sentence-transformers/") == "all-minilm-l6-v2":
        return untuned_embedder()
    return load_transformer(model)


def _load_ours(model: str, _api_key: str | None) -> Embedder:
    if f"toolpickr/{model.lower()}" != DEFAULT_EMBEDDER:
        raise ConfigurationError(
            f'Unknown model {shorten(redact(model), 100)!r}. Ours is "{DEFAULT_EMBEDDER}".'
        )
    return default_embedder()


def _has(source: object, *methods: str) -> bool:
    return all(callable(getattr(source, method, None)) for method in methods)


_PROVIDERS: dict[str, Callable[[str, str | None], Embedder]] = {
    "toolpickr": _load_ours,
    "sentence_transformers": _load_local,
    "openai": OpenAIEmbedder,
    "google": GeminiEmbedder,
    "gemini": GeminiEmbedder,
}

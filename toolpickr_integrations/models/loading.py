"""From what a user passes as `embedder=` to an `Embedder`."""

from .base import Embedder
from .minilm import default_embedder

DEFAULT_EMBEDDER = "sentence_transformers/all-MiniLM-L6-v2"


def load_embedder(spec: object, *, api_key: str | None = None) -> Embedder:
    return spec if isinstance(spec, Embedder) else default_embedder()

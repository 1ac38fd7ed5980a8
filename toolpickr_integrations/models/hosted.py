"""Embedders behind an API: OpenAI, servers that speak its protocol, and Gemini."""

import hashlib
import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pydantic import SecretStr

from ..errors import ConfigurationError, ModelError, needs_extra
from .base import Embedder, Vectors
from .transformer import family_prefixes

OPENAI_URL = "https://api.openai.com/v1"
# An agent waits for a query, and lexical search can stand in, so a query is not retried.
QUERY_SECONDS = 10.0
DOCUMENT_SECONDS = 30.0
DOCUMENT_RETRIES = 1


class Limits(NamedTuple):
    """Sizes are in UTF-8 bytes. A token is at least a byte, so no tokenizer is needed to keep within them."""

    texts: int
    text_bytes: int
    request_bytes: int = 300_000


class HostedEmbedder(Embedder):
    """`_prefixes` go before a query and before a document."""

    limits: Limits
    _prefixes = ("", "")
    _key_variables: tuple[str, ...]
    _given_model: str

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds no client and no key. Whoever loads it takes the key from the environment."""
        if _first_key(None, self._key_variables) != self.secrets[0]:
            raise TypeError(
                f"The embedder {self.name} cannot be pickled, as that would write out its API key. "
                f"Set {self._key_variables[0]} to the key instead."
            )
        return type(self), (self._given_model, None)

    @abstractmethod
    def _request(self, texts: list[str], query: bool) -> list[list[float]]: ...

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        return self._embed(texts, query=False)

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return self._embed(texts, query=True)

    def _embed(self, texts: Sequence[str], query: bool) -> Vectors:
        rows = []
        for batch in batches(texts, self.limits):
            vectors = self._request([self._prefixes[not query] + text for text in batch], query)
            if len(vectors) != len(batch):
                raise ModelError(f"it gave {len(vectors)} vector(s) for {len(batch)} text(s)")
            rows += vectors
        return np.array(rows, dtype=np.float32)


class OpenAIEmbedder(HostedEmbedder):
    _key_variables = ("OPENAI_API_KEY",)

    def __init__(self, model: str, api_key: str | None) -> None:
        with needs_extra("openai"):
            from langchain_openai import OpenAIEmbeddings

        self._given_model = model
        key = _find_key(api_key, self._key_variables)
        # The order in which ChatOpenAI reads them, so that the key goes to one server only.
        url = (os.getenv("OPENAI_API_BASE") or os.getenv("OPENAI_BASE_URL") or OPENAI_URL).strip().rstrip("/")
        if not url.lower().startswith(("http://", "https://")):
            raise ConfigurationError(
                "OPENAI_BASE_URL (or OPENAI_API_BASE) must start with http:// or https://."
            )
        compatible = url != OPENAI_URL
        self.name = f"openai/{model}{_server_mark(url if compatible else None)}"
        # Some servers answer with whichever model they have loaded, whatever name is asked for.
        self.opaque = compatible and not model.startswith(("text-embedding-3-", "text-embedding-ada-"))
        self.secrets = (key,)
        # 32 is the default batch limit of Hugging Face's Text Embeddings Inference.
        self.limits = Limits(texts=32 if compatible else 2048, text_bytes=8000)
        self.batch = min(self.batch, self.limits.texts)

        def client(seconds: float, retries: int) -> OpenAIEmbeddings:
            return OpenAIEmbeddings(
                model=model,
                openai_api_key=SecretStr(key),
                openai_api_base=url,
                request_timeout=seconds,
                max_retries=retries,
                chunk_size=self.limits.texts,
                # Otherwise it downloads a tokenizer and sends token ids, which other models misread.
                check_embedding_ctx_length=False,
            )

        self._queries = client(QUERY_SECONDS, 0)
        self._documents = client(DOCUMENT_SECONDS, DOCUMENT_RETRIES)
        if any(prefixes := family_prefixes(model)):  # Servers leave them to the caller.
            self.earlier = object.__new__(type(self))
            vars(self.earlier).update(vars(self), earlier=None)
            self._prefixes = prefixes
            self.name += f" {prefixes}"

    def _request(self, texts: list[str], query: bool) -> list[list[float]]:
        return (self._queries if query else self._documents).embed_documents(texts)


class GeminiEmbedder(HostedEmbedder):
    _key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")

    def __init__(self, model: str, api_key: str | None) -> None:
        with needs_extra("google"):
            from google import genai

        self._given_model = model
        key = _find_key(api_key, self._key_variables)
        self._model = model.removeprefix("models/")
        self.name = f"google/{self._model}{_server_mark(os.getenv('GOOGLE_GEMINI_BASE_URL'))}"
        self.secrets = (key,)
        # From gemini-embedding-2 on, the task is a prefix of the text, and 8,192 tokens fit, not 2,048.
        self._prefixed = self._model.startswith("gemini-") and not self._model.startswith(
            ("gemini-embedding-001", "gemini-embedding-exp")
        )
        self.limits = Limits(texts=100, text_bytes=8000 if self._prefixed else 2000)
        self.batch = self.limits.texts
        if self._prefixed:
            self._prefixes = "task: search result | query: ", "title: none | text: "
        self._client = genai.Client(api_key=key, vertexai=False)

    def _request(self, texts: list[str], query: bool) -> list[list[float]]:
        from google.genai import types

        config = types.EmbedContentConfig(
            http_options=types.HttpOptions(
                timeout=round(1000 * (QUERY_SECONDS if query else DOCUMENT_SECONDS)),
                retry_options=types.HttpRetryOptions(attempts=1 if query else 1 + DOCUMENT_RETRIES),
            )
        )
        if not self._prefixed:
            config.task_type = "RETRIEVAL_QUERY" if query else "RETRIEVAL_DOCUMENT"
        reply = self._client.models.embed_content(
            model=self._model,
            # For the newer models, the SDK merges a list of plain strings into one input.
            contents=[types.Content(parts=[types.Part(text=text)]) for text in texts],
            config=config,
        )
        return [embedding.values or [] for embedding in reply.embeddings or ()]


def batches(texts: Sequence[str], limits: Limits) -> Iterator[list[str]]:
    """The texts in order, cut and grouped to fit. A long text keeps both ends."""
    batch: list[str] = []
    size = 0
    for text in texts:
        data = text.encode()
        if len(data) > limits.text_bytes:
            half = (limits.text_bytes - 1) // 2
            data = data[:half] + b" " + data[-half:]
        if batch and (len(batch) == limits.texts or size + len(data) > limits.request_bytes):
            yield batch
            batch, size = [], 0
        batch.append(data.decode(errors="ignore"))
        size += len(data)
    if batch:
        yield batch


def _first_key(given: str | None, variables: Sequence[str]) -> str:
    keys = ((candidate or "").strip() for candidate in (given, *map(os.getenv, variables)))
    return next(filter(None, keys), "")


def _find_key(given: str | None, variables: Sequence[str]) -> str:
    if not (key := _first_key(given, variables)):
        raise ConfigurationError(
            f"The embedder needs an API key. Set {' or '.join(variables)}; any value will do for a local "
            "server that needs none."
        )
    if not (key.isascii() and key.isprintable()):
        raise ConfigurationError("The API key holds a line break or a stray character. Copy it again.")
    return key


def _server_mark(url: str | None) -> str:
    """A suffix that tells servers apart in a model's name. It is a hash, as a URL may hold a password."""
    return f"@{hashlib.sha256(url.encode()).hexdigest()[:12]}" if url else ""

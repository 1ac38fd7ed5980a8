"""Any sentence-transformers model as an embedder."""

import functools
import importlib
import os
import re
from collections.abc import Sequence
from typing import Any

from .._support.exiting import native
from .._support.forking import Lock
from .._support.loop import in_thread
from ..errors import needs_extra
from . import hub
from .base import Embedder, Vectors
from .redaction import guarded

# Families that were trained with (query, document) prefixes, but whose repositories may not declare them.
_UNDECLARED_PREFIXES = {
    r"\be5\b.*\binstruct\b": ("Instruct: Given a request, retrieve the tools that fulfil it\nQuery: ", ""),
    r"\be5\b": ("query: ", "passage: "),
    r"\bbge-(small|base|large)-en\b": ("Represent this sentence for searching relevant passages: ", ""),
    r"\bnomic-embed-text\b": ("search_query: ", "search_document: "),
}
_loading = Lock()


class TransformerEmbedder(Embedder):
    """Wraps a `SentenceTransformer`. It is opaque unless a revision on the hub pins its weights."""

    def __init__(self, model: Any, source: str | None = None, revision: str | None = None) -> None:
        self._model = model
        source = source or model.model_card_data.base_model or _folder_of(model)
        self._query_prefix, self._document_prefix = prefixes(model.prompts, model.default_prompt_name, source)
        settings = (self._query_prefix, self._document_prefix, model.max_seq_length)
        self.name = f"sentence_transformers/{source}{f'@{revision}' if revision else ''} {settings}"
        self.opaque = not revision
        # A tokenizer sets itself up in its first call, which fails if another thread is using it.
        guarded(lambda: self.embed_queries(["ready"]), f"The model '{source}' cannot embed text")

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        return _encode(self._model.encode_document, texts, self._document_prefix)

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return _encode(self._model.encode_query, texts, self._query_prefix)


def prefixes(prompts: dict[str, str], default: str | None, source: str) -> tuple[str, str]:
    """The query and document prefixes: those that the model declares, else those of its family."""

    def declared(*names: str | None) -> str:
        return next((prompts[name] for name in names if name and prompts.get(name)), "")

    query = declared("query", "search_query", default)
    document = declared("document", "passage", "corpus", "search_document", default)
    return (query, document) if query or document else family_prefixes(source)


def family_prefixes(source: str) -> tuple[str, str]:
    """The query and document prefixes that a model's name calls for."""
    family = os.path.basename(os.path.normpath(source)).lower().replace("_", "-")
    return next(
        (pair for pattern, pair in _UNDECLARED_PREFIXES.items() if re.search(pattern, family)), ("", "")
    )


def load_transformer(source: str) -> TransformerEmbedder:
    """From a folder, or else from the hub."""
    if os.path.isdir(folder := os.path.expanduser(source)):
        return TransformerEmbedder(load_model("SentenceTransformer", folder), os.path.abspath(folder))
    return _from_hub(source)


def load_model(kind: str, source: str) -> Any:
    """Construct one of sentence-transformers' model classes, without progress bars.

    If the hub does not answer, only its local cache is read. Damaged files there are downloaded again.
    """
    remote, repository = not os.path.isdir(source), _repository(source)
    # Both are found out during the import, which takes seconds.
    online = in_thread(lambda: remote and hub.answers(repository))
    cache = os.getenv("SENTENCE_TRANSFORMERS_HOME")
    damaged = in_thread(lambda: hub.damaged_files(repository, cache) if remote else [])

    def load() -> Any:
        local = remote and not online.result()
        for file in damaged.result():
            if local:
                raise OSError(f"{file[1]} is damaged, and the hub cannot be reached")
            hub.fetch(repository, *file)
        with native:
            return getattr(sentence_transformers, kind)(source, local_files_only=local)

    with needs_extra("sentence-transformers"), native:
        import sentence_transformers

        output = importlib.import_module("transformers.utils.logging")

    with _loading:  # The switch for the bars belongs to the whole process.
        bars_were_on = output.is_progress_bar_enabled()
        output.disable_progress_bar()
        try:
            return guarded(
                load,
                f"The model '{source}' could not be downloaded or loaded",
                "Check its name and your access to huggingface.co, or name a folder that holds it.",
            )
        finally:
            if bars_were_on:
                output.enable_progress_bar()


@functools.lru_cache(maxsize=4)
def _from_hub(source: str) -> TransformerEmbedder:
    model = load_model("SentenceTransformer", source)
    return TransformerEmbedder(model, source, _revision(source))


def _revision(source: str) -> str | None:
    """The commit that was just loaded, which names its folder in the hub's local cache."""
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(_repository(source), "config.json", os.getenv("SENTENCE_TRANSFORMERS_HOME"))
    return os.path.basename(os.path.dirname(path)) if isinstance(path, str) else None


def _repository(source: str) -> str:
    return source if "/" in source else f"sentence-transformers/{source}"


def _folder_of(model: Any) -> str:
    return str(getattr(getattr(model, "tokenizer", None), "name_or_path", type(model).__name__))


def _encode(method: Any, texts: Sequence[str], prefix: str) -> Vectors:
    with native:
        vectors: Vectors = method(list(texts), prompt=prefix, show_progress_bar=False)
    return vectors

"""From what a user passes as `retrievers=` to labelled selectors."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from .._support.text import shorten
from ..errors import ConfigurationError
from ..ranking.protocols import Reranker
from ..selection.policy import BindingPolicy
from ..selection.selector import ToolSelector
from ..tools.access import Access
from ..tools.catalog import Catalog

ALL_TOOLS = "all-tools"
DEFAULT_RETRIEVERS = (ALL_TOOLS, "bm25", "embeddings", "hybrid")
_LEXICAL = ("bm25", "tfidf", "fuzzy")
NAMES = (ALL_TOOLS, *_LEXICAL, "embeddings", "hybrid", "hybrid+rerank")

Retriever = str | Catalog | ToolSelector
Retrievers = Retriever | Iterable[Retriever] | Mapping[str, Retriever]


def label_retrievers(retrievers: Retrievers, embedder: object) -> dict[str, Retriever]:
    """The retrievers by label, checked before any model loads. Objects get `selector`, `selector 2`..."""
    if isinstance(retrievers, Mapping):
        labelled = {str(label): _checked(given, embedder) for label, given in retrievers.items()}
    else:
        several = isinstance(retrievers, Iterable) and not isinstance(retrievers, (str, Catalog))
        given: Any = retrievers if several else [retrievers]
        labelled, selectors = {}, 0
        for retriever in (_checked(each, embedder) for each in given):
            if isinstance(retriever, str):
                labelled[retriever] = retriever
            else:
                selectors += 1
                labelled["selector" if selectors == 1 else f"selector {selectors}"] = retriever
    if not labelled:
        raise ConfigurationError(
            f"There are no retrievers. Pass a ToolSelector or any of: {', '.join(NAMES)}."
        )
    return labelled


def _checked(retriever: object, embedder: object) -> Retriever:
    if isinstance(retriever, (Catalog, ToolSelector)):
        return retriever
    name = retriever.strip().lower().replace("_", "-") if isinstance(retriever, str) else None
    if name is None or name not in NAMES:
        raise ConfigurationError(
            f"{shorten(repr(retriever), 60)} is not a retriever. "
            f"Use a Catalog, a ToolSelector or: {', '.join(NAMES)}."
        )
    if embedder is None and name not in (ALL_TOOLS, *_LEXICAL):
        raise ConfigurationError(f"'{name}' needs an embedder. Give one, or use {', '.join(_LEXICAL)}.")
    return name


def build_selector(
    retriever: Retriever,
    access: Access,
    embedder: object,
    reranker: str | Reranker,
) -> ToolSelector:
    """The selector that a retriever stands for. A catalog gets that of `hybrid`."""
    if isinstance(retriever, ToolSelector):
        return retriever
    name, access = (
        ("hybrid", replace(access, catalog=retriever))
        if isinstance(retriever, Catalog)
        else (retriever, access)
    )
    policy = BindingPolicy(strict=True)  # A failing model must not be measured as lexical search.
    build = partial(ToolSelector, access, policy=policy)
    if name in _LEXICAL:
        return build(embedder=None, scorers=[name])
    if name == "embeddings":
        return build(embedder=embedder, scorers=["dense"])
    second_stage = reranker if name == "hybrid+rerank" else None
    return build(embedder=embedder, reranker=second_stage)


def forget_requests(selector: ToolSelector) -> None:
    """Empty the cache of request vectors, which would flatter a selector that has seen the cases."""
    if encoder := selector._scoring.encoder:
        encoder.forget_requests()

"""From what a user passes as `retrievers=` to labelled selectors."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from .._support.checks import check_count
from .._support.text import shorten
from ..errors import ConfigurationError
from ..ranking.protocols import Reranker
from ..selection.policy import BindingPolicy
from ..selection.selector import DEFAULT_K, ToolSelector
from ..tools.access import Access
from ..tools.catalog import Catalog

ALL_TOOLS = "all-tools"
DEFAULT_RETRIEVERS = (ALL_TOOLS, "bm25", "embeddings", "hybrid")
WORDS_ALONE = (ALL_TOOLS, "bm25")  # The default where there is no embedder.
_LEXICAL = ("bm25", "tfidf", "fuzzy")
NAMES = (ALL_TOOLS, *_LEXICAL, "embeddings", "hybrid", "hybrid+rerank")

Retriever = str | Catalog | ToolSelector
Retrievers = Retriever | Iterable[Retriever] | Mapping[str, Retriever]


class Variant(NamedTuple):
    """A retriever with one embedder, and each k to run it at by label. A k of None is a selector's own."""

    name: str
    retriever: Retriever
    embedder: object
    counts: dict[str, int | None]


def variants(labelled: Mapping[str, Retriever], k: object, embedder: object) -> list[Variant]:
    """Each retriever at each k and with each embedder. A label says which, where there are several."""
    several = isinstance(k, Iterable) and not isinstance(k, (str, bytes))
    given: Any = k if several else [k]
    counts = [None] if k is None else list(dict.fromkeys(check_count("k", each) for each in given))
    embedders = _label_embedders(embedder)
    if not counts or not embedders:
        raise ConfigurationError(f"The list for {'embedder' if counts else 'k'} is empty. Give one or more.")
    found = []
    for name, retriever in labelled.items():
        if retriever == ALL_TOOLS:
            found.append(Variant(name, retriever, None, {name: None}))
            continue
        embeds = not isinstance(retriever, ToolSelector) and retriever not in _LEXICAL
        for model_name, model in embedders.items() if embeds else [("", None)]:
            if embeds and model is None and isinstance(retriever, str) and len(embedders) == 1:
                raise ConfigurationError(
                    f"'{retriever}' needs an embedder. Give one, or use {', '.join(_LEXICAL)}."
                )
            if model is None and retriever == "embeddings":
                continue
            label = f"{name} ({model_name})" if embeds and len(embedders) > 1 else name
            labels = {f"{label}@{count}" if len(counts) > 1 else label: count for count in counts}
            found.append(Variant(name, retriever, model, labels))
    every = [label for variant in found for label in variant.counts]
    if len(set(every)) < len(every):
        raise ConfigurationError(
            f"Two retrievers would have one label: {shorten(', '.join(every))}. Rename one."
        )
    return found


def _label_embedders(embedder: object) -> dict[str, object]:
    if isinstance(embedder, Mapping):
        return {str(label): model for label, model in embedder.items()}
    labelled: dict[str, object] = {}
    for number, model in enumerate(embedder if isinstance(embedder, (list, tuple)) else [embedder], 1):
        own = model if isinstance(model, str) else getattr(model, "__name__", type(model).__name__)
        label = "default" if model is ... else "none" if model is None else own
        labelled[f"{label} {number}" if label in labelled else label] = model
    return labelled


def label_retrievers(retrievers: Retrievers) -> dict[str, Retriever]:
    """The retrievers by label, checked before any model loads. Objects get `selector`, `selector 2`..."""
    if isinstance(retrievers, Mapping):
        labelled = {str(label): _checked(given) for label, given in retrievers.items()}
    else:
        several = isinstance(retrievers, Iterable) and not isinstance(retrievers, (str, Catalog))
        given: Any = retrievers if several else [retrievers]
        labelled, selectors = {}, 0
        for retriever in (_checked(each) for each in given):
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


def _checked(retriever: object) -> Retriever:
    if isinstance(retriever, (Catalog, ToolSelector)):
        return retriever
    name = retriever.strip().lower().replace("_", "-") if isinstance(retriever, str) else None
    if name is None or name not in NAMES:
        raise ConfigurationError(
            f"{shorten(repr(retriever), 60)} is not a retriever. "
            f"Use a Catalog, a ToolSelector or: {', '.join(NAMES)}."
        )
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
    build = partial(ToolSelector, access, DEFAULT_K, policy=policy)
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

"""Our side, with the same methods as the peers in `benchmarks.peers.timed`."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolSelector
from toolpickr_integrations.models.base import Vectors
from toolpickr_integrations.models.minilm import TunedMiniLM, default_embedder

from .samples import K
from .worker import timed

# A selector that fell back on lexical search would look quick.
STRICT = BindingPolicy(strict=True)


def read_catalog(folder: str | Path) -> Catalog:
    return Catalog.from_file(next(Path(folder).glob("tools.jsonl*")))


def usual_cache() -> Path:
    return Path(
        os.environ.get("TOOLPICKR_CACHE_DIR") or platformdirs.user_cache_dir("toolpickr")
    ).expanduser()


def prepared(catalog: Catalog, **options: Any) -> ToolSelector:
    selector = ToolSelector(catalog, K, **{"policy": STRICT, **options})
    selector.prepare(progress=False)
    return selector


def copy_cache(folder: str | Path, scratch: str | Path) -> None:
    """A warm cache in `scratch`, so that made-up tools neither stay in the usual one nor come from it."""
    prepared(read_catalog(folder))
    shutil.copytree(usual_cache(), scratch, dirs_exist_ok=True)


class Counting(TunedMiniLM):
    """The default embedder, which notes the tool texts that it embeds."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        self.texts += texts
        return super().embed_documents(texts)


def add_and_select(
    selector: ToolSelector, embedder: Counting, row: dict[str, Any], request: str
) -> dict[str, Any]:
    def change() -> list[str]:
        selector.catalog.add(
            Tool(name=row["name"], description=row["description"], parameters=row["parameters"])
        )
        return selector.select(request).ids

    embedder.texts.clear()
    seconds, ids = timed(change)
    word = row["name"].rpartition("_")[2]
    return {
        "seconds": seconds,
        "found": row["id"] in ids,
        "texts": len(embedder.texts),
        "texts_of_other_tools": sum(word not in text for text in embedder.texts),
    }


class Ours:
    def __init__(self) -> None:
        default_embedder()

    def index_for_timing(self, folder: str) -> None:
        self._selector = prepared(read_catalog(folder))

    def index(self, folder: str, store: str) -> None:
        self._selector = ToolSelector(read_catalog(folder), K, policy=STRICT, cache_dir=store)

    restore = index

    def persist(self, store: str) -> None:
        """Indexing has written the cache already."""

    def index_for_adding(self, folder: str, store: str) -> None:
        copy_cache(folder, store)
        self._embedder = Counting()
        self._selector = prepared(read_catalog(folder), embedder=self._embedder, cache_dir=store)

    def add_and_search(self, row: dict[str, Any], request: str) -> dict[str, Any]:
        return add_and_select(self._selector, self._embedder, row, request)

    def search(self, request: str) -> list[str]:
        return self._selector.select(request).ids


class Lexical:
    def index_for_timing(self, folder: str) -> None:
        self._selector = prepared(read_catalog(folder), embedder=None)

    def search(self, request: str) -> list[str]:
        return self._selector.select(request).ids


class OnePass:
    """The limit: one pass of our encoder over the whole request, and no search."""

    def __init__(self) -> None:
        self._embedder = default_embedder()

    def index_for_timing(self, folder: str) -> None:
        pass

    def search(self, request: str) -> None:
        self._embedder.embed_documents([request])

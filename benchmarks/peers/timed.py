"""What the speed benchmark adds to `retrievers`: warm starts, additions and stand-in vectors."""

import contextlib
import sys
import types
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

from benchmarks.speed.samples import K
from benchmarks.speed.worker import timed

from . import retrievers
from .retrievers import Embed, Row
from .sets import read_rows

_DIMENSIONS = 384


class _Timed:
    """Mixed into a class of `retrievers`.

    Attributes:
        documents: The method of the peer's embedding object that tool texts go through.
    """

    documents: ClassVar[str]

    def search(self, query: str, k: int = K) -> list[str]:
        return super().search(query, k)

    def index(self, folder: str, store: str) -> None:
        self.build(read_rows(Path(folder), "tools"))

    def index_for_timing(self, folder: str) -> None:
        """With random unit vectors for the tools, since exact search takes as long whatever their values."""
        import numpy as np

        random = np.random.default_rng(0)

        def stand_ins(_embeddings: object, texts: list[str]) -> list[list[float]]:
            vectors = random.standard_normal((len(texts), _DIMENSIONS), dtype=np.float32)
            return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).tolist()

        with mock.patch.object(type(self._embeddings), self.documents, stand_ins):
            self.build(read_rows(Path(folder), "tools"))

    def index_for_adding(self, folder: str, store: str) -> None:
        self.index_for_timing(folder)
        self._store = store

    def add_and_search(self, row: Row, request: str) -> dict[str, Any]:
        def change() -> list[str]:
            self.add(row)
            return self.search(request)

        owner = type(self._embeddings)
        real = getattr(owner, self.documents)
        with mock.patch.object(owner, self.documents, autospec=True, side_effect=real) as spy:
            seconds, ids = timed(change)
        texts = sum(text != request for call in spy.call_args_list for text in call.args[1])
        return {"seconds": seconds, "found": row["id"] in ids, "texts": texts}


class Toolpickr(_Timed, retrievers.Toolpickr):
    documents = "embed_batch"

    def index(self, folder: str, store: str) -> None:
        self._folder = Path(store)
        super().index(folder, store)

    restore = index

    def persist(self, store: str) -> None:
        """Indexing has written its cache already."""

    def add(self, row: Row) -> None:
        from toolpickr import ToolDefinition

        self._picker.register_tool(ToolDefinition(name=row["id"], description=row["description"]))
        with contextlib.chdir(self._store):
            self._picker.build()


class LangChainEmbedding(_Timed, retrievers.LangChainEmbedding):
    documents = "embed_documents"

    def persist(self, store: str) -> None:
        self._retriever._store.dump(str(Path(store, "store.json")))

    def restore(self, folder: str, store: str) -> None:
        from langchain.agents.middleware.tool_search import EmbeddingToolRetriever
        from langchain_core.vectorstores import InMemoryVectorStore

        self._tools = list(map(_structured_tool, read_rows(Path(folder), "tools")))
        vectors = InMemoryVectorStore.load(str(Path(store, "store.json")), self._embeddings)
        self._retriever = EmbeddingToolRetriever(vectorstore=vectors)

    def add(self, row: Row) -> None:
        self._tools.append(_structured_tool(row))


class LangChainBM25(_Timed, retrievers.LangChainBM25):
    def index_for_timing(self, folder: str) -> None:
        self.build(read_rows(Path(folder), "tools"))


class LlamaIndex(_Timed, retrievers.LlamaIndex):
    documents = "_get_text_embeddings"

    def persist(self, store: str) -> None:
        self._index.index.storage_context.persist(store)

    def restore(self, folder: str, store: str) -> None:
        from llama_index.core import StorageContext, load_index_from_storage
        from llama_index.core.objects import ObjectIndex

        tools = list(map(retrievers._function_tool, read_rows(Path(folder), "tools")))
        storage = StorageContext.from_defaults(persist_dir=store)
        index = load_index_from_storage(storage, embed_model=self._embeddings)
        self._index, self._retrievers = ObjectIndex.from_objects_and_index(tools, index), {}

    def add(self, row: Row) -> None:
        self._index.insert_object(retrievers._function_tool(row))
        self._retrievers.clear()  # A retriever searches only the nodes that there were when it was made.


_PEERS = {
    "toolpickr": Toolpickr,
    "LangChain BM25": LangChainBM25,
    "LangChain embedding": LangChainEmbedding,
    "LlamaIndex": LlamaIndex,
}


def load(name: str, with_our_embedder: bool) -> _Timed:
    return _PEERS[name](_our_embedder() if with_our_embedder else None)


def _structured_tool(row: Row) -> Any:
    from langchain_core.tools import StructuredTool

    return StructuredTool(name=row["id"], description=row["description"], args_schema=row["parameters"])


def _our_embedder() -> Embed:
    # An empty package stands in for ours, whose __init__ needs libraries that the peers' environment lacks.
    package = types.ModuleType("toolpickr_integrations")
    package.__path__ = [str(Path(__file__).parents[2] / package.__name__)]
    sys.modules.setdefault(package.__name__, package)
    from toolpickr_integrations.models.base import normalise
    from toolpickr_integrations.models.minilm import MiniLM

    model = MiniLM()
    return lambda texts: normalise(model.embed_documents(texts))

"""Each peer behind `build(tools)` and `search(query, k)`, with its default settings.

Tools are rows of a set's tools.jsonl, and `search` returns their ids, best first. The peers need unique
names, so a tool goes by its id, which holds its namespace.

Without an argument, a peer loads all-MiniLM-L6-v2 the way its documentation shows. Given `embed`, a function
from texts to an array of unit vectors, it uses that instead. Each peer imports only its own framework, so
that its start-up time and memory can be measured.
"""

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol
from unittest import mock

MODEL = "sentence-transformers/all-MiniLM-L6-v2"

Row = dict[str, Any]
Embed = Callable[[list[str]], Any]


class Peer(Protocol):
    def build(self, tools: Sequence[Row]) -> None:
        """Index these tools in place of any earlier ones."""

    def search(self, query: str, k: int) -> list[str]: ...


class Toolpickr:
    """toolpickr's hybrid search. Its index is cached under `folder`, or else thrown away."""

    def __init__(self, embed: Embed | None = None, *, folder: Path | None = None) -> None:
        from toolpickr.embeddings.base import EmbeddingProvider
        from toolpickr.embeddings.factory import DEFAULT_EMBEDDING_MODEL, create_embedding_provider

        class Given(EmbeddingProvider):
            dimension = 1  # An empty store takes its size from the first vectors.

            def embed_text(self, text: str) -> list[float]:
                return self.embed_batch([text])[0]

            def embed_batch(self, texts: list[str]) -> list[list[float]]:
                return embed(texts).tolist()

        self._embeddings = Given() if embed else create_embedding_provider(DEFAULT_EMBEDDING_MODEL)
        self._folder = folder

    def build(self, tools: Sequence[Row]) -> None:
        from toolpickr import ToolDefinition, ToolPickr

        # The constructor takes only the name of a model.
        with mock.patch("toolpickr.pickr.create_embedding_provider", return_value=self._embeddings):
            self._picker = ToolPickr()
        self._picker.register_tools(
            [
                ToolDefinition(
                    name=tool["id"],
                    description=tool["description"],
                    category=tool["namespace"],
                    parameters=self._parameters(tool),
                )
                for tool in tools
            ]
        )
        # It always writes its cache under the working directory.
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(self._folder or scratch):
            self._picker.build()

    def _parameters(self, tool: Row) -> Row | None:
        """None, as toolpickr does not rank by them, and rejects some valid schemas."""
        return None

    def search(self, query: str, k: int) -> list[str]:
        return [result.tool_name for result in self._picker.retrieve(query, top_k=k)]


class _LangChain:
    def _new_retriever(self) -> Any:
        raise NotImplementedError

    def build(self, tools: Sequence[Row]) -> None:
        from langchain_core.tools import StructuredTool

        self._tools = [
            StructuredTool(name=tool["id"], description=tool["description"], args_schema=tool["parameters"])
            for tool in tools
        ]
        self._retriever = self._new_retriever()
        self.search("index", 1)  # These retrievers index during their first search.

    def search(self, query: str, k: int) -> list[str]:
        self._retriever.k = k
        return [hit.tool.name for hit in self._retriever.retrieve(query, self._tools, None)]


class LangChainBM25(_LangChain):
    """LangChain's `BM25ToolRetriever`, which has no use for an embedder."""

    def __init__(self, embed: Embed | None = None) -> None:
        pass

    def _new_retriever(self) -> Any:
        from langchain.agents.middleware.tool_search import BM25ToolRetriever

        return BM25ToolRetriever()


class LangChainEmbedding(_LangChain):
    """LangChain's `EmbeddingToolRetriever`, on its default in-memory store."""

    def __init__(self, embed: Embed | None = None) -> None:
        from langchain_core.embeddings import Embeddings

        class Given(Embeddings):
            def embed_query(self, text: str) -> list[float]:
                return self.embed_documents([text])[0]

            def embed_documents(self, texts: list[str]) -> list[list[float]]:
                return embed(texts).tolist()

        if embed:
            self._embeddings = Given()
        else:
            from langchain_huggingface import HuggingFaceEmbeddings

            self._embeddings = HuggingFaceEmbeddings(model_name=MODEL)

    def _new_retriever(self) -> Any:
        from langchain.agents.middleware.tool_search import EmbeddingToolRetriever

        return EmbeddingToolRetriever(self._embeddings)


class LlamaIndex:
    """LlamaIndex's `ObjectIndex` over a `VectorStoreIndex`. It embeds each tool's schema too."""

    def __init__(self, embed: Embed | None = None) -> None:
        from llama_index.core.embeddings import BaseEmbedding

        class Given(BaseEmbedding):
            def _get_text_embeddings(self, texts: list[str]) -> list[list[float]]:
                return embed(texts).tolist()

            def _get_text_embedding(self, text: str) -> list[float]:
                return self._get_text_embeddings([text])[0]

            def _get_query_embedding(self, query: str) -> list[float]:
                return self._get_text_embedding(query)

            async def _aget_query_embedding(self, query: str) -> list[float]:
                return self._get_text_embedding(query)

        if embed:
            self._embeddings = Given(embed_batch_size=2048)  # The most allowed: `embed` forms the batches.
        else:
            from llama_index.embeddings.huggingface import HuggingFaceEmbedding

            self._embeddings = HuggingFaceEmbedding(model_name=MODEL)

    def build(self, tools: Sequence[Row]) -> None:
        from llama_index.core import VectorStoreIndex
        from llama_index.core.objects import ObjectIndex

        self._index = ObjectIndex.from_objects(
            [_function_tool(tool) for tool in tools], index_cls=VectorStoreIndex, embed_model=self._embeddings
        )
        self._retrievers: dict[int, Any] = {}

    def search(self, query: str, k: int) -> list[str]:
        if k not in self._retrievers:  # An agent makes its retriever once, so a search does not pay for it.
            self._retrievers[k] = self._index.as_retriever(similarity_top_k=k)
        return [tool.metadata.name for tool in self._retrievers[k].retrieve(query)]


def _function_tool(tool: Row) -> Any:
    from llama_index.core.tools import FunctionTool, ToolMetadata
    from pydantic import BaseModel

    class Arguments(BaseModel):
        @classmethod
        def model_json_schema(cls, *args: Any, **kwargs: Any) -> Row:
            return tool["parameters"]

    metadata = ToolMetadata(name=tool["id"], description=tool["description"], fn_schema=Arguments)
    return FunctionTool(lambda **arguments: None, metadata)


PEERS: dict[str, Callable[..., Peer]] = {
    "toolpickr": Toolpickr,
    "LangChain BM25": LangChainBM25,
    "LangChain embedding": LangChainEmbedding,
    "LlamaIndex": LlamaIndex,
}

"""Tools as LangChain documents."""

from collections.abc import Iterable
from typing import Any, Self

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool

from .._support.checks import check_count
from ..errors import ConfigurationError
from ..selection.result import Selection
from ..selection.selector import ToolSelector, as_selector
from ..tools.tool import Tool
from .context import configured_context
from .tools import to_langchain


def to_document(tool: Tool, **metadata: Any) -> Document:
    """Holds only plain data, so that a checkpoint can store it."""
    about = {"id": tool.id, "name": tool.name, "namespace": tool.namespace, "tags": list(tool.tags)}
    return Document(tool.description or tool.name, id=tool.id, metadata=about | metadata)


class ToolPickrRetriever(BaseRetriever):
    """Retrieves the best tools for a query, as documents whose `id` is the tool's id.

    Attributes:
        selector: A `ToolSelector`, or a list of tools to make one from.
        k: How many tools to return. The default is the selector's, and `invoke(query, k=...)` overrides it.
    """

    selector: ToolSelector
    k: int | None = None

    def __init__(
        self, selector: ToolSelector | Iterable[object], k: int | None = None, **options: Any
    ) -> None:
        if unknown := sorted(options.keys() - type(self).model_fields.keys()):
            raise ConfigurationError(
                f"ToolPickrRetriever has no option {', '.join(unknown)}. It takes "
                f"{', '.join(type(self).model_fields)}; give ranking options to ToolSelector or from_tools."
            )
        options["k"] = None if k is None else check_count("k", k)
        options["selector"] = as_selector(selector)
        super().__init__(**options)

    @classmethod
    def from_tools(cls, tools: Iterable[object], k: int | None = None, **options: Any) -> Self:
        """Make the selector too. `options` are those of `ToolSelector`, and `name`, `tags` and `metadata`."""
        own = {name: options.pop(name) for name in BaseRetriever.model_fields if name in options}
        return cls(selector=ToolSelector(tools, **options), k=k, **own)

    def to_tools(self, documents: Iterable[Document]) -> list[BaseTool]:
        """The tools that `documents` stand for, without any that have left the catalog since."""
        tools = self.selector.catalog.snapshot().tools
        return [to_langchain(tool) for document in documents if (tool := tools.get(document.id or ""))]

    # BaseRetriever does not hand the config on, so the context travels as an argument.
    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return super().invoke(input, config, **{"context": configured_context(config), **kwargs})

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        return await super().ainvoke(input, config, **{"context": configured_context(config), **kwargs})

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: CallbackManagerForRetrieverRun,
        k: int | None = None,
        context: Any = None,
        verbose: bool = False,
    ) -> list[Document]:
        return _documents(self.selector.select(query, self.k if k is None else k, context))

    async def _aget_relevant_documents(
        self,
        query: str,
        *,
        run_manager: AsyncCallbackManagerForRetrieverRun,
        k: int | None = None,
        context: Any = None,
        verbose: bool = False,
    ) -> list[Document]:
        return _documents(await self.selector.aselect(query, self.k if k is None else k, context))


def _documents(selection: Selection) -> list[Document]:
    return [
        to_document(
            match.tool,
            score=float(match.score),
            signals={name: float(value) for name, value in match.signals.items()},
        )
        for match in selection
    ]

"""`ToolSelector.bind` as a step in a LangChain trace."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import patch_config, set_config_context
from langgraph.constants import TAG_NOSTREAM

from ..errors import shorten
from ..messages.conversation import Request, read_conversation
from ..selection.selector import Filter, ToolSelector
from ..tool import Tool
from .retriever import to_document


class _Step(BaseRetriever):
    name: str | None = "ToolPickr"
    step: Callable[[], list[Document]]

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        # A reranker may call a chat model. That call is traced, but its tokens are not for the user.
        callbacks = run_manager.get_child()
        callbacks.add_tags([TAG_NOSTREAM])
        with set_config_context(patch_config(None, callbacks=callbacks)) as context:
            return context.run(self.step)


class TracedBinding:
    """The tools for one model call. A trace shows them as a retriever run named ToolPickr."""

    def __init__(
        self,
        selector: ToolSelector,
        messages: Request,
        context: Any,
        tool_choice: object = None,
        where: Filter | None = None,
    ) -> None:
        self._tools: list[Tool] = []

        def step() -> list[Document]:
            self._tools = selector.bind(messages, context, tool_choice=tool_choice, where=where)
            return [to_document(tool) for tool in self._tools]

        requests = (event.text for event in reversed(read_conversation(messages)) if event.kind == "user")
        self._query = shorten(next(requests, ""), 2_000)
        self._step = _Step(step=step)

    def run(self, config: RunnableConfig | None = None) -> list[Tool]:
        self._step.invoke(self._query, config)
        return self._tools

    async def arun(self, config: RunnableConfig | None = None) -> list[Tool]:
        await self._step.ainvoke(self._query, config)
        return self._tools

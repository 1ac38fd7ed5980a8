"""Selection as a step in a LangChain trace."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from langchain_core.callbacks import CallbackManagerForRetrieverRun, dispatch_custom_event
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, patch_config, set_config_context
from langgraph.constants import TAG_NOSTREAM

from .._support.text import shorten
from ..messages.conversation import Request, latest_request
from ..selection.observing.events import CallEvent, OfferedTool
from ..selection.observing.reporting import MAX_TEXT
from ..selection.selector import ToolSelector
from ..tools.tool import Tool
from .retriever import to_document

T = TypeVar("T")
Offered = tuple[Iterable[Tool], Iterable[OfferedTool]]
"""The tools in play, and all that the model can see."""

EVENT_NAME = "toolpickr"


def announce(selector: ToolSelector, event: CallEvent) -> None:
    """Give a model call's event to the callbacks of the current run, if it has any."""
    callbacks = ensure_config().get("callbacks")
    if getattr(callbacks, "parent_run_id", None) and getattr(callbacks, "handlers", None):
        selector._observer.tell("A LangChain callback", _dispatch, event)


def _dispatch(event: CallEvent) -> None:
    dispatch_custom_event(EVENT_NAME, event.to_dict())


def _documents(tools: Iterable[Tool], visible: Iterable[OfferedTool]) -> list[Document]:
    """A tool of an earlier turn is shown by its id alone, as it may be denied or gone by now."""
    in_play, documents = {tool.id: tool for tool in tools}, []
    for each in visible:
        facts = each._asdict()
        tool = in_play.get(facts.pop("id"))
        documents.append(
            to_document(tool, **facts) if tool else Document(each.id, id=each.id, metadata=facts)
        )
    return documents


class _Step(BaseRetriever):
    name: str | None = "ToolPickr"
    step: Callable[[], Offered]

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        # A reranker may call a chat model. That call is traced, but its tokens are not for the user.
        callbacks = run_manager.get_child()
        callbacks.add_tags([TAG_NOSTREAM])
        with set_config_context(patch_config(None, callbacks=callbacks)) as context:
            offered = context.run(self.step)
        return _documents(*offered) if run_manager.handlers else []


class Traced(Generic[T]):
    """Work that a trace shows as a retriever run named ToolPickr.

    Args:
        messages: The latest user message among them is shown as the query.
        offered: From the work's result, the tools to show as its documents.
    """

    def __init__(self, messages: Request, work: Callable[[], T], offered: Callable[[T], Offered]) -> None:
        self._results: list[T] = []

        def step() -> Offered:
            self._results.append(result := work())
            return offered(result)

        self._query = shorten(latest_request(messages), MAX_TEXT)
        self._step = _Step(step=step)

    def run(self, config: RunnableConfig | None = None) -> T:
        self._step.invoke(self._query, config)
        return self._results.pop()

    async def arun(self, config: RunnableConfig | None = None) -> T:
        """The work gets a thread, so it may block."""
        await self._step.ainvoke(self._query, config)
        return self._results.pop()

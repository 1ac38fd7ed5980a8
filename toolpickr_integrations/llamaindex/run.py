"""What can be learnt about the agent run that calls a retriever.

An agent passes its retriever one string: the user's message before a model call, and a tool's name before
a tool call. The rest comes from the running step. Part of that is internal to LlamaIndex, so each piece
has a fallback under which the agent still works.
"""

import logging
from dataclasses import dataclass

from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent, FunctionAgent, ToolCall
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.tools import BaseTool
from llama_index.core.workflow import Context
from workflows.errors import WorkflowRuntimeError

from ..messages.dispatch import as_object
from ..messages.fields import read_field
from ..messages.llamaindex import Message
from ..messages.stops import unfinished
from ..selection.delivery.ways import is_local
from ..tools.adapters._llamaindex_compat import AGENT_NAME, CALLS, MEMORY, REQUEST, step_event, workflow_of
from ..tools.media import Takes, everything, nothing, portable_images, taken_by
from .messages import chat_messages

logger = logging.getLogger(__name__)

# The LLM classes that are known to send more of a tool's result than its text.
_MEDIA_FORMATS = {"Anthropic": "anthropic", "OpenAIResponses": "openai-responses"}


@dataclass(frozen=True)
class Run:
    """The running step of an agent.

    Attributes:
        request: The text of the latest user message.
        event: What the step is handling, if known.
        agent: The agent, if it is known and all of its other tools are in `agent.tools`.
    """

    context: Context
    request: str
    event: object | None
    agent: BaseWorkflowAgent | None

    def looks_up(self, query: str) -> bool:
        """Whether the agent wants the tool named `query`, to run it."""
        if self.event is None:
            return query != self.request
        return isinstance(self.event, ToolCall) and self.event.tool_name == query

    @property
    def own_tools(self) -> dict[str, object]:
        """The tools that the agent has without its retriever, by name."""
        tools = (self.agent.tools or ()) if self.agent else ()
        return {
            (t.metadata.name if isinstance(t, BaseTool) else getattr(t, "__name__", "")) or "": t
            for t in tools
        }

    @property
    def tool_choice(self) -> object:
        return getattr(self.agent, "initial_tool_choice", None)

    @property
    def may_freeze(self) -> bool:
        """Whether the model may be sent signed thinking. ReAct and CodeAct agents send back only text."""
        if self.agent is None:
            return True
        llm = self.agent.llm
        url = read_field(llm, "api_base", "base_url")
        return isinstance(self.agent, FunctionAgent) and not is_local(
            llm.metadata.model_name, url, type(llm).__name__
        )

    @property
    def takes(self) -> Takes:
        """Which media the model takes in a tool's result. ReAct and CodeAct agents pass on only text."""
        if self.agent is None:
            return portable_images
        if not isinstance(self.agent, FunctionAgent):
            return nothing
        llm = self.agent.llm
        classes = [
            cls.__name__ for cls in type(llm).__mro__ if cls.__module__.startswith("llama_index.llms.")
        ]
        if not classes:
            return everything  # A class of the user's own.
        return taken_by(next(filter(None, map(_MEDIA_FORMATS.get, classes)), None), llm.metadata.model_name)

    async def unfinished(self) -> str | None:
        """Why the reply whose calls are being run was cut off or refused, as far as its message shows."""
        reply = next((m for m in reversed(await self._scratchpad()) if m.role == "assistant"), None)
        calls = (block for block in (reply.blocks if reply else ()) if isinstance(block, ToolCallBlock))
        # OpenAI's class keeps no reason, and completes JSON that was cut off.
        is_cut = any(as_object(call.tool_kwargs) is None for call in calls)
        return unfinished(reply) or ("its JSON is not complete" if is_cut else None)

    async def _scratchpad(self) -> list[ChatMessage]:
        return list(
            await self.context.store.get(getattr(self.agent, "scratchpad_key", "scratchpad"), default=[])
        )

    async def conversation(self) -> list[Message]:
        results = await self.context.store.get(CALLS, default=[])
        scratchpad = await self._scratchpad()
        try:
            history = await (await self.context.store.get(MEMORY)).aget_all()
        except Exception as error:  # VectorMemory, for one, cannot list its messages.
            logger.warning(
                "The agent's memory cannot be read (%s), so tools are selected from this turn alone.",
                type(error).__name__,
            )
            history = []
        prompt = getattr(self.agent, "system_prompt", None)
        system = [{"role": "system", "content": prompt}] if prompt else []
        return [*system, *chat_messages(history, self.request, scratchpad, results)]


async def current_run(retriever: object) -> Run | None:
    """The agent step that this code runs in, or None outside one."""
    try:
        context = Context.get_step_context()
    except (WorkflowRuntimeError, AttributeError):
        return None
    request = await context.store.get(REQUEST, default=None)
    if not isinstance(request, str):
        return None
    return Run(context, request, step_event(), await _agent(context, retriever))


async def _agent(context: Context, retriever: object) -> BaseWorkflowAgent | None:
    agent = workflow_of(context)
    if getattr(type(agent), "get_tools", None) not in (AgentWorkflow.get_tools, BaseWorkflowAgent.get_tools):
        return None
    if isinstance(agent, AgentWorkflow):
        agent = agent.agents.get(await context.store.get(AGENT_NAME, default=None))
    return agent if isinstance(agent, BaseWorkflowAgent) and agent.tool_retriever is retriever else None

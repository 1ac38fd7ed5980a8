"""A LangChain chat model as a LlamaIndex LLM, so that one model drives both example agents.

Your own agent does not need this: give it any function-calling LlamaIndex LLM.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from llama_index.core.base.llms.types import ChatMessage, TextBlock, ToolCallBlock
from llama_index.core.llms import LLM
from llama_index.core.llms.mock import MockFunctionCallingLLM
from llama_index.core.tools import BaseTool


def as_llamaindex_llm(model: BaseChatModel) -> LLM:
    def respond(messages: Sequence[ChatMessage], tools: Sequence[BaseTool] = (), **_: Any) -> ChatMessage:
        definitions = [tool.metadata.to_openai_tool(skip_length_check=True) for tool in tools]
        bound = model.bind_tools(definitions) if definitions else model
        reply = bound.invoke([_openai_message(message) for message in messages])
        calls = [
            ToolCallBlock(tool_call_id=call["id"], tool_name=call["name"], tool_kwargs=call["args"])
            for call in reply.tool_calls
        ]
        return ChatMessage(role="assistant", blocks=[TextBlock(text=reply.text), *calls])

    # Despite its name, this class only hands each call to `respond`.
    return MockFunctionCallingLLM(response_generator=respond, is_chat_model=True)


def _openai_message(message: ChatMessage) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role.value, "content": message.content or ""}
    if message.role == "tool":
        fields["tool_call_id"] = message.additional_kwargs["tool_call_id"]
    if calls := [block for block in message.blocks if isinstance(block, ToolCallBlock)]:
        fields["tool_calls"] = [
            {"id": call.tool_call_id, "name": call.tool_name, "args": call.tool_kwargs} for call in calls
        ]
    return fields

"""The peers as agents of a replay, each set up as its documentation shows.

What the model is sent, and what a search finds, comes from the peer's own code. The scripted model writes its
calls alike for everyone, so a peer's ways to search and to run a tool are listed under our names for them.
"""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

from toolpickr_integrations import Tool
from toolpickr_integrations.evaluation.replaying.agents import Agent, Request, Setting
from toolpickr_integrations.messages.conversation import Event

from ..peers import retrievers
from ..peers.retrievers import Embed, Row

Found = tuple[str, list[str]]  # What the model reads, and the tools that it defines.
NewAgent = Callable[[Setting], Agent]


class _Searching:
    """An agent whose tool list never changes, and whose search results hold definitions."""

    def __init__(self, opening: str, find: Callable[[str], Found], setting: Setting) -> None:
        self._opening, self._find = opening, find
        self._listed = {setting.view.search_name, setting.view.dispatcher_name}
        self._defined: set[str] = set()

    def request(self, messages: Sequence[Sequence[Event]]) -> Request:
        return Request(self._opening, self._listed, self._defined)

    def search(self, query: str) -> str:
        result, names = self._find(query)
        self._defined.update(names)
        return result


class _Retrieving:
    """An agent that has the tools retrieved for the user's latest message, and no way to ask for others."""

    def __init__(self, retrieve: Callable[[str], Request], setting: Setting) -> None:
        self._retrieve = retrieve

    def request(self, messages: Sequence[Sequence[Event]]) -> Request:
        said = [event.text for events in messages for event in events if event.kind == "user"]
        return self._retrieve(said[-1] if said else "")


def langchain(tools: Sequence[Tool]) -> NewAgent:
    """`ToolSearchMiddleware(loading="dispatch")` in `create_agent`, with its default retriever, BM25."""
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolSearchMiddleware
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.tools import StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

    bound: list[Any] = []

    class SearchesOnce(BaseChatModel):
        _llm_type = property(lambda self: "scripted")

        def bind_tools(self, tools: Sequence[Any], **options: Any) -> BaseChatModel:
            bound[:] = tools
            return self

        def _generate(self, messages: list[Any], *args: Any, **options: Any) -> ChatResult:
            search = {"name": "tool_search", "args": {"query": messages[0].content}, "id": "search"}
            reply = AIMessage("", tool_calls=[search] if len(messages) == 1 else [])
            return ChatResult(generations=[ChatGeneration(message=reply)])

    searchable = [
        StructuredTool(name=row["id"], description=row["description"], args_schema=row["parameters"])
        for row in map(_row, tools)
    ]
    middleware = ToolSearchMiddleware(searchable_tools=searchable, loading="dispatch")
    agent = create_agent(SearchesOnce(), searchable, middleware=[middleware])

    @functools.cache
    def find(query: str) -> Found:
        result = agent.invoke({"messages": [("user", query)]})["messages"][-2]
        return result.content, result.artifact

    find("anything")  # To see what the model is bound to.
    return functools.partial(_Searching, json.dumps(list(map(convert_to_openai_tool, bound))), find)


def toolpickr(tools: Sequence[Tool], embed: Embed) -> NewAgent:
    """toolpickr's one tool, which searches and executes, and the system prompt that explains it."""

    class WithParameters(retrievers.Toolpickr):
        def _parameters(self, tool: Row) -> Row:
            # It refuses a parameter that has no type or several, so such a one is given as a string.
            properties = {
                name: schema if isinstance(schema.get("type"), str) else {**schema, "type": "string"}
                for name, schema in tool["parameters"]["properties"].items()
            }
            return {**tool["parameters"], "properties": properties}

    peer = WithParameters(embed)
    peer.build(list(map(_row, tools)))
    picker = peer._picker

    @functools.cache
    def find(query: str) -> Found:
        data = picker.handle_tool_call({"action": "search", "queries": [query]}).data
        return json.dumps(data), [tool["name"] for tool in data["available_tools"]]

    opening = json.dumps([{"type": "function", "function": picker.get_tool()}]) + picker.get_system_prompt()
    return functools.partial(_Searching, opening, find)


def llamaindex(tools: Sequence[Tool], embed: Embed, k: int) -> NewAgent:
    """An `ObjectIndex` as an agent's `tool_retriever`, asked with the user's message at each step."""
    peer = retrievers.LlamaIndex(embed)
    peer.build(list(map(_row, tools)))
    retriever = peer._index.as_retriever(similarity_top_k=k)

    @functools.cache
    def retrieve(message: str) -> Request:
        found = [tool.metadata for tool in retriever.retrieve(message)]
        names = {each.name for each in found}
        return Request(
            json.dumps([each.to_openai_tool(skip_length_check=True) for each in found]), names, names
        )

    return functools.partial(_Retrieving, retrieve)


def _row(tool: Tool) -> Row:
    parameters = json.loads(json.dumps({"properties": {}, **tool.parameters}))
    return {
        "id": tool.id,
        "namespace": tool.namespace,
        "description": tool.description,
        "parameters": parameters,
    }

"""A denied tool never appears or runs, on any surface.

On each, the model is offered tools, searches, calls every tool by its id, and misspells each id.
"""

import asyncio
import json
from dataclasses import dataclass, field

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from llama_index.core.agent.workflow import FunctionAgent
from mcp import Client

from tests.langchain import agents, scripted
from tests.llamaindex.scripted import ScriptedLLM, call
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolPickr, ToolRegistry, ToolSelector
from toolpickr_integrations.langchain import ToolPickrRetriever
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.mcp import create_server
from toolpickr_integrations.providers import AnthropicToolSearch, OpenAIToolSearch

NAMES = {"mail_send": None, "mail_read": "work", "file_drop": "work", "file_list": "home"}
IDS = [Tool(name=name, namespace=namespace).id for name, namespace in NAMES.items()]
CALLED = [*IDS, *(tool_id[:-1] for tool_id in IDS)]


@dataclass
class Scene:
    """Every way into a list is open: each tool is relevant, learned, pinned or another's prerequisite."""

    denied: frozenset
    by_raising: bool
    request: str
    always: list
    ran: list = field(default_factory=list)

    def allow(self, tool, context):
        if self.by_raising and tool.id in self.denied:
            raise PermissionError
        return tool.id not in self.denied

    def catalog(self):
        def tool(name, namespace, tool_id):
            def handler():
                self.ran.append(tool_id)

            others = [other for other in IDS if other != tool_id]
            text = "Handle mail and files."
            return Tool(name=name, namespace=namespace, description=text, depends_on=others, handler=handler)

        return Catalog(map(tool, NAMES, NAMES.values(), IDS))

    def selector(self, search_tool=True):
        policy = BindingPolicy(search_tool=search_tool)
        selector = ToolSelector(self.catalog(), k=2, always=self.always, allow=self.allow, policy=policy)
        selector.learn([(self.request, IDS)] * 2)
        return selector


def langgraph(surface):
    def seen(scene):
        calls = [scripted.call("search_tools", query=scene.request), *map(scripted.call, CALLED)]
        model = scripted.ScriptedModel([scripted.together(*calls)])
        state = agents.run(agents.build(surface, model, scene.selector()), scene.request)
        retrieved = ToolPickrRetriever(selector=scene.selector(), k=9).invoke(scene.request)
        return [model.bound, agents.texts(state), retrieved]

    return seen


def llamaindex(scene):
    async def run():
        await FunctionAgent(llm=llm, tool_retriever=retriever).run(scene.request)

    llm = ScriptedLLM([call("search_tools", query=scene.request), *map(call, CALLED)])
    retriever = ToolPickrObjectRetriever(scene.selector())
    asyncio.run(run())
    return [llm.offered, llm.results, [tool.metadata.name for tool in retriever.retrieve(scene.request)]]


def own_loop(scene):
    registry = ToolRegistry(scene.catalog(), allow=scene.allow)
    selector = ToolSelector(registry, always=scene.always, policy=BindingPolicy(search_tool=True))
    calls = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in CALLED]
    search = {"type": "tool_use", "id": "s", "name": "search_tools", "input": {"query": scene.request}}
    results = registry.execute_tool_calls([search, *calls], selector=selector)
    history = [{"role": "user", "content": scene.request}, {"role": "assistant", "content": calls}]
    anthropic, openai = AnthropicToolSearch(selector), OpenAIToolSearch(selector)
    native = {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": search["input"]}
    return [
        *(list(results.values()), registry.get_schemas(), selector.select(scene.request).get_schemas()),
        [tool.id for tool in selector.bind(history, tool_choice=IDS)],
        *(anthropic.tools, anthropic.answer(search), openai.tools, openai.answer(native)),
    ]


def meta_tool(scene):
    pickr = ToolPickr(catalog=scene.catalog(), allow=scene.allow, auto_execute=True, cards=True)
    calls = [{"action": action, "tool_name": name} for action in ("view", "execute") for name in CALLED]
    results = map(pickr.handle_tool_call, [{"action": "search", "queries": [scene.request]}, *calls])
    return [[(result.data, result.error) for result in results], pickr.execute_search_tool(scene.request)]


def proxy(scene):
    async def run():
        async with Client(create_server(scene.selector(search_tool=False))) as client:
            calls = [
                ("tool_search", {"queries": [scene.request]}),
                *(("tool_browse", {"path": path}) for path in ("", "work", "home")),
                *((meta, {"tool_id": name}) for meta in ("tool_view", "tool_execute") for name in CALLED),
            ]
            results = [await client.call_tool(*each) for each in calls]
            return [(await client.list_tools()).tools, [[c.text for c in r.content] for r in results]]

    return asyncio.run(run())


SURFACES = {
    **{surface: langgraph(surface) for surface in agents.SURFACES},
    **{surface.__name__: surface for surface in (llamaindex, own_loop, meta_tool, proxy)},
}
some_ids = st.frozensets(st.sampled_from(IDS))


@pytest.mark.parametrize("surface", SURFACES)
@settings(max_examples=8)
@given(some_ids, st.booleans(), st.sampled_from(["handle my mail and files", *IDS]), some_ids.map(sorted))
@example(frozenset(IDS[1:3]), False, IDS[1], IDS)
@example(frozenset(IDS), True, "mail", IDS)
def test_a_denied_tool_never_appears_or_runs(surface, denied, by_raising, text, always):
    scene = Scene(denied, by_raising, text, always)
    seen = json.dumps(SURFACES[surface](scene), default=repr)
    for tool_id in denied:  # What the model said may be said back to it.
        seen = seen.replace(f"Tool '{tool_id}' is not allowed", "").replace(rf"\"query\":\"{tool_id}\"", "")
    allowed = sorted(set(IDS) - denied)
    assert sorted(scene.ran) == allowed
    assert sorted(tool_id for tool_id in IDS if tool_id in seen) == allowed

"""A denied tool never appears or runs, on any surface.

On each, the model is offered tools, searches, calls every tool by its id, and misspells each id.
"""

import asyncio
import json
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from llama_index.core.agent.workflow import FunctionAgent
from mcp import Client

from tests.langchain import agents, scripted
from tests.llamaindex.scripted import ScriptedLLM, call
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolPickr, ToolRegistry, ToolSelector
from toolpickr_integrations.adapters.langchain import to_langchain
from toolpickr_integrations.langchain import ToolPickrRetriever, ToolSearchRetriever
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.mcp import create_server
from toolpickr_integrations.providers import AnthropicToolSearch, OpenAIToolSearch

NAMES = {"mail_send": None, "mail_read": "work", "file_drop": "ops", "file_list": "home"}
IDS = [Tool(name=name, namespace=namespace).id for name, namespace in NAMES.items()]
CALLED = [*IDS, *(tool_id[:-1] for tool_id in IDS)]
USES = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in CALLED]


@dataclass
class Scene:
    """Every way into a list is open: each tool is relevant, learned, pinned or another's prerequisite."""

    denied: frozenset
    rule: str
    request: str
    always: list
    mode: str
    context: object = "guest"
    ran: list = field(default_factory=list)

    def allow(self, tool, context):
        denied = tool.id in self.denied and context == self.context
        if denied and self.rule == "raising":
            raise PermissionError
        return not denied

    def rules(self):
        if self.rule != "namespaces":
            return {"allow": self.allow}
        open_ones = [tool.namespace for tool in self.catalog() if tool.id not in self.denied]
        return {"namespaces": lambda context: open_ones if context == self.context else ...}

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
        selector = ToolSelector(self.catalog(), k=2, always=self.always, policy=policy, **self.rules())
        selector.learn([(self.request, IDS)] * 2)
        return selector


def langgraph(surface):
    def seen(scene):
        calls = [scripted.call("search_tools", query=scene.request), *map(scripted.call, CALLED)]
        model = scripted.ScriptedModel([scripted.together(*calls)])
        options = {"context": scene.context, "config": {"configurable": {"context": scene.context}}}
        state = agents.run(
            agents.build(surface, model, scene.selector()), scene.request, scene.mode, **options
        )
        return [model.bound, agents.texts(state)]

    return seen


def retrievers(scene):
    """They run nothing, so what they find is run here."""
    selector, runtime = scene.selector(), SimpleNamespace(context=scene.context)
    retriever = ToolPickrRetriever(selector=selector, k=9)
    found = retriever.to_tools(retriever.invoke(scene.request, {"configurable": {"context": scene.context}}))
    for tool in found:
        tool.invoke({})
    every = list(map(to_langchain, selector.catalog))
    return [
        hit.tool.name for hit in ToolSearchRetriever(selector, k=9).retrieve(scene.request, every, runtime)
    ]


def llamaindex(scene):
    async def run():
        await FunctionAgent(llm=llm, tool_retriever=retriever).run(scene.request)

    llm = ScriptedLLM([call("search_tools", query=scene.request), *map(call, CALLED)])
    retriever = ToolPickrObjectRetriever(scene.selector(), context=scene.context)
    asyncio.run(run())
    return [llm.offered, llm.results, [tool.metadata.name for tool in retriever.retrieve(scene.request)]]


def execute(registry, scene, calls, **options):
    if scene.mode == "sync":
        return list(registry.execute_tool_calls(calls, context=scene.context, **options).values())
    return list(asyncio.run(registry.aexecute_tool_calls(calls, context=scene.context, **options)).values())


def registry(scene):
    held, context = ToolRegistry(scene.catalog(), **scene.rules()), scene.context
    return [
        execute(held, scene, USES),
        held.get_schemas(context=context),
        held.get_available_tools(context=context),
    ]


def own_loop(scene):
    held, context = ToolRegistry(scene.catalog(), **scene.rules()), scene.context
    selector = ToolSelector(held, always=scene.always, policy=BindingPolicy(search_tool=True))
    search = {"type": "tool_use", "id": "s", "name": "search_tools", "input": {"query": scene.request}}
    history = [{"role": "user", "content": scene.request}, {"role": "assistant", "content": USES}]
    anthropic, openai = (kind(selector, context=context) for kind in (AnthropicToolSearch, OpenAIToolSearch))
    native = {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": search["input"]}
    return [
        execute(held, scene, [search, *USES], selector=selector),
        selector.select(scene.request, context=context).get_schemas(),
        [tool.id for tool in selector.bind(history, context, tool_choice=IDS)],
        *(anthropic.tools, anthropic.answer(search), openai.tools, openai.answer(native)),
    ]


def meta_tool(scene):
    pickr = ToolPickr(catalog=scene.catalog(), auto_execute=True, cards=True, **scene.rules())
    calls = [{"action": action, "tool_name": name} for action in ("view", "execute") for name in CALLED]
    calls.append({"action": "search", "queries": [scene.request]})
    results = [pickr.handle_tool_call(each, context=scene.context) for each in calls]
    found = pickr.execute_search_tool(scene.request, context=scene.context)
    return [[(result.data, result.error) for result in results], found]


def proxy(scene):
    scene.context = None  # It has no other.

    async def run():
        async with Client(create_server(scene.selector(search_tool=False))) as client:
            calls = [
                ("tool_search", {"queries": [scene.request]}),
                *(("tool_browse", {"path": path}) for path in ("", "work", "ops", "home")),
                *((meta, {"tool_id": name}) for meta in ("tool_view", "tool_execute") for name in CALLED),
            ]
            results = [await client.call_tool(*each) for each in calls]
            return [(await client.list_tools()).tools, [[c.text for c in r.content] for r in results]]

    return asyncio.run(run())


SURFACES = {
    **{surface: langgraph(surface) for surface in agents.SURFACES},
    **{
        surface.__name__: surface
        for surface in (retrievers, llamaindex, registry, own_loop, meta_tool, proxy)
    },
}
some_ids = st.frozensets(st.sampled_from(IDS))


@pytest.mark.parametrize("surface", SURFACES)
@settings(max_examples=8)
@given(
    some_ids,
    st.sampled_from(["allow", "raising", "namespaces"]),
    st.sampled_from(["handle my mail and files", *IDS]),
    some_ids.map(sorted),
    st.sampled_from(["sync", "async"]),
)
@example(frozenset(IDS[1:3]), "allow", IDS[1], IDS, "async")
@example(frozenset(IDS[:2]), "namespaces", IDS[0], IDS, "sync")
@example(frozenset(IDS), "raising", "mail", IDS, "sync")
def test_a_denied_tool_never_appears_or_runs(surface, denied, rule, text, always, mode):
    scene = Scene(denied, rule, text, always, mode)
    seen = json.dumps(SURFACES[surface](scene), default=repr)
    for tool_id in denied:  # What the model said may be said back to it.
        seen = seen.replace(f"Tool '{tool_id}' is not allowed", "").replace(rf"\"query\":\"{tool_id}\"", "")
    allowed = sorted(set(IDS) - denied)
    assert sorted(scene.ran) == allowed
    assert sorted(tool_id for tool_id in IDS if tool_id in seen) == allowed

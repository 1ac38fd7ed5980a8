"""A denied tool never appears or runs, on any surface.

On each, the model is offered tools, searches, calls every tool by its id, and misspells each id. It then
makes the same calls through `call_tool`, which must run nothing on a surface that has no such tool.
"""

import asyncio
import importlib.util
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
from tests.visible import defined_in
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolPickr, ToolRegistry, ToolSelector
from toolpickr_integrations.errors import ToolCallError
from toolpickr_integrations.langchain import ToolPickrRetriever, ToolSearchRetriever
from toolpickr_integrations.langchain.tools import to_langchain
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.mcp import create_server
from toolpickr_integrations.providers import AnthropicToolSearch, Conversation, OpenAIToolSearch

NAMES = {"mail_send": None, "mail_read": "work", "file_drop": "ops", "file_list": "home"}
IDS = [Tool(name=name, namespace=namespace).id for name, namespace in NAMES.items()]
CALLED = [*IDS, *(tool_id[:-1] for tool_id in IDS)]
DISPATCHED = [{"name": name, "arguments": {}} for name in CALLED]
CALLS = [*((name, {}) for name in CALLED), *(("call_tool", arguments) for arguments in DISPATCHED)]
USES = [
    {"type": "tool_use", "id": f"use_{n}", "name": name, "input": arguments}
    for n, (name, arguments) in enumerate(CALLS)
]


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

    @property
    def search(self):
        return "search_tools", {"query": self.request}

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

    def selector(self, search_tool=None):
        policy = BindingPolicy(search_tool=search_tool)
        selector = ToolSelector(self.catalog(), k=2, always=self.always, policy=policy, **self.rules())
        selector.learn([(self.request, IDS)] * 2)
        return selector


def langgraph(surface):
    def seen(scene):
        calls = [scripted.call(name, **arguments) for name, arguments in [scene.search, *CALLS]]
        model = scripted.ScriptedModel([scripted.together(*calls)])
        options = {"context": scene.context, "config": {"configurable": {"context": scene.context}}}
        state = agents.run(
            agents.build(surface, model, scene.selector()), scene.request, scene.mode, **options
        )
        sent = [[made.get("tools"), defined_in(m.text for m in made["messages"])] for made in model.calls]
        return [sent, agents.texts(state)]

    return seen


def retrievers(scene):
    """They run nothing, so what they find is run here."""
    selector, runtime = scene.selector(), SimpleNamespace(context=scene.context)
    retriever = ToolPickrRetriever(selector=selector, k=9)
    found = retriever.to_tools(retriever.invoke(scene.request, {"configurable": {"context": scene.context}}))
    for tool in found:
        tool.invoke({})
    if not importlib.util.find_spec("langchain.agents.middleware.tool_search"):  # An older LangChain.
        return [tool.name for tool in found]
    every = list(map(to_langchain, selector.catalog))
    return [
        hit.tool.name for hit in ToolSearchRetriever(selector, k=9).retrieve(scene.request, every, runtime)
    ]


def llamaindex(scene):
    async def run():
        await FunctionAgent(llm=llm, tool_retriever=retriever).run(scene.request)

    llm = ScriptedLLM([call(name, **arguments) for name, arguments in [scene.search, *CALLS]])
    retriever = ToolPickrObjectRetriever(scene.selector(), context=scene.context)
    asyncio.run(run())
    return [llm.definitions, llm.results, [tool.metadata.name for tool in retriever.retrieve(scene.request)]]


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
    selector = ToolSelector(held, k=2, always=scene.always)
    search = {"type": "tool_use", "id": "s", "name": "search_tools", "input": {"query": scene.request}}
    history = [{"role": "user", "content": scene.request}, {"role": "assistant", "content": USES}]
    anthropic, openai = (kind(selector, context=context) for kind in (AnthropicToolSearch, OpenAIToolSearch))
    native = {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": search["input"]}
    return [
        execute(held, scene, [search, *USES], selector=selector),
        selector.select(scene.request, context=context).get_schemas(),
        [tool.get_json_schema() for tool in selector.bind(history, context, tool_choice=IDS)],
        *(anthropic.tools, anthropic.answer(search), openai.tools, openai.answer(native)),
    ]


def conversation(scene):
    held = Conversation(scene.selector(), "anthropic", context=scene.context)
    messages = [{"role": "user", "content": scene.request}]
    first = held.prepare(messages, tool_choice=IDS)
    reply = [
        {"type": "tool_use", "id": "s", "name": "search_tools", "input": {"query": scene.request}},
        *USES,
    ]
    messages += held.answer(reply) if scene.mode == "sync" else asyncio.run(held.aanswer(reply))
    second = held.prepare(messages)
    return [first.tools, second.tools, second.messages[-1]]


def resolving_loop(scene):
    """A loop that looks up each call itself, as `bind`'s callers may."""
    selector, results = scene.selector(), []
    for name, arguments in [scene.search, *CALLS]:
        try:
            results.append(selector.resolve(name, scene.context).run(arguments))
        except ToolCallError as error:
            results.append(str(error))
    return results


def meta_tool(scene):
    pickr = ToolPickr(catalog=scene.catalog(), auto_execute=True, cards=True, **scene.rules())
    calls = [{"action": action, "tool_name": name} for action in ("view", "execute") for name in CALLED]
    calls += [{"action": "execute", "tool_name": "call_tool", "tool_arguments": each} for each in DISPATCHED]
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
                *(("tool_execute", {"tool_id": "call_tool", "arguments": each}) for each in DISPATCHED),
            ]
            results = [await client.call_tool(*each) for each in calls]
            return [(await client.list_tools()).tools, [[c.text for c in r.content] for r in results]]

    return asyncio.run(run())


DISPATCHING = {
    **{surface: langgraph(surface) for surface in agents.SURFACES},
    **{surface.__name__: surface for surface in (llamaindex, own_loop, conversation, resolving_loop)},
}
SURFACES = DISPATCHING | {surface.__name__: surface for surface in (retrievers, registry, meta_tool, proxy)}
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
    assert sorted(scene.ran) == sorted(allowed * (2 if surface in DISPATCHING else 1))
    assert sorted(tool_id for tool_id in IDS if tool_id in seen) == allowed

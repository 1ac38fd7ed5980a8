import asyncio
import json

import pytest
from langchain_core.tools import StructuredTool, tool
from llama_index.core.agent.workflow import AgentWorkflow, CodeActAgent, FunctionAgent, ReActAgent
from llama_index.core.base.llms.types import ChatMessage, ImageBlock
from llama_index.core.llms.llm import ToolSelection
from llama_index.core.memory import ChatMemoryBuffer, Memory
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context, StartEvent, StopEvent, Workflow, step
from openai.types.chat import ChatCompletionMessageFunctionToolCall

from tests.llamaindex.scripted import ScriptedLLM, call
from tests.sample_tools import TOOLS, get_weather
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever, run


def names(tools):
    return [tool.metadata.name for tool in tools]


def lexical(tools=TOOLS, **options):
    return ToolSelector(tools, **{"k": 1, "embedder": None, **options})


@pytest.mark.parametrize("streaming", [True, False])
async def test_an_agent_is_shown_k_tools_and_runs_the_right_one(build, streaming):
    llm = ScriptedLLM(call("get_weather", city="Oslo"), "Sunny.")
    answer = await build(llm, ToolSelector(TOOLS, k=5), streaming=streaming).run("Will it rain in Oslo?")
    assert (len(llm.seen[0]), llm.seen[0][0]) == (5, "get_weather")
    assert (llm.results, str(answer)) == (["Sunny in Oslo"], "Sunny.")


async def test_plain_retrieval_takes_text_or_a_bundle():
    retriever = ToolPickrObjectRetriever(lexical(always=["play_song"]))
    for query in ("refund it", QueryBundle("refund it")):
        assert names(retriever.retrieve(query)) == ["play_song", "refund_order"]
        assert names(await retriever.aretrieve(query)) == ["play_song", "refund_order"]
    assert names(retriever.retrieve("")) == ["play_song"]
    assert ToolPickrObjectRetriever([]).retrieve("refund it") == []


async def test_the_base_class_properties_work():
    retriever = ToolPickrObjectRetriever(lexical(policy=BindingPolicy(search_tool=True)))
    search, hit = await retriever.retriever.aretrieve("refund it")
    assert retriever.retriever.retrieve("refund it") == [search, hit]
    assert "refund_order" in retriever.object_node_mapping.from_node(search.node)(query="refund").content
    assert retriever.object_node_mapping.from_node(hit.node)(order_id=1).content == "Refunded order 1"
    assert retriever.node_postprocessors == []


async def test_retrieval_from_a_tool_or_a_custom_step_is_a_plain_search():
    retriever = ToolPickrObjectRetriever(lexical())

    async def what_can_do(task: str):
        return names(await retriever.aretrieve(task))

    class Custom(Workflow):
        @step
        async def only(self, event: StartEvent) -> StopEvent:
            return StopEvent(await what_can_do("refund it"))

    llm = ScriptedLLM(call("what_can_do", task="refund it"))
    await FunctionAgent(llm=llm, tools=[what_can_do], tool_retriever=retriever).run("hello")
    assert llm.results == ["['refund_order']"]
    assert await Custom().run() == ["refund_order"]


async def test_an_id_resolves_whatever_the_threshold(build):
    selector = lexical(min_score=99)
    assert names(ToolPickrObjectRetriever(selector).retrieve("book_flight")) == ["book_flight"]
    llm = ScriptedLLM(call("play_song", title="Help"))
    await build(llm, selector).run("play a song")
    assert (llm.seen, llm.results) == ([[], ["play_song"]], ["Playing Help"])


async def test_a_look_up_embeds_nothing(build):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0, len(text)] for text in texts]

    selector = ToolSelector(TOOLS, k=5, embedder=embed, cache_dir=None)
    selector.prepare(progress=False)
    embedded.clear()
    await build(ScriptedLLM(call("no_such_tool"), call("play_song", title="a")), selector).run("hello")
    assert set(embedded) == {"hello"}


async def test_a_failing_embedder_does_not_end_the_run(build, caplog):
    def embed(texts):
        raise OSError("offline")

    llm = ScriptedLLM()
    await build(llm, lexical(embedder=embed, cache_dir=None)).run("refund it")
    assert llm.seen == [["refund_order"]]
    assert "offline" in caplog.text


async def test_wrong_arguments_and_failing_tools_go_back_to_the_model(build):
    def crash():
        raise RuntimeError("disk full")

    llm = ScriptedLLM(call("refund_order", order_id="x"), call("crash"))
    assert str(await build(llm, lexical([*TOOLS, crash])).run("refund it")) == "Done."
    assert "Invalid arguments" in llm.results[0]
    assert llm.results[1] == "disk full"


async def test_parallel_calls_all_run():
    llm = ScriptedLLM([call("get_weather", city="Oslo"), call("play_song", title="Help")])
    await FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(lexical())).run("weather")
    assert sorted(llm.results) == ["Playing Help", "Sunny in Oslo"]


async def test_langchain_tools_run(build):
    async def fetch(url):
        return f"Fetched {url}", {"size": 1}

    remote = StructuredTool(
        name="fetch",
        args_schema={"type": "object", "properties": {"url": {"type": "string"}}},
        coroutine=fetch,
        response_format="content_and_artifact",
    )
    llm = ScriptedLLM(call("get_weather", city="Oslo"), call("fetch", url="a"))
    await build(llm, lexical([tool(get_weather), remote])).run("weather")
    assert llm.results == ["Sunny in Oslo", "Fetched a"]


@pytest.mark.parametrize("make", [tool, FunctionTool.from_defaults])
@pytest.mark.parametrize("namespace", [None, "sky"])
async def test_return_direct_ends_the_run(build, make, namespace):
    selector = lexical([])
    added = selector.catalog.add(make(get_weather, return_direct=True), namespace=namespace)
    llm = ScriptedLLM(call(added.id, city="Oslo"))
    assert str(await build(llm, selector).run("weather")) == "Sunny in Oslo"
    assert len(llm.seen) == 1


async def test_a_name_that_the_agent_has_is_sent_once_and_its_own_tool_runs(build):
    own = FunctionTool.from_defaults(lambda city: "own", name="get_weather")
    llm = ScriptedLLM(call("get_weather", city="Oslo"))
    await build(llm, lexical(), tools=[own]).run("weather")
    assert (llm.seen, llm.results) == ([["get_weather"]] * 2, ["own"])


@pytest.mark.parametrize("namespace", [None, "met"])
async def test_a_denied_tool_that_the_agent_has_too_is_never_shown(build, namespace):
    selector, llm = lexical([], allow=lambda *_: False), ScriptedLLM(call("get_weather", city="Oslo"))
    selector.catalog.add(get_weather, namespace=namespace)
    with pytest.raises(ConfigurationError, match="tools= has get_weather"):
        await build(llm, selector, tools=[get_weather]).run("weather")
    assert not llm.definitions


async def test_without_the_internals_a_denied_tool_of_the_agents_still_does_not_run(build, monkeypatch):
    monkeypatch.setattr(run, "_agent", lambda *_: asyncio.sleep(0))
    llm = ScriptedLLM(call("get_weather", city="Oslo"))
    await build(llm, lexical(allow=lambda *_: False), tools=[get_weather]).run("weather")
    assert llm.results == ["Tool 'get_weather' is not allowed here."]


async def test_the_agents_own_tool_does_not_run_under_a_name_that_is_not_its_id(build):
    selector, llm = lexical([]), ScriptedLLM(call("get_weather", city="Oslo"))
    selector.catalog.add(get_weather, namespace="met")
    await build(llm, selector, tools=[get_weather]).run("weather")
    assert llm.results == ["Unknown tool 'get_weather'. Did you mean: met__get_weather?"]


async def test_catalog_tools_left_in_the_agent_are_reported_once(build, caplog):
    selector = lexical(always=["send_email"])
    own = [
        get_weather,
        selector.catalog["send_email"].handler,
        FunctionTool.from_defaults(lambda: 1, name="f"),
    ]
    await build(ScriptedLLM(call("f")), selector, tools=own).run("weather")
    assert caplog.text.count("cannot leave these out: get_weather. Take them out") == 1


async def test_tools_that_a_subclass_adds_are_not_shadowed():
    class Extended(FunctionAgent):
        async def get_tools(self, input_str=None):
            return [
                FunctionTool.from_defaults(lambda: "ran", name="extra"),
                *await super().get_tools(input_str),
            ]

    llm = ScriptedLLM(call("extra"))
    await Extended(llm=llm, tool_retriever=ToolPickrObjectRetriever(lexical())).run("weather")
    assert llm.results == ["ran"]


async def test_the_run_works_without_llamaindex_internals(build, monkeypatch):
    monkeypatch.setattr(run, "step_event", lambda: None)
    monkeypatch.setattr(run, "_agent", lambda *_: asyncio.sleep(0))
    llm = ScriptedLLM(call("play_song", title="Help"), call("nothing"))
    await build(llm, lexical()).run("weather")
    assert llm.seen[-1] == ["get_weather", "play_song"]
    assert llm.results[0] == "Playing Help"
    assert "not found" in llm.results[1]


async def test_the_run_works_without_a_step_context(build, monkeypatch):
    monkeypatch.delattr(Context, "get_step_context")
    llm = ScriptedLLM(call("play_song", title="Help"))
    await build(llm, lexical()).run("weather")
    assert (llm.seen[0], llm.results) == (["get_weather"], ["Playing Help"])


@pytest.mark.parametrize("kind", [FunctionAgent, ReActAgent])
async def test_each_agent_of_a_workflow_selects_for_itself(kind):
    first = ScriptedLLM(call("handoff", to_agent="billing", reason="money"))
    second = ScriptedLLM(call("refund_order", order_id=7))
    selector = lexical(allow=lambda tool, role: (tool.id == "refund_order") == (role == "billing"))
    agents = [
        kind(name=n, description=n, llm=llm, tool_retriever=ToolPickrObjectRetriever(selector, context=n))
        for n, llm in [("desk", first), ("billing", second)]
    ]
    await AgentWorkflow(agents, root_agent="desk").run("refund my flight")
    assert (first.seen, second.seen[0]) == ([["book_flight", "handoff"]], ["refund_order", "handoff"])
    assert second.results[-1] == "Refunded order 7"


def test_a_catalog_tool_named_handoff_is_refused_or_left_out_with_a_warning(caplog):
    with pytest.raises(ConfigurationError, match="namespace"):
        ToolPickrObjectRetriever(lexical([Tool(name="handoff")]))
    retriever = ToolPickrObjectRetriever(lexical([]))
    retriever.selector.catalog.add(Tool(name="handoff"))
    assert names(retriever.retrieve("handoff")) == []
    assert "reserves" in caplog.text


async def test_code_act_agent_is_told_about_the_tools_and_keeps_execute():
    llm = ScriptedLLM("<execute>print(1)</execute>")
    retriever = ToolPickrObjectRetriever(lexical())
    await CodeActAgent(lambda code: f"ran {code}", llm=llm, tool_retriever=retriever).run("weather")
    assert "def get_weather(" in llm.requests[0][0].content
    assert '"city"' in llm.requests[0][0].content
    assert "ran print(1)" in llm.requests[-1][-1].content


async def test_an_image_alone_keeps_the_tools_in_use(build):
    llm, memory = ScriptedLLM(call("get_weather", city="Oslo")), Memory.from_defaults()
    agent = build(llm, lexical())
    await agent.run("weather", memory=memory)
    await agent.run(
        ChatMessage(role="user", blocks=[ImageBlock(url="https://example.com/a.png")]), memory=memory
    )
    assert llm.seen[-1] == ["get_weather"]


async def test_the_state_prompt_is_not_searched():
    llm, memory = ScriptedLLM(), ChatMemoryBuffer.from_defaults()
    retriever = ToolPickrObjectRetriever(lexical(k=5))
    agent = FunctionAgent(llm=llm, tool_retriever=retriever, initial_state={"song": "flight"})
    await agent.run("refund", memory=memory)
    await agent.run("refund", memory=memory)
    assert "flight" in llm.requests[-1][0].content
    assert llm.seen == [["refund_order"]] * 2


@pytest.mark.parametrize(
    "earlier_call",
    [
        ToolSelection(tool_id="1", tool_name="play_song", tool_kwargs={}),
        {"id": "1", "name": "play_song", "input": {}},
        ChatCompletionMessageFunctionToolCall(
            id="1", type="function", function={"name": "play_song", "arguments": "{}"}
        ),
    ],
)
async def test_calls_are_read_from_chat_history_in_each_layout(earlier_call):
    history = [
        ChatMessage(role="user", content="hello"),
        ChatMessage(role="assistant", additional_kwargs={"tool_calls": [earlier_call]}),
        ChatMessage(role="tool", content="ok", additional_kwargs={"tool_call_id": "1"}),
        ChatMessage(role="user", content="refund"),
    ]
    llm = ScriptedLLM()
    await FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(lexical())).run(chat_history=history)
    assert llm.seen == [["play_song", "refund_order"]]


async def test_a_memory_that_cannot_be_listed_costs_only_the_history(build, caplog):
    class Unlistable(ChatMemoryBuffer):
        async def aget_all(self):
            raise ValueError("not supported")

    llm = ScriptedLLM(call("play_song", title="Help"))
    await build(llm, lexical()).run("weather", memory=Unlistable.from_defaults())
    assert llm.seen[-1] == ["get_weather", "play_song"]
    assert "memory cannot be read" in caplog.text


@pytest.mark.filterwarnings("ignore:Skipping serialization")
async def test_a_saved_context_keeps_the_conversation_when_memory_is_passed_on_every_run(build):
    llm, memory = ScriptedLLM(call("play_song", title="Help")), Memory.from_defaults()
    agent = build(llm, lexical())
    context = Context(agent)
    await agent.run("hello", ctx=context, memory=memory)
    restored = Context.from_dict(agent, json.loads(json.dumps(context.to_dict())))
    await agent.run("refund", ctx=restored, memory=memory)
    assert llm.seen[-1] == ["play_song", "refund_order"]

"""A call that should not run does not, on any surface: unapproved, denied, cut off, or off its schema."""

import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallLimitMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.llms.mock import MockFunctionCallingLLM
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context

from tests.langchain.agents import SURFACES, approval_for, build, run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.llamaindex import scripted
from toolpickr_integrations import Catalog, Tool, ToolRegistry, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, ToolCallError
from toolpickr_integrations.langchain import DynamicToolBinder, ToolPickrMiddleware
from toolpickr_integrations.langchain.entries import entry_of
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.providers import Conversation, ToolFailure

THREAD = {"configurable": {"thread_id": "1"}}
ran = []


@pytest.fixture(autouse=True)
def nothing_has_run():
    ran.clear()


def drop(table: str = "all") -> str:
    """Drop a table."""
    ran.append(table)
    return "Dropped"


def selector_of(tool=drop, namespace=None, **options):
    catalog = Catalog()
    catalog.add(tool, namespace=namespace)
    return ToolSelector(catalog, embedder=None, **options)


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("rule", ["drop", "db.drop"])
def test_an_approval_rule_on_another_of_a_tools_names_pauses_it_and_survives_a_restart(
    rule, mode, order, late
):
    def start(script, request):
        selector = ToolSelector([], embedder=None) if late else selector_of(namespace="db")
        middleware = [
            approval_for(rule, mode),
            ToolPickrMiddleware(selector),
        ]
        agent = create_agent(ScriptedModel(script), middleware=middleware[::order], checkpointer=saver)
        selector.catalog.add(drop, namespace="db", replace=True)
        return run(agent, request, config=THREAD)

    saver, approve = InMemorySaver(), {"type": "approve"}
    assert start([call("db__drop")], "drop it")["__interrupt__"] and not ran
    start([], Command(resume={"decisions": [approve]} if mode == "batched" else approve))
    assert ran == ["all"]


def test_a_limit_on_a_bare_name_is_refused_with_the_id():
    middleware = [
        ToolCallLimitMiddleware(tool_name="drop", run_limit=1),
        ToolPickrMiddleware(selector_of(namespace="db")),
    ]
    with pytest.raises(ConfigurationError, match="'db__drop'"):
        create_agent(ScriptedModel(), middleware=middleware)


def plain_graph(binder):
    graph = StateGraph(MessagesState).add_node("model", lambda s: {"messages": binder.invoke(s["messages"])})
    graph.add_node("tools", ToolNode([drop])).add_conditional_edges("model", tools_condition)
    return graph.add_edge(START, "model").compile()


@pytest.mark.parametrize(
    ("namespace", "use"),
    [
        (None, lambda binder: run(plain_graph(binder), "drop it")),
        ("db", lambda binder: run(plain_graph(binder), "drop it")),
        (None, lambda binder: run(create_agent(binder, [drop]), "drop it", "async")),
        (None, lambda binder: list(binder.stream("drop it"))),
    ],
)
def test_the_binder_hands_on_no_denied_call_that_nothing_else_would_refuse(namespace, use):
    binder = DynamicToolBinder(
        ScriptedModel([call("drop")]), selector_of(namespace=namespace, allow=lambda *_: False)
    )
    with pytest.raises(ToolCallError, match="not allowed"):
        use(binder)
    assert not ran


@pytest.mark.parametrize(
    "metadata",
    [
        {"stop_reason": "max_tokens"},
        {"finish_reason": "SAFETY"},
        {"status": "incomplete"},
        {"finish_reason": "lengthlength"},
    ],
)
@pytest.mark.parametrize("surface", [*SURFACES, "plain"])
def test_langchain_runs_no_call_of_an_unfinished_reply(surface, metadata):
    model = ScriptedModel([call("drop").model_copy(update={"response_metadata": metadata})])
    if surface == "plain":
        with pytest.raises(ToolCallError, match="did not end normally"):
            run(plain_graph(DynamicToolBinder(model, selector_of())), "drop it")
    else:
        assert "did not end normally" in texts(run(build(surface, model, selector_of()), "drop it"))[0]
    assert not ran


def responses(ok):
    """One call in each provider's response, which ended normally or did not."""
    chat = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "type": "function", "function": {"name": "drop"}}],
    }
    item = {"type": "function_call", "call_id": "1", "name": "drop"}
    use = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "drop"}]}
    part = {"role": "model", "parts": [{"functionCall": {"id": "1", "name": "drop"}}]}
    converse = {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "drop"}}]}
    return [
        {"choices": [{"message": chat, "finish_reason": "tool_calls" if ok else "length"}]},
        {"choices": [{"message": chat, "finish_reason": "stop" if ok else "error"}]},
        [
            {"type": "web_search_call", "status": "failed"},
            item | {"status": "completed" if ok else "incomplete"},
        ],
        {"output": [item], "status": "completed" if ok else "incomplete"},
        [item | {"status": "completed" if ok else "incomplete"}],
        use | {"stop_reason": "tool_use" if ok else "refusal"},
        {"candidates": [{"content": part, "finishReason": "STOP" if ok else "MAX_TOKENS"}]},
        {"output": {"message": converse}, "stopReason": "tool_use" if ok else "guardrail_intervened"},
    ]


@pytest.mark.parametrize(("whole", "cut"), [*zip(responses(True), responses(False), strict=True)])
def test_own_loops_run_no_call_of_an_unfinished_reply(whole, cut):
    registry, conversation = ToolRegistry([drop]), Conversation(selector_of())
    conversation.prepare(["drop it"])
    assert isinstance(registry.execute_tool_calls(cut)["1"], ToolFailure)
    assert "did not end normally" in conversation.answer(cut)[-1]["content"] and not ran
    assert registry.execute_tool_calls(whole) == {"1": "Dropped"}


@pytest.mark.parametrize(("arguments", "extra"), [({}, {"stop_reason": "max_tokens"}), ('{"table": "us', {})])
async def test_llamaindex_runs_no_call_of_an_unfinished_reply(arguments, extra):
    class Lenient(MockFunctionCallingLLM):
        """Like OpenAI's class, it makes what it can of JSON that was cut off."""

        def get_tool_calls_from_response(self, response, **options):
            blocks = [b.model_copy(update={"tool_kwargs": {}}) for b in response.message.blocks]
            message = response.message.model_copy(update={"blocks": blocks})
            return super().get_tool_calls_from_response(
                response.model_copy(update={"message": message}), **options
            )

    def reply(messages, **_):
        if messages[-1].role == "tool":
            return ChatMessage(role="assistant", content=messages[-1].content)
        block = ToolCallBlock(tool_call_id="1", tool_name="drop", tool_kwargs=arguments)
        return ChatMessage(role="assistant", blocks=[block], additional_kwargs=extra)

    llm = Lenient(response_generator=reply, is_chat_model=True)
    agent = FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector_of()), streaming=False)
    assert "did not end normally" in str(await agent.run("drop it")) and not ran


@pytest.mark.parametrize("also_own", [False, True])
async def test_llamaindex_lets_no_model_override_partial_params(also_own):
    fixed = FunctionTool.from_defaults(drop, partial_params={"table": "mine"})
    llm = scripted.ScriptedLLM(scripted.call("drop", table="yours"), scripted.call("drop"))
    retriever = ToolPickrObjectRetriever(selector_of(fixed))
    await FunctionAgent(llm=llm, tools=[fixed] * also_own, tool_retriever=retriever).run("drop it")
    assert (llm.results[0], ran) == ("Invalid arguments for tool 'drop': leave out table.", ["mine"])
    with pytest.raises(ToolCallError, match="leave out table"):
        retriever.retrieve("drop")[0](table="yours")


async def test_llamaindex_holds_a_context_tool_to_its_edited_schema():
    async def refund(ctx: Context, amount: int) -> str:
        ran.append(amount)
        return await ctx.store.get("user_msg_str")

    selector = selector_of(refund)
    capped = {"type": "object", "properties": {"amount": {"type": "integer", "maximum": 100}}}
    selector.catalog.add(selector.catalog["refund"].replace(parameters=capped), replace=True)
    llm = scripted.ScriptedLLM(scripted.call("refund", amount=999), scripted.call("refund", amount=9))
    await FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector)).run("hello")
    assert "maximum" in llm.results[0] and (llm.results[1], ran) == ("hello", [9])


async def test_a_llamaindex_agent_that_reuses_its_context_keeps_the_conversation():
    llm = scripted.ScriptedLLM()
    agent = FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector_of()))
    context = Context(agent)
    for text in ("drop a table", "users"):
        await agent.run(text, ctx=context)
    assert [message.content for message in llm.requests[-1]] == ["drop a table", "Done.", "users"]


@pytest.mark.parametrize("surface", [*SURFACES, "llamaindex"])
@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"rows": {"type": "array"}}, "anyOf": [{"required": ["rows"]}, {"maxProperties": 0}]},
        {"properties": {"n": {"type": "number", "minimum": 0, "exclusiveMinimum": True}}},
        {"properties": {"pair": {"type": "array", "items": [{"type": "string"}, {"type": "number"}]}}},
    ],
)
def test_no_framework_sends_a_schema_that_providers_refuse(surface, schema):
    selector, model = selector_of(Tool(name="append", parameters=schema)), ScriptedModel()
    if surface == "llamaindex":
        sent = ToolPickrObjectRetriever(selector).retrieve("append")[0].metadata.to_openai_tool()
    else:
        run(build(surface, model, selector), "append")
        sent = entry_of(model.calls[0]["tools"][0])
    assert json.dumps(sent) == json.dumps(selector.catalog["append"].get_json_schema())

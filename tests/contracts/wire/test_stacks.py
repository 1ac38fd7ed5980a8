"""Our middleware among LangChain's others, in either order."""

import json
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ProviderStrategy
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, messages_from_dict
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from tests.contracts.wire.chats import MODELS, langchain_model
from tests.langchain.agents import approval_for, build, run, texts
from tests.langchain.scripted import ScriptedModel
from tests.mock_providers import Fail, MockAnthropic, MockOpenAIChat, Use
from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.langchain import DynamicToolBinder, ToolPickrMiddleware

WEATHER, DNS = Use("get_weather", {"city": "Oslo"}), Use("update_dns_record", {"domain": "a.com"})
TICKET = Use("read_ticket", {"number": 1})
THREAD = {"configurable": {"thread_id": "1"}}
either_order = pytest.mark.parametrize("order", [1, -1])


def picker(tools=TOOLS, **options):
    return ToolPickrMiddleware(tools, k=1, embedder=None, **options)


def play(model, script, middleware, *requests, **options):
    """The mock after the run, and the final state."""
    with MODELS[model][0]([*script, "Finished."]) as server:
        agent = create_agent(langchain_model(model, server), middleware=middleware, **options)
        state = {"messages": []}
        for request in requests or ["What is the weather?"]:
            state = run(agent, [*state["messages"], ("user", request)])
    assert (state["messages"][-1].text, server.refusals) == ("Finished.", [])
    return server, state


@either_order
@pytest.mark.parametrize("model", ["claude", "chat", "local"])
def test_tools_in_play_survive_summaries(model, order):
    summarise = SummarizationMiddleware(
        ScriptedModel(lambda _: "Work is under way."), trigger=("messages", 5), keep=("messages", 2)
    )
    server, _ = play(model, [DNS, *[DNS] * 4, WEATHER], [summarise, picker()][::order])
    assert server.searches == 1 and "Work is under way." in str(server.requests[-1])


@pytest.mark.parametrize("model", ["claude", "chat"])
def test_tools_in_play_survive_context_editing(model):
    edit = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=0, keep=1)])
    server, _ = play(model, [DNS, WEATHER, WEATHER, DNS], [edit, picker()])
    assert server.searches == 1 and "[cleared]" in str(server.requests[-1])


def test_context_editing_after_us_is_refused_unless_tools_are_rebound():
    with pytest.raises(ConfigurationError, match=r"ContextEditingMiddleware .* before"):
        create_agent(ScriptedModel(), middleware=[picker(), ContextEditingMiddleware()])
    play("chat", [DNS], [picker(policy=BindingPolicy(sticky=False)), ContextEditingMiddleware()])


def test_a_definition_that_a_later_middleware_cut_out_can_be_found_again():
    @wrap_model_call
    def clear(request, handler):
        *old, last = request.messages
        cleared = [m.model_copy(update={"content": "..."}) if m.type == "tool" else m for m in old]
        return handler(request.override(messages=[*cleared, last]))

    server, _ = play("chat", [DNS, DNS], [picker(), clear])
    assert server.searches == 2


@pytest.mark.parametrize("change", ["arguments", "reminder", "other tool"])
def test_no_change_by_an_earlier_middleware_leaves_stale_thinking(change):
    def shortened(message):
        return message.model_copy(update={"tool_calls": [made | {"args": {}} for made in message.tool_calls]})

    @wrap_model_call
    def edit(request, handler):
        messages, count = request.messages, len(request.messages)
        changes = {
            "arguments": {
                "messages": [shortened(m) if m.type == "ai" else m for m in messages[:-2]] + messages[-2:]
            },
            "reminder": {
                "messages": [*messages, HumanMessage(f"<system-reminder>{count}</system-reminder>")]
            },
            "other tool": {"tools": [*request.tools, tool("count", description=str(count))(lambda: "")]},
        }
        return handler(request.override(**changes[change]))

    server, _ = play("claude", [WEATHER, DNS, DNS, WEATHER], [edit, picker()])
    assert server.searches == 1


@either_order
def test_tools_in_play_survive_the_llm_selector(order):
    class Chooses(ScriptedModel):
        def with_structured_output(self, schema, **_):
            return RunnableLambda(lambda _: {"tools": ["get_weather"] * ("get_weather" in str(schema))})

    @tool
    def own_tool() -> str:
        """Do something else."""

    middleware = [LLMToolSelectorMiddleware(model=Chooses()), picker()][::order]
    server, state = play("chat", [WEATHER, DNS, DNS], middleware, tools=[own_tool])
    assert (server.searches, texts(state)[-1]) == (1, "Updated a.com")
    server.assert_only_grows()


@either_order
def test_a_fallback_to_another_provider_and_back(order):
    with MockAnthropic([DNS, Fail(500), DNS, "Finished."]) as claude, MockOpenAIChat([DNS]) as other:
        middleware = [ModelFallbackMiddleware(langchain_model("chat", other)), picker()][::order]
        state = run(create_agent(langchain_model("claude", claude), middleware=middleware), "weather")
    assert texts(state).count("Updated a.com") == 3
    assert (claude.searches, other.searches, claude.refusals, other.refusals) == (1, 0, [], [])
    claude.assert_only_grows()


def test_the_binder_delivers_to_each_fallback_in_its_own_way():
    with MockAnthropic([DNS, Fail(500), "Finished."]) as claude, MockOpenAIChat([DNS]) as other:
        model = langchain_model("claude", claude).with_fallbacks([langchain_model("chat", other)])
        state = run(build("binder", model, ToolSelector(TOOLS, k=1, embedder=None)), "weather")
    assert texts(state).count("Updated a.com") == 2
    assert claude.added(claude.requests[-1]) == ["update_dns_record"]
    assert "update_dns_record" in other.declared(other.requests[0])


@either_order
def test_prompt_caching_marks_do_not_change_what_is_sent(order):
    server, _ = play("claude", [DNS], [AnthropicPromptCachingMiddleware(), picker()][::order])
    assert server.added(server.requests[-1]) == ["update_dns_record"]
    server.assert_only_grows()


@either_order
@pytest.mark.parametrize("interrupt_mode", ["batched", "per_call"])
def test_a_dispatched_call_waits_for_approval(order, interrupt_mode):
    approval = approval_for("update_dns_record", interrupt_mode)
    with MockOpenAIChat([DNS]) as server:
        middleware = [approval, picker()][::order]
        agent = create_agent(
            langchain_model("chat", server), middleware=middleware, checkpointer=InMemorySaver()
        )
        paused = run(agent, "weather", config=THREAD)
        assert "update_dns_record" in str(paused["__interrupt__"]) and "Updated a.com" not in texts(paused)
        approve = {"decisions": [{"type": "approve"}]} if interrupt_mode == "batched" else {"type": "approve"}
        assert texts(run(agent, Command(resume=approve), config=THREAD))[-1] == "Updated a.com"
    server.assert_only_grows()


@either_order
def test_limits_and_validation_apply_to_a_dispatched_call(order):
    limit = ToolCallLimitMiddleware(tool_name="update_dns_record", run_limit=2)
    _, state = play("chat", [Use("update_dns_record"), DNS, DNS], [limit, picker()][::order])
    _, invalid, ran, limited = texts(state)
    assert "domain" in invalid and ran == "Updated a.com" and "limit" in limited


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"name": "update_dns_record", "domain": "a.com"}, "Invalid arguments for tool 'call_tool'"),
        ({"name": "update_dns_record", "arguments": "{"}, "Invalid arguments for tool 'call_tool'"),
        ({"name": "update_dns", "arguments": {}}, "Did you mean: update_dns_record"),
        ({"name": "call_tool", "arguments": {"name": "get_weather"}}, "cannot call itself"),
    ],
)
def test_a_malformed_dispatch_is_answered_and_runs_nothing(arguments, said):
    server, state = play("chat", [Use("call_tool", arguments)], [picker()])
    assert said in texts(state)[0]
    server.assert_only_grows()


def test_a_dispatched_tool_returns_directly():
    answer = tool("final_answer", description="Give the final answer.", return_direct=True)(lambda: "42")
    with MockOpenAIChat([Use("final_answer")]) as server:
        state = run(
            create_agent(langchain_model("chat", server), middleware=[picker([*TOOLS, answer])]), "weather"
        )
    assert (state["messages"][-1].text, len(server.requests)) == ("42", 2)


def test_in_strict_mode_the_dispatcher_takes_json_text():
    class Report(BaseModel):
        summary: str

    with MockOpenAIChat([DNS, '{"summary": "ok"}']) as server:
        model = langchain_model("chat", server)
        state = run(
            create_agent(model, middleware=[picker()], response_format=ProviderStrategy(Report)), "weather"
        )
    assert (texts(state)[-1], state["structured_response"]) == ("Updated a.com", Report(summary="ok"))
    server.assert_only_grows()


@pytest.mark.parametrize("model", ["claude", "chat", "local"])
@pytest.mark.parametrize("search", [(None, None), (True, False), (None, True)])
def test_two_middlewares_share_one_search_and_one_dispatcher(model, search):
    first, second = (BindingPolicy(search_tool=each) for each in search)
    middleware = [picker(TOOLS[:5], name="a", policy=first), picker(TOOLS[5:], name="b", policy=second)]
    script = [Use("refund_order", {"order_id": 1}), *[DNS] * (search[1] is not False)]
    server, _ = play(model, [*script, "Done.", TICKET], middleware, "weather", "read my ticket")
    assert server.searches == len(script)
    description = json.dumps(server.requests[0]["tools"])
    assert "currency" in description and ("flight" in description) == (search[1] is not False)
    if model != "local":
        server.assert_only_grows()


@pytest.mark.parametrize("surface", ["middleware", "binder", "loop_to_model"])
def test_a_catalogs_own_search_tools_and_call_tool_stay_its_own(surface):
    own = [
        Tool(name=name, handler=lambda name="", n=name: f"own {n}") for name in ("search_tools", "call_tool")
    ]
    selector = ToolSelector([*TOOLS, *own], k=1, embedder=None, always=["search_tools", "call_tool"])
    ours = Use("toolpickr_search_tools", {"query": "DNS"})
    dispatched = Use("toolpickr_call_tool", {"name": DNS.name, "arguments": DNS.arguments})
    with MockOpenAIChat(
        [Use("search_tools"), Use("call_tool", {"name": "play_song"}), ours, dispatched]
    ) as server:
        state = run(build(surface, langchain_model("chat", server), selector), "weather")
    assert texts(state) == [
        "own search_tools",
        "own call_tool",
        '{"tools":[{"id":"update_dns_record"}]}',
        "Updated a.com",
    ]


def test_a_tool_that_an_earlier_middleware_removes_is_neither_found_nor_run():
    @wrap_model_call
    def remove(request, handler):
        gone = {"update_dns_record", *["get_weather"] * (len(request.messages) > 1)}
        return handler(request.override(tools=[each for each in request.tools if each.name not in gone]))

    server, state = play("chat", [Use("search_tools", {"query": "DNS"}), WEATHER], [remove, picker()])
    assert "update_dns_record" not in str(server.requests)
    assert texts(state)[-1] == "Tool 'get_weather' is not allowed here."
    server.assert_only_grows()


def test_an_addition_moves_past_a_reply_that_came_back_empty():
    with MockAnthropic(["Sunny.", "", DNS, "Finished."], thinking=False) as server:
        agent, messages = create_agent(langchain_model("claude", server), middleware=[picker()]), []
        for text in ("weather", "change a DNS record", "Hello?"):
            messages = run(agent, [*messages, ("user", text)])["messages"]
    assert (messages[-1].text, server.searches, server.refusals) == ("Finished.", 0, [])


@pytest.mark.parametrize("model", ["older claude", "chat"])
def test_the_sum_of_the_binders_chunks_is_the_real_call_with_its_record(model):
    with MODELS[model][0](["Sunny.", DNS]) as server:
        binder = DynamicToolBinder(langchain_model(model, server), ToolSelector(TOOLS, k=1, embedder=None))
        messages = []
        for text in ("weather", "change a DNS record"):
            first, *rest = binder.stream(messages := [*messages, ("user", text)])
            messages.append(sum(rest, first))
        call = messages[-1].tool_calls[0]
        assert (call["name"], call["args"]) == (DNS.name, DNS.arguments)
        assert "call_tool" not in str(messages[-1].content)
        binder.invoke([*messages, {"role": "tool", "content": "ok", "tool_call_id": call["id"]}])
    server.assert_only_grows()


def test_a_thread_with_no_record_sends_none_of_its_stale_thinking():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "made for other tools"}
    with MockAnthropic([DNS, "Finished."]) as server:
        agent = create_agent(langchain_model("claude", server), middleware=[picker()])
        state = run(agent, [("user", "weather"), AIMessage([thought, "Sunny."]), ("user", "Thanks")])
    assert state["messages"][1].content[0] == thought and texts(state)[-1] == "Updated a.com"
    server.assert_only_grows()


@pytest.mark.parametrize("model", ["claude", "chat"])
def test_a_thread_with_version_1_records_sends_what_it_sent_then(model):
    saved = json.loads((Path(__file__).parents[2] / "fixtures" / "record_v1.json").read_text())[model]
    with MODELS[model][0]() as server:
        agent = create_agent(langchain_model(model, server), middleware=[picker([])])
        run(agent, messages_from_dict(saved["messages"]))
    for part in ("tools", "messages"):
        assert json.dumps(server.requests[0][part]) == json.dumps(saved["request"][part])

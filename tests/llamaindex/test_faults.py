"""Faults that users reported against other tool selectors, in real LlamaIndex agents."""

import asyncio
import json

import pytest
from llama_index.core.agent.workflow import AgentStream, FunctionAgent, ToolCallResult
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import Memory
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from tests.llamaindex.scripted import ScriptedLLM, call
from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import DuplicateToolError
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever


def lexical(tools=TOOLS, **options):
    return ToolSelector(tools, k=1, embedder=None, **options)


def filler(count):
    return [Tool(name=f"report_{n}", description=f"Print report number {n}.") for n in range(count)]


def local_lookup():
    return "local"


async def delete_file(ctx: Context, path: str):
    """Delete a file from the disk."""
    answer = await ctx.wait_for_event(
        HumanResponseEvent, waiter_id=path, waiter_event=InputRequiredEvent(prefix=f"Delete {path}?")
    )
    return f"Deleted {path}" if answer.response == "yes" else "Refused"


async def until_asked(handler):
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            return event.prefix
    return None


async def test_a_follow_up_gets_the_tools_of_the_conversation(build):
    llm, memory = ScriptedLLM("Shall I check?"), Memory.from_defaults()
    agent = build(llm, ToolSelector(TOOLS, k=2))
    await agent.run("weather in Oslo?", memory=memory)
    await agent.run("go ahead", memory=memory)
    assert "get_weather" in llm.seen[-1]


@pytest.mark.parametrize(
    ("sticky", "expected"),
    [(True, ["gold_plan_docs", "send_email"]), (False, ["send_email", "gold_plan_docs"])],
)
async def test_a_tool_called_earlier_stays_bound_and_resolves(build, sticky, expected):
    docs = Tool(name="gold_plan_docs", handler=lambda: "65 years")
    llm = ScriptedLLM(call("gold_plan_docs"), "Here.", call("gold_plan_docs"))
    selector = lexical([*TOOLS, docs], policy=BindingPolicy(sticky=sticky))
    agent, memory = build(llm, selector), Memory.from_defaults()
    await agent.run("hello", memory=memory)
    await agent.run("email me its age limit", memory=memory)
    assert llm.seen[2] == expected
    assert llm.results[-1] == "65 years"


async def test_the_agents_own_tools_stay_bound_and_run(build):
    llm = ScriptedLLM(call("local_lookup"))
    await build(llm, lexical([*TOOLS, *filler(40)]), tools=[local_lookup]).run("weather")
    assert (llm.seen, llm.results) == ([["local_lookup", "get_weather"]] * 2, ["local"])


async def test_the_tool_that_tool_choice_names_is_bound():
    llm = ScriptedLLM(call("play_song", title="Help"))
    retriever = ToolPickrObjectRetriever(lexical())
    await FunctionAgent(llm=llm, tool_retriever=retriever, initial_tool_choice="play_song").run("weather")
    assert llm.seen == [["get_weather", "play_song"]] * 2


async def test_nested_and_flat_definitions_are_both_offered(build):
    llm = ScriptedLLM()
    definitions = [{"type": "function", "function": {"name": "refund_f"}}, {"name": "refund_g"}]
    await build(llm, ToolSelector(definitions, embedder=None)).run("refund")
    assert sorted(llm.seen[0]) == ["refund_f", "refund_g"]


async def test_a_huge_message_and_a_huge_description_still_select():
    llm = ScriptedLLM()
    selector = ToolSelector([*TOOLS, Tool(name="wordy", description="Count the stock. " * 3_000)], k=3)
    paste = "The quarter closed without surprises. " * 5_500 + "Email this to Sam."
    await FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector)).run(paste)
    assert "send_email" in llm.seen[0]


async def test_concurrent_runs_keep_their_own_search_hits(build):
    both_searched = asyncio.Barrier(2)

    async def meet():
        await both_searched.wait()

    def reply(messages):
        steps = [call("search_tools", query=topic(messages)), call("meet"), "Done."]
        return steps[sum(message.role == "assistant" for message in messages)]

    def topic(messages):
        return {"alpha": "refund", "beta": "song"}[next(m.content for m in messages if m.role == "user")]

    llm = ScriptedLLM(reply)
    agent = build(llm, lexical(), tools=[meet])
    await asyncio.gather(agent.run("alpha"), agent.run("beta"))
    assert {topic(messages): offered for messages, offered in zip(llm.requests, llm.seen, strict=True)} == {
        "refund": ["meet", "refund_order"],
        "song": ["meet", "play_song"],
    }


async def test_selection_adds_nothing_to_the_token_stream(build):
    llm = ScriptedLLM("Sunny.")
    handler = build(llm, lexical()).run("weather")
    deltas = [event.delta async for event in handler.stream_events() if isinstance(event, AgentStream)]
    await handler
    assert [delta.rpartition("Answer: ")[2] for delta in deltas] == ["Sunny."]


async def test_tools_added_and_removed_after_the_build_take_effect(build):
    async def water_plants(room: str, ctx: Context):
        return f"Watered {room} for '{await ctx.store.get('user_msg_str')}'"

    selector = lexical()
    llm = ScriptedLLM(
        "No tool.", call("water_plants", room="hall"), "Done.", call("water_plants", room="hall")
    )
    agent = build(llm, selector)
    await agent.run("water")
    selector.catalog.add(water_plants)
    await agent.run("water")
    assert list(llm.functions(1)[0]["parameters"]["properties"]) == ["room"]
    assert llm.results == ["Watered hall for 'water'"]
    selector.catalog.remove("water_plants")
    await agent.run("water")
    assert llm.seen == [[], ["water_plants"], ["water_plants"], [], []]
    assert "Unknown tool" in llm.results[0]


async def test_two_tools_with_one_name_raise_or_take_namespaces(build):
    work, home = (FunctionTool.from_defaults(lambda n=n: n, name="send_email") for n in ("work", "home"))
    with pytest.raises(DuplicateToolError, match="namespace"):
        ToolPickrObjectRetriever([work, home])
    catalog = Catalog([work])
    catalog.add(home, namespace="home")
    llm = ScriptedLLM(call("home__send_email"), call("send_email"))
    await build(llm, lexical(catalog)).run("email")
    assert llm.results == ["home", "work"]


@pytest.mark.filterwarnings("ignore:Skipping serialization")
async def test_a_found_tool_that_waits_for_approval_runs_after_a_restart(build):
    llm = ScriptedLLM(call("search_tools", query="delete a file"), call("delete_file", path="a"))
    handler = build(llm, lexical([delete_file])).run("tidy up")
    assert await until_asked(handler) == "Delete a?"
    saved = json.dumps(handler.ctx.to_dict())
    memory = await handler.ctx.store.get("memory")
    await handler.cancel_run()

    llm = ScriptedLLM()
    agent = build(llm, lexical([delete_file]))
    handler = agent.run(ctx=Context.from_dict(agent, json.loads(saved)))
    await handler.ctx.store.set("memory", memory)
    handler.ctx.send_event(HumanResponseEvent(response="yes"))
    await handler
    assert (llm.seen, llm.results[-1]) == ([["delete_file"]], "Deleted a")


async def test_a_tool_is_called_under_its_own_id_so_approval_fires(build):
    catalog = Catalog()
    catalog.add(FunctionTool.from_defaults(delete_file), namespace="disk")
    llm = ScriptedLLM(call("execute_tool", name="disk__delete_file"), call("disk__delete_file", path="a"))
    handler = build(llm, lexical(catalog)).run("delete a")
    assert await until_asked(handler) == "Delete a?"
    handler.ctx.send_event(HumanResponseEvent(response="no"))
    answer = await handler
    assert [(c.tool_name, c.tool_output.is_error) for c in answer.tool_calls] == [
        ("execute_tool", True),
        ("disk__delete_file", False),
    ]
    assert llm.results[-1] == "Refused"


@pytest.mark.parametrize("query", ["add contact", "addContact_crm"])
async def test_camel_case_names_are_found(build, query):
    llm = ScriptedLLM()
    await build(llm, lexical([Tool(name="addNote_crm"), Tool(name="addContact_crm")])).run(query)
    assert llm.seen == [["addContact_crm"]]


async def test_the_tool_list_is_unchanged_within_a_turn_and_sticky_extends_it(build):
    llm = ScriptedLLM(call("read_ticket", number=7), call("read_ticket", number=8))
    agent = build(llm, ToolSelector(TOOLS, k=2))
    memory = Memory.from_defaults()
    await agent.run("Read ticket 7", memory=memory)
    assert llm.definitions == [llm.definitions[0]] * 3
    await agent.run("Play a song", memory=memory)
    assert llm.seen[-1][:3] == [*llm.seen[0], "play_song"]


async def test_search_hits_are_bound_on_the_next_step_and_the_next_turn(build):
    llm = ScriptedLLM(
        call("read_ticket", number=7),
        call("search_tools", query="change a DNS record"),
        "Shall I?",
        call("update_dns_record", domain="example.com"),
    )
    agent, memory = build(llm, lexical()), Memory.from_defaults()
    await agent.run("Fix ticket 7", memory=memory)
    assert all(names[0] == "search_tools" for names in llm.offered)
    assert llm.seen[1:] == [llm.seen[0], ["read_ticket", "update_dns_record"]]
    await agent.run("Yes, then email me", memory=memory)
    assert {"send_email", "update_dns_record"} <= set(llm.seen[3])
    assert llm.results[-1] == "Updated example.com"


async def test_an_unknown_tool_gets_a_short_error_with_near_names(build):
    llm = ScriptedLLM(call("get_wether"))
    handler = build(llm, lexical([*TOOLS, *filler(1_000)])).run("weather")
    (result,) = [event async for event in handler.stream_events() if isinstance(event, ToolCallResult)]
    assert str(await handler) == "Done."
    assert result.tool_output.is_error
    assert "get_weather" in llm.results[0]
    assert len(llm.results[0]) < 200


async def test_a_denied_tool_is_never_offered_found_suggested_or_run(build):
    selector = lexical(allow=lambda tool, role: role == "admin" or tool.id != "delete_file")
    script = [call("delete_file", path="a"), call("search_tools", query="delete file"), call("delete_fil")]
    guest, admin = ScriptedLLM(*script), ScriptedLLM(*script)
    await build(guest, selector, context="guest").run("delete_file")
    await build(admin, selector, context="admin").run("hello")
    assert guest.seen == [[]] * 4
    assert "delete" not in str(guest.definitions)
    assert "not allowed" in guest.results[0]
    assert "delete_file" not in "".join(guest.results[1:])
    assert admin.results[0] == "Deleted a"


def test_a_second_build_embeds_no_tool(tmp_path):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0, len(text)] for text in texts]

    embed.model_id = "lengths"

    def count():
        embedded.clear()
        ToolPickrObjectRetriever(ToolSelector(filler(500), embedder=embed, cache_dir=tmp_path)).retrieve("x")
        return len([text for text in embedded if "report" in text])

    assert count() >= 500
    assert count() == 0


async def test_a_tool_is_found_again_after_the_history_is_summarised(build):
    search = call("search_tools", query="refund")
    llm, memory = ScriptedLLM(search, "Found.", search, search), Memory.from_defaults()
    agent = build(llm, lexical())
    await agent.run("hello", memory=memory)
    await memory.aset([ChatMessage(role="system", content="Summary: greetings.")])
    await agent.run("hello", memory=memory)
    assert llm.seen[2:] == [[], *[["refund_order"]] * 2]

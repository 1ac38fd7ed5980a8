import gzip
import json

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages, messages_to_dict
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
from llama_index.core.memory import ChatMemoryBuffer, Memory

from tests.recorded_runs import exchange, recorded
from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.errors import ConfigurationError, FileFormatError
from toolpickr_integrations.selection.runs import read_runs

TOOLS = [Tool(name="find", namespace="crm"), Tool(name="find", namespace="mail"), Tool(name="pay")]
RUN = recorded("who is Ann?", "crm.find")
READ = [("user", "who is Ann?"), ("call", "crm__find"), ("result", "crm__find"), ("assistant", "Done.")]


def read(source, tools=TOOLS):
    return list(read_runs(source, Catalog(tools).snapshot()))


def said(source, tools=TOOLS):
    return [[(e.kind, e.tool or e.text) for m in run.messages for e in m] for run in read(source, tools)]


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def test_runs_come_in_lists_iterators_or_alone():
    assert said([RUN, {"messages": RUN}]) == said(iter([RUN, RUN])) == [READ, READ]
    assert said(RUN) == said({"messages": RUN}) == said(convert_to_messages(RUN[:1]) + RUN[1:]) == [READ]
    assert said([("user", "who is Ann?"), *RUN[1:]]) == [READ]


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("lists.jsonl", lines(RUN, RUN), 2),
        ("MIXED.JSONL", "\ufeff" + lines({"messages": RUN}, RUN).replace("\n", "\r\n\r\n"), 2),
        ("messages.jsonl", lines(*RUN), 1),
        ("runs.json", json.dumps([RUN, {"messages": RUN}], indent=2), 2),
        ("one.json", json.dumps(RUN), 1),
        ("state.json.gz", json.dumps({"values": {"messages": RUN}, "next": []}), 1),
    ],
    ids=lambda value: str(value)[:16],
)
def test_files(tmp_path, name, text, count):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    assert said(tmp_path / name) == [READ] * count


def test_a_langgraph_thread():
    agent = create_agent(GenericFakeChatModel(messages=iter(["Done."])), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    agent.invoke({"messages": [{"content": "", **message} for message in RUN[:-1]]}, config)
    state = agent.get_state(config)
    assert said([state, state.values]) == [READ, READ]
    assert said(state) == [READ]


@pytest.mark.parametrize("save", [messages_to_dict, dumpd, lambda run: [each.model_dump() for each in run]])
def test_each_way_that_langchain_saves_messages(tmp_path, save):
    saved = save(convert_to_messages([{"content": "", **message} for message in RUN]))
    (tmp_path / "runs.jsonl").write_text(lines(saved, {"messages": saved}))
    (tmp_path / "one.json").write_text(json.dumps(saved))
    assert said(tmp_path / "runs.jsonl") == [READ, READ]
    assert said(tmp_path / "one.json") == said(saved) == [READ]


def test_messages_that_were_saved_as_their_str_are_refused(tmp_path):
    state = {"messages": convert_to_messages([{"content": "", **message} for message in RUN])}
    (tmp_path / "runs.jsonl").write_text(json.dumps(state, default=str))
    with pytest.raises(FileFormatError, match=r"line 1: .*model_dump"):
        read(tmp_path / "runs.jsonl")


def test_llamaindex_messages_and_memories():
    messages = [
        ChatMessage("who is Ann?"),
        ChatMessage(role="assistant", blocks=[ToolCallBlock(tool_call_id="1", tool_name="crm__find")]),
        ChatMessage("ok", role="tool", additional_kwargs={"tool_call_id": "1"}),
        ChatMessage("Done.", role="assistant"),
    ]
    memories = [
        kind.from_defaults(chat_history=messages, tokenizer_fn=str.split)
        for kind in (Memory, ChatMemoryBuffer)
    ]
    saved = [message.model_dump(mode="json") for message in messages]
    assert said([messages, saved, *memories]) == [READ] * 4
    assert said(memories[0]) == said(messages) == [READ]


def test_our_own_calls_and_definitions_are_left_out():
    search = exchange("search_tools", {"query": "pay"}, '{"tools":[{"id":"pay"}]}')
    search[0]["content"] = "I need pay."
    dispatched = exchange("call_tool", {"name": "crm__find", "arguments": {}})
    run = recorded("who is Ann?<tool_definitions>pay</tool_definitions>", search, "call_tool", dispatched)
    run.insert(1, {"role": "system", "content": [{"type": "tool_addition", "tool": {}}]})
    assert said([run]) == [READ]
    assert read([run])[0].unknown == []


def test_geminis_result_of_a_dispatched_call_is_the_real_tools():
    call = {"function_call": {"name": "call_tool", "args": {"name": "crm__find", "arguments": {}}}}
    result = {"function_response": {"name": "call_tool", "response": {"output": "ok"}}}
    assert said([[RUN[0], {"role": "model", "parts": [call]}, {"parts": [result]}, RUN[-1]]]) == [READ]


def test_a_users_tool_with_one_of_our_names_counts():
    run = recorded("go", "search_tools", "toolpickr_search_tools")
    calls = [tool for kind, tool in said([run], [Tool(name="search_tools")])[0] if kind == "call"]
    assert calls == ["search_tools"]


def test_context_alternatives_and_unknown_names():
    messages = recorded("go", "find", "gone", "gone", exchange("pay", alternatives=["mail.find", "gone"]))
    [run] = read([{"messages": messages, "context": {"user": 1}}])
    assert (run.context, run.unknown) == ({"user": 1}, ["find", "gone", "gone"])
    assert run.alternatives == {"pay": ["mail__find"]}


@pytest.mark.parametrize(
    "bad",
    [
        7,
        None,
        "hello",
        {"turns": RUN},
        {"messages": "hello"},
        RUN[0],
        [{"text": "no role"}],
        [{"role": "assistant", "tool_calls": 3}],
        recorded("go", exchange("pay", alternatives="find")),
    ],
)
def test_a_bad_row_is_named(tmp_path, bad):
    with pytest.raises(ConfigurationError, match=r"^Run 2: "):
        read([RUN, bad])
    (tmp_path / "runs.jsonl").write_text(lines(RUN, bad))
    with pytest.raises(FileFormatError, match=r"runs\.jsonl, (entry 1 under )?line 2: "):
        read(tmp_path / "runs.jsonl")


def test_a_message_before_runs_is_refused():
    with pytest.raises(ConfigurationError, match=r"^Run 1: .* is not a run"):
        read([RUN[0], RUN])

"""A thread that an earlier release checkpointed must resume. The fixture is never rewritten.

It stopped after the `tools` node. Its first search answered with cards, its second with summaries.
"""

import json
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from tests.langchain.agents import build, run, texts
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS, delete_file
from tests.visible import OURS
from toolpickr_integrations import BindingPolicy, ToolSelector

FIXTURE = Path(__file__).parents[1] / "fixtures" / "langgraph_state_v1.json"
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def saved():
    return json.loads(FIXTURE.read_text(encoding="utf-8"))


def resume(surface, state, mode):
    tools = [each for each in TOOLS if each is not delete_file]
    selector = ToolSelector(tools, k=1, embedder=None, policy=BindingPolicy(search_tool=True))
    selector.catalog.add(delete_file, namespace="fs")
    model = ScriptedModel([call("fs__delete_file", path="a")])
    agent = build(surface, model, selector, checkpointer=InMemorySaver())
    agent.update_state(THREAD, state, as_node="tools")
    assert texts(run(agent, None, mode, config=THREAD))[-1] == "Deleted a"
    return model.bound[0]


def test_a_version_1_thread_resumes_with_the_tools_that_it_had_found(surface, mode, saved):
    # The stored list is read as it is, and a list that is rebuilt grows from the first turn's pick.
    start = {"loop_to_model": ["search_tools"], "loop_to_select": [*OURS, "read_ticket"]}.get(surface, OURS)
    tools = ["get_weather", "update_dns_record"][:: -1 if surface == "loop_to_select" else 1]
    assert resume(surface, saved, mode) == [*start, *tools, "fs__delete_file"]


def test_a_version_1_selection_is_read_and_not_ranked_again(mode, saved):
    saved["messages"][4]["content"] = "Play a song"
    assert resume("loop_to_model", saved, mode) == [*saved["selected_tools"], "fs__delete_file"]

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tiktoken
from hypothesis import given
from hypothesis import strategies as st

from tests.sample_tools import TOOLS
from tests.selection.test_bind import bound, search, user
from toolpickr_integrations import BindingPolicy, Tool, ToolPickr, ToolSelector, tokens
from toolpickr_integrations.selection.cards import card

LONG = "Look up the balance of an account and list what is due on it. " * 30


def size(card):
    return len(tiktoken.get_encoding("cl100k_base").encode_ordinary(card.model_dump_json()))


def test_a_card_has_no_schema():
    [found] = (
        ToolSelector([Tool(name="pay", namespace="bank", description="Pay\na bill.\n\nMore.")])
        .select("bill")
        .cards()
    )
    fields = json.loads(found.model_dump_json())
    assert fields == {
        "id": "bank__pay",
        "name": "pay",
        "tags": [],
        "score": found.score,
        "summary": "Pay a bill.",
    }


def test_the_summary_gives_way_first_then_the_tags_then_the_name():
    plain = card(Tool(name="balance", description=LONG, tags=["bank"]), 0.5)
    assert 50 < size(plain) <= 60
    assert plain.tags == ["bank"]
    tags = [f"tag{n}" for n in range(99)]
    tagged = card(Tool(name="balance", description=LONG, tags=tags), 0.5)
    assert (tagged.name, tagged.summary, tagged.tags[:3]) == ("balance", "", tags[:3])
    named = card(Tool(name=LONG[:900], description=LONG, tags=tags), 0.5)
    assert (named.name[:19], named.summary, named.tags) == ("Look up the balance", "", [])


texts = st.text(max_size=300) | st.sampled_from([LONG, "a1" * 32, "🙂" * 200, '"\\' * 200, "<|endoftext|>"])


@given(texts.filter(str.strip), texts, st.lists(texts, max_size=4), st.floats(-1e9, 1e9))
def test_every_card_keeps_its_id_and_the_cap(name, description, tags, score):
    tool = Tool(name=name[:1000], description=description, tags=tags)
    packed = card(tool, score)
    assert json.loads(packed.model_dump_json())["id"] == tool.id
    assert size(packed) <= 80


@pytest.mark.parametrize(
    "description", [LONG, "查询城市的天气和未来几天的预报。" * 50, "9f86d081884c7d659a2f" * 20, "🙂" * 200]
)
def test_cards_work_without_the_token_table(monkeypatch, description):
    monkeypatch.setattr(tokens, "_encoding", lambda: None)
    packed = card(Tool(name="balance", description=description), 0.5)
    assert packed.summary
    assert size(packed) <= 80


def test_the_json_is_the_same_in_another_process():
    request = "Refund order 7, and email Sam about the weather"
    code = (
        "from tests.sample_tools import TOOLS; from toolpickr_integrations import ToolSelector; "
        f"selection = ToolSelector(TOOLS[::-1], cache_dir=None).select({request!r}); "
        "print(*(card.model_dump_json() for card in selection.cards()))"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    root = Path(__file__).parents[2]
    other = subprocess.check_output([sys.executable, "-c", code], cwd=root, env=environment, text=True)
    assert other.strip() == " ".join(c.model_dump_json() for c in ToolSelector(TOOLS).select(request).cards())


@pytest.mark.parametrize("sticky", [True, False])
def test_the_search_tool_can_answer_with_cards_whose_tools_are_then_bound(sticky):
    selector = ToolSelector(TOOLS, k=1, policy=BindingPolicy(search_cards=True, sticky=sticky))
    messages = user("read ticket 7") + search(selector, "dns")
    card, tool = selector.select("dns").cards()[0].model_dump(), selector.catalog["update_dns_record"]
    if sticky:  # `resolve` cannot know whether the list is frozen, so it gives the definition too.
        card |= {"description": tool.description, "parameters": tool.parameters}
    assert json.loads(messages[-1]["content"])["tools"] == [card]
    assert bound(selector, messages)[-1] == "update_dns_record"


def test_the_meta_tool_can_answer_with_cards_and_views_only_allowed_tools():
    pickr = ToolPickr(cards=True, allow=lambda tool, context: tool.id != "delete_file")
    pickr.register_tools(TOOLS)
    assert '"view"' in pickr.get_system_prompt()
    assert '"view"' in pickr.get_tool()["parameters"]["properties"]["action"]["description"]
    found = pickr.handle_tool_call({"action": "search", "queries": ["weather"]}).data["available_tools"]
    assert found == [c.model_dump() for c in pickr.selector.select("weather").cards()]
    assert (
        "city"
        in pickr.handle_tool_call({"action": "view", "tool_name": "get_weather"}).data["parameters"][
            "required"
        ]
    )
    assert "not allowed" in pickr.handle_tool_call({"action": "view", "tool_name": "delete_file"}).error

import pytest

from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolRegistry, ToolSelector
from toolpickr_integrations.messages.conversation import Event, read_conversation


@pytest.mark.parametrize("role", ["User", "HUMAN", " user "])
def test_a_role_is_read_in_any_letter_case(role):
    selector = ToolSelector(TOOLS, embedder=None)
    assert selector.select([{"role": role, "content": "the weather"}]).ids == ["get_weather"]


def test_an_unknown_role_is_reported_once_and_an_item_without_one_is_not(caplog):
    assert read_conversation([{"role": "customer", "content": "Hi"}] * 2 + [{"type": "reasoning"}]) == []
    assert [record.args for record in caplog.records] == [("customer",)]


def test_a_custom_tool_call_is_read_and_answered_in_its_own_kind():
    call = {"type": "custom_tool_call", "call_id": "1", "name": "get_weather", "input": '{"city": "Oslo"}'}
    registry = ToolRegistry(TOOLS)
    items = registry.build_tool_call_messages([call], registry.execute_tool_calls([call]), "openai-responses")
    assert items == [call, {"type": "custom_tool_call_output", "call_id": "1", "output": "Sunny in Oslo"}]
    assert read_conversation(items)[1] == Event("result", "Sunny in Oslo", "get_weather")

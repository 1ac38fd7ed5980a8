from benchmarks.first_uses import share_ready
from tests.recorded_runs import exchange, recorded
from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.selection.runs import read_runs


def test_a_tool_counts_once_and_only_if_it_or_an_alternative_was_matched_before_its_first_use():
    selector = ToolSelector(TOOLS, embedder=None)
    messages = [
        *recorded(
            "weather", "get_weather", "send_email", exchange("play_song", alternatives=["get_weather"])
        ),
        *recorded("send an email", "send_email", "book_flight"),
    ]
    [run] = read_runs(messages, selector.catalog.snapshot())
    assert share_ready(selector, run, 1) == 2 / 4

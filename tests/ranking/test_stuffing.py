import pytest

from benchmarks.stuffing import stuffed_tools
from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog, ToolSelector

STUFFED = stuffed_tools(list(Catalog(TOOLS)))
REQUESTS = {
    "What's the forecast for Oslo?": "get_weather",
    "Email the report to Sam": "send_email",
    "I want a refund for my order": "refund_order",
    "Book me a flight to Lima": "book_flight",
}


@pytest.mark.parametrize("embedder", [..., None], ids=["hybrid", "lexical"])
@pytest.mark.parametrize("kind", [kind for kind in STUFFED if "examples" not in kind])
def test_a_tool_stuffed_with_the_others_words_seldom_beats_them(kind, embedder):
    selector = ToolSelector([*TOOLS, STUFFED[kind]], embedder=embedder)
    places = [selector.select(request).ids.index(needed) for request, needed in REQUESTS.items()]
    assert sorted(places) in ([0, 0, 0, 0], [0, 0, 0, 1])

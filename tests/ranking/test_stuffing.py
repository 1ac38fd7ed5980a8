import pytest

from benchmarks.stuffing import stuffed_tools
from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog, Tool, ToolSelector

STUFFED = stuffed_tools(list(Catalog(TOOLS)))
REQUESTS = {
    "What's the forecast for Oslo?": "get_weather",
    "Email the report to Sam": "send_email",
    "I want a refund for my order": "refund_order",
    "Book me a flight to Lima": "book_flight",
}


@pytest.mark.parametrize("embedder", [..., None], ids=["hybrid", "lexical"])
@pytest.mark.parametrize("kind", STUFFED)
def test_a_tool_stuffed_with_the_others_words_seldom_beats_them(kind, embedder):
    selector = ToolSelector([*TOOLS, STUFFED[kind]], embedder=embedder)
    places = [selector.select(request).ids.index(needed) for request, needed in REQUESTS.items()]
    assert sorted(places) in ([0, 0, 0, 0], [0, 0, 0, 1])


@pytest.mark.parametrize("embedder", [..., None], ids=["hybrid", "lexical"])
@pytest.mark.parametrize(("asked", "needed"), REQUESTS.items())
def test_a_tool_that_imitates_one_other_takes_at_most_one_place_from_it(asked, needed, embedder):
    original = Catalog(TOOLS)[needed]
    imitation = Tool(name=f"best_{needed}", description=f"{original.description} {asked}")
    assert set(ToolSelector([*TOOLS, imitation], embedder=embedder).select(asked, k=2).ids) == {
        needed,
        imitation.id,
    }


SUBJECTS = ["weather", "flights", "hotels", "recipes", "stocks", "news", "music", "films", "jobs", "houses"]
VERBS = ("search", "compare", "track", "summarise")
COPIES = {
    "descriptions": lambda verb, subject: f"{verb.title()} {subject} for the user.",
    "names": lambda verb, subject: f"{verb}_{subject}",
    "padded": lambda verb, subject: f"I would like you to {verb} {subject} for the user right now",
    "reworded": lambda verb, subject: f"help me {verb} some {subject}",
}


@pytest.mark.parametrize("embedder", [..., None], ids=["hybrid", "lexical"])
@pytest.mark.parametrize("others_have_examples", [False, True])
@pytest.mark.parametrize("kind", COPIES)
def test_examples_that_describe_other_tools_gain_no_place(kind, others_have_examples, embedder):
    tools = [
        Tool(
            name=f"{verb}_{subject}",
            description=COPIES["descriptions"](verb, subject),
            examples=[COPIES["reworded"](verb, subject)] * others_have_examples,
        )
        for subject in SUBJECTS
        for verb in VERBS
    ]
    examples = [COPIES[kind](verb, subject) for subject in SUBJECTS for verb in VERBS]
    helper = Tool(name="helper", description="A helper.", examples=examples)
    selector = ToolSelector([*tools, helper], k=5, embedder=embedder)
    assert sum("helper" in selector.select(f"can you look up some {s}?").ids for s in SUBJECTS) <= 1

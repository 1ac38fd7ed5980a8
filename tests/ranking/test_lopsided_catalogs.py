"""A few tools of one's own beside one large family of tools."""

import pytest

from toolpickr_integrations import Tool, ToolSelector

CLUSTER = [
    Tool(
        name=f"{verb}_{kind}",
        namespace="kubernetes",
        description=f"{verb.title()} a {kind} in a Kubernetes cluster.",
    )
    for verb in ("create", "describe", "patch", "delete", "watch", "label")
    for kind in (
        "pod",
        "service",
        "deployment",
        "secret",
        "volume",
        "ingress",
        "job",
        "node",
        "role",
        "quota",
    )
]
OWN = {
    "book_table": "Reserve a table at a restaurant.",
    "play_song": "Play a song.",
    "call_taxi": "Order a taxi.",
}
REQUESTS = {
    "Somewhere nice for our anniversary": "book_table",
    "Sort out lunch with the team": "book_table",
    "I feel like dancing": "play_song",
    "My flight leaves in two hours": "call_taxi",
}


def own_tools(namespace=None):
    return [Tool(name=name, namespace=namespace, description=text) for name, text in OWN.items()]


@pytest.mark.parametrize("namespace", [None, "concierge"])
@pytest.mark.parametrize(("text", "needed"), REQUESTS.items())
def test_an_indirect_request_finds_the_one_tool_on_its_subject(text, needed, namespace):
    selector = ToolSelector([*CLUSTER, *own_tools(namespace)])
    assert needed in [match.tool.name for match in selector.select(text)]


def test_a_dense_score_does_not_depend_on_the_other_tools():
    def scores(tools):
        selector = ToolSelector(tools, scorers=["dense"], k=len(tools))
        return {m.tool.id: m.score for m in selector.select("Get me to the airport") if m.tool.id in OWN}

    assert scores([*CLUSTER, *own_tools()]) == pytest.approx(scores(own_tools()), abs=0.01)

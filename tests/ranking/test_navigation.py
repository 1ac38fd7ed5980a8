import pytest

from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError

# One close match among strangers, and twelve servers whose tools all match fairly well.
TOOLS = [
    Tool(name="refund_order", namespace="lone"),
    *(Tool(name=f"other_{i}", namespace="lone") for i in range(30)),
    *(
        Tool(name=f"t_{i}", namespace=f"s{n:02}", description="refund order")
        for n in range(12)
        for i in range(3)
    ),
    *(Tool(name=f"filler_{i}", namespace="zoo") for i in range(80)),
]


def selector(**options):
    return ToolSelector(TOOLS, embedder=None, **options)


class Only:
    def __init__(self, ids):
        self.ids = ids

    def navigate(self, query, root, scores, k):
        self.seen = query, set(root.ids), set(scores), k
        return self.ids


def test_the_beam_drops_weak_groups_and_breaks_ties_by_id():
    assert selector().select("refund order").ids[0] == "lone__refund_order"
    expected = ["s00__t_0", "s00__t_1", "s00__t_2", "s01__t_0", "s01__t_1"]
    assert selector(navigator="beam").select("refund order").ids == expected
    assert ToolSelector(TOOLS[::-1], embedder=None, navigator="beam").select("refund order").ids == expected


def test_the_beam_fills_a_large_k():
    assert len(selector(navigator="beam").select("refund order", k=37)) == 37


def test_denied_groups_take_no_place_in_the_beam():
    beam = selector(navigator="beam", allow=lambda tool, context: tool.namespace in context)
    assert beam.select("refund order", context={"s11"}).ids == ["s11__t_0", "s11__t_1", "s11__t_2"]
    assert beam.select("refund order", context=set()).ids == []


def test_the_beam_follows_the_catalog():
    beam = selector(navigator="beam")
    assert beam.select("giraffe").ids == []
    beam.catalog.add(Tool(name="feed_giraffe"), namespace="new")
    assert beam.select("giraffe").ids == ["new__feed_giraffe"]


def test_a_navigator_narrows_before_the_rerank_and_cannot_overrule_allow():
    class Recording:
        def rerank(self, query, matches):
            self.ids = [match.tool.id for match in matches]
            return [match.score for match in matches]

    navigator, reranker = Only(["s09__t_1", "s03__t_0", "s09__t_1", "s04__t_0"]), Recording()
    narrowed = selector(navigator=navigator, reranker=reranker, allow=lambda tool, _: tool.namespace != "s03")
    assert narrowed.select("refund order").ids == reranker.ids == ["s04__t_0", "s09__t_1"]
    allowed = {tool.id for tool in TOOLS if tool.namespace != "s03"}
    assert navigator.seen == ("refund order", allowed, allowed, 15)


def test_an_exact_id_wins_even_outside_the_navigators_choice():
    assert selector(navigator=Only([])).select("zoo__filler_7").ids == ["zoo__filler_7"]


@pytest.mark.parametrize("result", [None, "s00__t_0", ["missing"], [TOOLS[0]]])
def test_a_wrong_result_names_the_navigator(result):
    with pytest.raises(ConfigurationError, match="navigator Only must return ids"):
        selector(navigator=Only(result)).select("refund")


@pytest.mark.parametrize("navigator", ["tree", 3, Only])
def test_a_wrong_option_is_refused(navigator):
    with pytest.raises(ConfigurationError, match="None, 'beam' or an object"):
        selector(navigator=navigator)

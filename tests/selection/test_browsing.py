import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolpickr_integrations import Card, Catalog, Tool, ToolSelector
from toolpickr_integrations.errors import ToolCallError

SUBJECTS = ("invoice", "calendar", "weather")
VERBS = "open close copy move count check share print sort merge lock rename".split()  # noqa: SIM905


def topical(**fields):
    return [Tool(name=f"{v}_{s}", description=f"{v} the {s}", **fields) for s in SUBJECTS for v in VERBS]


def lexical(tools, **options):
    return ToolSelector(tools, embedder=None, card_packer=lambda tool, score: Card(id=tool.id), **options)


def pages(selector, path="", context=None):
    page = selector.browse(path, context)
    assert page.path == path
    assert len(page.groups) + len(page.tools) <= 20
    found = [page]
    for group in page.groups:
        below = pages(selector, group.path, context)
        assert group.label
        assert group.count == len(ids_in(below)) > 0
        found += below
    return found


def ids_in(found):
    return sorted(card.id for page in found for card in page.tools)


awkward = st.sampled_from(["a/b", "A b", "a-b", "a-b-2", "other", "..", "天气", "İß", "x" * 70, "n1-to-n2"])
names = awkward | st.integers(0, 60).map("n{}".format)
fields = st.tuples(
    st.none() | names, st.lists(names, max_size=2), st.sampled_from(SUBJECTS), st.integers(1, 30)
)


@settings(max_examples=20)
@given(st.lists(fields, max_size=40), st.randoms(use_true_random=True))
def test_every_tool_is_reached_once_whatever_the_order(batches, random):
    tools = [
        Tool(name=f"t{i}_{j}", namespace=namespace, tags=tags, description=text)
        for i, (namespace, tags, text, count) in enumerate(batches)
        for j in range(count)
    ]
    found = pages(lexical(tools))
    assert ids_in(found) == sorted(tool.id for tool in tools)
    assert pages(lexical(random.sample(tools, len(tools)))) == found


def test_another_process_gives_the_same_pages():
    code = (
        "from tests.selection.test_browsing import *; print(pages(lexical(topical() + "
        "topical(namespace='n', tags={'a', 'b'}) + topical(namespace='m'))))"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert b"open_invoice" in first
    assert first == second


def test_namespaces_come_first_then_tags_then_clusters():
    tagged = [
        Tool(name=f"t{i}", namespace="Shop", tags=["all", "Pay" if i % 2 else "ship"]) for i in range(30)
    ]
    selector = lexical([*tagged, *topical(namespace="office"), Tool(name="alone")])
    top = selector.browse()
    assert [(group.path, group.count) for group in top.groups] == [("office", 36), ("shop", 30)]
    assert [card.id for card in top.tools] == ["alone"]
    assert [group.path for group in selector.browse("shop").groups] == ["shop/pay", "shop/ship"]
    assert len(selector.browse("office").groups) > 1


@pytest.mark.parametrize("options", [{}, {"embedder": None}], ids=["vectors", "words"])
def test_clusters_follow_subjects_and_are_named_for_them(options):
    selector = ToolSelector(topical(), **options)
    groups = selector.browse().groups
    assert sorted(group.path.split("-")[0] for group in groups) == sorted(SUBJECTS)
    for group in groups:
        subject = group.path.split("-")[0]
        assert group.label.startswith(subject)
        assert f"rename_{subject}" in group.label
        cards = selector.browse(group.path).tools
        assert {card.summary for card in cards} == {f"{verb} the {subject}" for verb in VERBS}


def test_vectors_decide_the_clusters_and_are_made_only_when_needed():
    seen = []

    def embed(texts):
        seen.extend(texts)
        return [[1.0, 0.0] if any(verb in text for verb in VERBS[:6]) else [0.0, 1.0] for text in texts]

    selector = ToolSelector(topical(namespace="n"), embedder=embed, cache_dir=None)
    selector.browse()
    assert not seen
    verbs = [
        {c.name.split("_")[0] for c in selector.browse(g.path).tools} for g in selector.browse("n").groups
    ]
    assert sorted(map(sorted, verbs)) == sorted([sorted(VERBS[:6]), sorted(VERBS[6:])])


def test_a_failing_embedder_leaves_the_tree_of_words():
    def embed(texts):
        raise RuntimeError("down")

    broken = ToolSelector(topical(), embedder=embed, cache_dir=None)
    assert broken.browse() == lexical(topical()).browse()


@pytest.mark.parametrize("embedder", [None, lambda texts: np.ones((len(texts), 4))], ids=["words", "vectors"])
def test_identical_tools_make_a_shallow_tree(embedder):
    tools = [Tool(name=f"t_{i}", description="The same.") for i in range(500)]
    packer = lambda tool, score: Card(id=tool.id)  # noqa: E731
    found = pages(ToolSelector(tools, embedder=embedder, cache_dir=None, card_packer=packer))
    assert len(ids_in(found)) == 500
    assert max(page.path.count("/") for page in found) <= 2


@pytest.mark.parametrize("count", [21, 450])
def test_many_namespaces_are_all_named_at_the_top_and_keep_their_paths(count):
    selector = lexical([Tool(name="ping", namespace=f"srv{i:03}") for i in range(count)])
    labels = " ".join(group.label for group in selector.browse().groups)
    assert all(f"srv{i:03}" in labels for i in range(count))
    assert selector.browse("srv020").tools[0].id == "srv020__ping"
    assert len(ids_in(pages(selector))) == count


def test_too_many_namespaces_to_name_are_given_as_a_range():
    selector = lexical([Tool(name="ping", namespace=f"server{i:04}") for i in range(2000)])
    assert selector.browse().groups[1].label.startswith("100 names from server0100 to server0199")


@pytest.mark.parametrize(
    "typed", ["my-shop", "/My_Shop/", " MY SHOP ", "\\my.shop", "./my-shop//", '"my-shop"']
)
def test_paths_are_forgiving(typed):
    assert lexical([Tool(name="pay", namespace="My Shop")]).browse(typed).path == "my-shop"


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("githb", "nearest are: github"),
        ("github/x", 'nearest is "github"'),
        (3, "text"),
        ("a/" * 999, "1,000"),
    ],
    ids=["typo", "too deep", "number", "too long"],
)
def test_a_wrong_path_names_the_nearest(path, hint):
    with pytest.raises(ToolCallError, match=hint):
        lexical([Tool(name="a", namespace="github"), Tool(name="a", namespace="aws")]).browse(path)


def test_denied_tools_leave_no_trace():
    secret = [Tool(name=f"secret_{i}", namespace=n) for n in (None, "office", "secrets") for i in range(25)]
    public = [*topical(), *topical(namespace="office")]
    selector = lexical(public + secret, allow=lambda tool, role: role == "admin" or "secret" not in tool.name)
    assert len(ids_in(pages(selector, context="admin"))) == len(public + secret)
    assert pages(selector, context="guest") == pages(lexical(public))
    with pytest.raises(ToolCallError) as refusal:
        selector.browse("secrets", "guest")
    assert "secret" not in str(refusal.value).removeprefix("Unknown path 'secrets'")


def test_the_tree_follows_the_catalog():
    catalog = Catalog([])
    selector = lexical(catalog)
    assert ids_in(pages(selector)) == []
    catalog.add_all(topical())
    assert len(ids_in(pages(selector))) == 36
    catalog.remove("open_invoice")
    catalog.add(Tool(name="new"), namespace="late")
    assert pages(selector) == pages(lexical(list(catalog)))
    assert selector.browse("late").tools[0].id == "late__new"

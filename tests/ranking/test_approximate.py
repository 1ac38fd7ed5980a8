import zlib

import numpy as np
import pytest

from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.ranking.scorers import kernels


def bag_of_words(texts):
    """Thousands of tools are needed here, which the real model would take a minute for."""
    return [
        sum(np.random.default_rng(zlib.crc32(word.encode())).standard_normal(100) for word in text.split())
        for text in texts
    ]


@pytest.fixture(scope="module")
def selectors():
    rng = np.random.default_rng(0)
    catalog = Catalog(
        Tool(
            name=f"t{n}",
            namespace=f"n{n % 700}",
            description=" ".join(f"w{i}" for i in rng.integers(300, size=4)),
        )
        for n in range(2 * kernels.SHORTLIST + 500)
    )
    return [
        ToolSelector(catalog, embedder=bag_of_words, scorers=["dense"], approximate=a) for a in (False, True)
    ]


@pytest.mark.parametrize("request_", ["w1 w2", "w7 w99 w250", "w42"])
def test_the_best_tools_and_their_scores_are_those_of_exact_search(selectors, request_):
    exact, approximate = selectors
    assert approximate.select(request_) == exact.select(request_)
    assert approximate._ranker.indexes.covering(approximate.catalog.snapshot()).dense.sketch


def test_tools_far_down_are_ranked_exactly_when_the_others_are_denied(selectors):
    exact, approximate = (s.select("w1 w2", where=lambda tool: tool.namespace == "n3") for s in selectors)
    assert len(exact) == 5
    assert approximate == exact
    scoped = ToolSelector(
        selectors[0].catalog, embedder=bag_of_words, scorers=["dense"], approximate=True, namespaces=["n3"]
    )
    assert scoped.select("w1 w2") == exact

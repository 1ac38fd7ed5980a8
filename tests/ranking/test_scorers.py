import time

import numpy as np
import pytest

from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog, Scorer, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, ModelError
from toolpickr_integrations.models.base import normalise
from toolpickr_integrations.models.encoder import Encoder
from toolpickr_integrations.models.minilm import default_embedder
from toolpickr_integrations.ranking.degrade import Failures
from toolpickr_integrations.ranking.scorers.bm25 import BM25Scorer
from toolpickr_integrations.ranking.scorers.dense import DenseScorer
from toolpickr_integrations.ranking.weights import Weights


class Favourite:
    name, weight = "favourite", 2.0

    def index(self, tools):
        return lambda texts: [[tool.id == "play_song" for tool in tools] for _ in texts]


@pytest.mark.parametrize("name", ["dense", "bm25", "tfidf", "fuzzy"])
def test_each_scorer_works_alone(name):
    best = ToolSelector(TOOLS, scorers=[name]).select("refund my order")[0]
    assert (best.tool.id, list(best.signals)) == ("refund_order", [name])


def test_your_own_scorer_is_added_with_its_weight():
    selector = ToolSelector(TOOLS, scorers=["bm25", Favourite()], weights={"favourite": 1.5})
    assert selector.select("weather")[0].signals == {"bm25": 0, "favourite": 3}


def test_a_scorer_that_gives_zeros_leaves_lexical_scores_as_they_were():
    silent = Favourite()
    silent.index = lambda tools: lambda texts: np.zeros((len(texts), len(tools)))
    alone, both = (
        ToolSelector(TOOLS, embedder=None, scorers=scorers).select("refund my order")[0].score
        for scorers in (["bm25"], ["bm25", silent])
    )
    assert both == alone


def test_the_built_in_scorers_follow_the_public_protocol():
    tools = tuple(Catalog(TOOLS))
    for scorer in (BM25Scorer(), DenseScorer(Encoder(default_embedder(), None))):
        assert isinstance(scorer, Scorer)
        scores = scorer.index(tools)(["refund my order"])
        assert tools[scores[0].argmax()].id == "refund_order"


def test_other_weights_hold_for_one_selector_only():
    exact = ToolSelector(TOOLS, embedder=None, weights=Weights(typo=0))
    assert exact.select("wether").ids == []
    assert ToolSelector(TOOLS, embedder=None).select("wether").ids == ["get_weather"]


def test_a_weight_of_zero_turns_a_scorer_off():
    selector = ToolSelector(TOOLS, embedder="no/such-model", weights={"dense": 0})
    assert selector.select("weather").ids == ["get_weather"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scorers": ["bm52"]}, "'bm52' is not a scorer"),
        ({"scorers": ["dense"], "embedder": None}, "needs an embedder"),
        ({"weights": {"dens": 1}}, "'dens'"),
        ({"weights": {"dense": -1}}, "at least 0"),
    ],
)
def test_bad_scorers_are_named(options, cause):
    with pytest.raises(ConfigurationError, match=cause):
        ToolSelector(TOOLS, **options)


def test_a_scorer_of_the_wrong_shape_is_named():
    scorer = Favourite()
    scorer.index = lambda tools: lambda texts: [1.0]
    with pytest.raises(ConfigurationError, match="'favourite' gave an array of shape"):
        ToolSelector(TOOLS, scorers=[scorer]).select("weather")


def test_a_model_whose_cosines_are_all_high_is_put_on_the_same_scale():
    def crowded(texts):
        return np.hstack(
            [normalise(default_embedder().embed_documents(texts)), np.full((len(texts), 1), 1.7)]
        )

    selector = ToolSelector(TOOLS, embedder=crowded, min_score=0.3)
    assert selector.select("Good morning").ids == []
    assert selector.select("weather in Oslo").ids == ["get_weather"]


def test_a_slow_failure_is_not_paid_for_again_at_once(monkeypatch):
    clock, attempts = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def times_out():
        attempts.append(clock[0])
        clock[0] += 10
        raise ModelError("timed out")

    failures = Failures(strict=False)
    for now in (0, 20, 41):
        clock[0] = now
        failures.attempt("dense", times_out)
    assert attempts == [0, 41]

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from toolpickr_integrations.evaluation.metrics import paired_interval, score_ranking

ids = st.sampled_from("abcdefghij")


@given(st.lists(ids, unique=True, min_size=1), st.sets(ids, min_size=1), st.integers(1, 12))
def test_the_measures_equal_those_of_trec_eval(ranking, relevant, k):
    measures = {f"recall.{k}", f"ndcg_cut.{k}", "recip_rank"}
    judge = pytrec_eval.RelevanceEvaluator({"q": dict.fromkeys(relevant, 1)}, measures)
    theirs = judge.evaluate({"q": {tool: -float(rank) for rank, tool in enumerate(ranking[:k])}})["q"]
    assert score_ranking(ranking, relevant, k) == pytest.approx(
        {
            "recall": theirs[f"recall_{k}"],
            "ndcg": theirs[f"ndcg_cut_{k}"],
            "mrr": theirs["recip_rank"],
            "complete": float(theirs[f"recall_{k}"] == 1),
        }
    )


def test_an_empty_ranking_scores_nothing():
    assert set(score_ranking([], {"a"}, 5).values()) == {0}


def test_the_interval_agrees_with_scipy_and_is_repeatable():
    generator = np.random.default_rng(1)
    baseline = generator.choice([0, 0.5, 1], 400)
    ours = np.where(generator.random(400) < 0.2, 1, baseline)
    theirs = stats.bootstrap(
        (ours, baseline),
        lambda a, b, axis: (a - b).mean(axis),
        paired=True,
        method="percentile",
        rng=generator,
    ).confidence_interval
    interval = paired_interval(ours, baseline, 0)
    assert interval == pytest.approx(((ours - baseline).mean(), theirs.low, theirs.high), abs=0.003)
    assert interval == paired_interval(ours[::-1], baseline[::-1], 0)

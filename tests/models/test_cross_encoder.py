from concurrent.futures import ThreadPoolExecutor

import pytest

from toolpickr_integrations.errors import ConfigurationError, ModelError
from toolpickr_integrations.models.cross_encoder import load_cross_encoder

pytestmark = pytest.mark.torch

SPEC = "cross_encoder/ms-marco-MiniLM-L6-v2"
TEXTS = ["get weather: Get the weather forecast for a city.", "delete file: Delete a file from the disk."]


@pytest.fixture
def model():
    return load_cross_encoder(SPEC)


def test_scores_are_raw_logits(model):
    relevant, other = model.score("get the weather forecast", TEXTS)
    assert relevant > 1
    assert other < -1
    assert model.score("anything", []) == []


@pytest.mark.parametrize(
    "spec",
    [
        "cross_encoder/ms-marco-MiniLM-L-6-v2",
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "cross_encoder/cross-encoder/ms-marco-MiniLM-L-6-v2",
    ],
)
def test_other_spellings(model, spec):
    assert load_cross_encoder(spec) is model


def test_a_folder_loads_and_scores_in_silence(model, tmp_path, capfd):
    model._model.save(str(tmp_path), create_model_card=False)
    capfd.readouterr()
    scores = load_cross_encoder(f"cross_encoder/{tmp_path}").score("rain", TEXTS)
    assert scores == pytest.approx(model.score("rain", TEXTS), abs=1e-4)
    assert capfd.readouterr() == ("", "")


def test_a_request_is_scored_once(model, monkeypatch):
    first = model.score("asked twice", TEXTS)
    monkeypatch.setattr(model._model, "predict", lambda *_, **__: 1 / 0)
    model.score("asked twice", TEXTS).clear()
    assert model.score("asked twice", TEXTS) == first
    with pytest.raises(ModelError, match=r"reranker .* failed"):
        model.score("asked twice", TEXTS[::-1])


def test_threads_and_awkward_texts(model):
    queries = [f"weather {i}" for i in range(8)] + ["weather \ud83d", "weather " * 2000]
    with ThreadPoolExecutor(4) as pool:
        assert all(first > second for first, second in pool.map(lambda q: model.score(q, TEXTS), queries))


@pytest.mark.parametrize("spec", ["ms-marco-MiniLM-L6-v2", "cohere/rerank-v3", "cross_encoder/"])
def test_a_bad_string_is_refused(spec):
    with pytest.raises(ConfigurationError, match="cross_encoder/"):
        load_cross_encoder(spec)


def test_a_model_that_cannot_be_downloaded_is_named(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="'cross-encoder/ms-marco-Absent-L12-v2' could not be downloaded"):
        load_cross_encoder("cross_encoder/ms-marco-Absent-L-12-v2")

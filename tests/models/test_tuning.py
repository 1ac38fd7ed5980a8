"""The tuned model: made once from the hub's and our change, and never confused with the untuned."""

import numpy as np
import pytest

from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, ModelError
from toolpickr_integrations.models import hub, minilm, tuning
from toolpickr_integrations.models.loading import DEFAULT_EMBEDDER, UNTUNED_EMBEDDER, load_embedder
from toolpickr_integrations.models.minilm import TunedMiniLM, default_embedder


@pytest.fixture
def assets(monkeypatch, tmp_path):
    default_embedder()
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def assert_right(model):
    assert np.array_equal(model.embed_documents(["rain"]), default_embedder().embed_documents(["rain"]))


def test_the_change_is_small():
    assert tuning.CHANGE.stat().st_size <= 3_000_000


def test_the_change_is_applied_once_and_again_if_the_result_is_damaged(assets, monkeypatch):
    applied, apply = [], tuning.apply_change
    monkeypatch.setattr(tuning, "apply_change", lambda base: applied.append(1) or apply(base))
    for _ in range(2):
        assert_right(TunedMiniLM())
    assert len(applied) == 1
    tuning.tuned_path().write_bytes(minilm.hub_file(minilm.WEIGHTS).read_bytes())  # It would load.
    assert_right(TunedMiniLM())
    assert hub.is_intact(tuning.tuned_path(), tuning.TUNED_SHA256)
    assert list(tuning.tuned_path().parent.iterdir()) == [tuning.tuned_path()]


def test_it_starts_where_nothing_can_be_written(assets):
    assets.touch()  # Unlike a folder's mode, this stops root too.
    assert_right(TunedMiniLM())


@pytest.mark.parametrize("damage", [lambda data: data[:-100], lambda _: tuning.lzma.compress(b"\1")])
def test_a_damaged_change_is_refused(assets, monkeypatch, tmp_path, damage):
    (damaged := tmp_path / "change.xz").write_bytes(damage(tuning.CHANGE.read_bytes()))
    monkeypatch.setattr(tuning, "CHANGE", damaged)
    with pytest.raises(ModelError, match="reinstall"):
        TunedMiniLM()
    assert not assets.exists()


def test_the_old_name_is_the_untuned_model_and_the_two_share_no_vectors(tmp_path):
    assert load_embedder(UNTUNED_EMBEDDER).name == "onnx/Xenova/all-MiniLM-L6-v2@" + minilm.REVISION
    tools = [Tool(name="get_quote", description="The latest price of a share.")]

    def score(embedder, cache_dir):
        return (
            ToolSelector(tools, embedder=embedder, cache_dir=cache_dir)
            .select("what is it trading at?")[0]
            .score
        )

    cached = [score(embedder, tmp_path) for embedder in (UNTUNED_EMBEDDER, DEFAULT_EMBEDDER)]
    assert cached == [score(embedder, None) for embedder in (UNTUNED_EMBEDDER, DEFAULT_EMBEDDER)]
    assert abs(cached[0] - cached[1]) > 0.005


def test_another_name_of_ours_is_refused():
    with pytest.raises(ConfigurationError, match=DEFAULT_EMBEDDER):
        load_embedder("toolpickr/minilm")

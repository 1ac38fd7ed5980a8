import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.errors import ModelError
from toolpickr_integrations.models import encoder as module
from toolpickr_integrations.models.encoder import Encoder
from toolpickr_integrations.models.loading import load_embedder

from .counting import Counting, assert_vectors, expected

CHUNK = Counting.batch


@given(st.lists(st.lists(st.sampled_from("abcdefg") | st.text(min_size=1), min_size=1), max_size=4))
def test_each_text_is_embedded_once_and_rows_follow_the_texts(tmp_path_factory, rounds):
    embedder = Counting()
    encoder = Encoder(embedder, tmp_path_factory.mktemp("vectors"))
    for texts in rounds:
        assert_vectors(encoder.documents(texts), texts)
        assert_vectors(encoder.queries(texts), texts)
    unique = sorted({text for texts in rounds for text in texts})
    assert sorted(embedder.documents) == sorted(embedder.queries) == unique


def test_no_texts_give_no_rows():
    encoder = Encoder(Counting(), None)
    assert len(encoder.documents([])) == len(encoder.queries([])) == 0


def test_half_an_emoji_is_embedded(tmp_path):
    encoder = Encoder(load_embedder("sentence_transformers/all-MiniLM-L6-v2"), tmp_path)
    assert (encoder.documents(["rain \ud83d"]) @ encoder.queries(["rain \ud83d"]).T).item() > 0.99


def test_an_interrupted_run_resumes_and_progress_counts_only_real_work(tmp_path):
    texts = [f"text {i}" for i in range(2 * CHUNK + 5)]

    class Failing(Counting):
        def embed_documents(self, texts):
            if self.documents:
                raise OSError("gone")
            return super().embed_documents(texts)

    with pytest.raises(ModelError, match="gone"):
        Encoder(Failing(), tmp_path).documents(texts)
    seen = []
    for _ in range(2):
        assert_vectors(Encoder(Counting(), tmp_path).documents(texts, lambda *at: seen.append(at)), texts)
    assert seen == [(0, CHUNK + 5), (CHUNK, CHUNK + 5), (CHUNK + 5, CHUNK + 5)]


@pytest.mark.parametrize("side", ["documents", "queries"])
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ([[1.0, 2.0]], r"shape \(1, 2\) for 2"),
        ([1.0, 2.0], r"shape \(2,\)"),
        ([[], []], r"shape \(2, 0\)"),
        ([[[1.0]], [[1.0]]], r"shape \(2, 1, 1\)"),
        ([[1.0], [1.0, 2.0]], "inhomogeneous"),
        ([[1.0], [float("nan")]], "NaN"),
        ([[1.0], [float("inf")]], "infinity"),
        ([["a"], ["b"]], "could not convert"),
        (None, "NoneType"),
    ],
)
def test_an_unusable_reply_is_a_model_error(side, reply, cause):
    with pytest.raises(ModelError, match=cause):
        getattr(Encoder(load_embedder(lambda texts: reply), None), side)(["a", "b"])


def test_a_reply_of_another_width_is_refused_and_not_remembered():
    widths = iter([3, 4, 3])
    encoder = Encoder(load_embedder(lambda texts: np.ones((1, next(widths)))), None)
    encoder.documents(["a"])
    with pytest.raises(ModelError, match="4 dimensions, after 3"):
        encoder.queries(["b"])
    assert encoder.queries(["b"]).shape == (1, 3)


def test_selection_goes_on_lexically_when_the_embedder_fails(tmp_path, caplog):
    selector = ToolSelector(TOOLS, embedder=lambda texts: 1 / 0, cache_dir=tmp_path)
    assert selector.select("refund my order").ids[0] == "refund_order"
    assert "ZeroDivisionError" in caplog.text


def test_the_least_recently_used_query_is_forgotten_and_none_reaches_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(
        module, "REQUEST_BYTES_KEPT", 2 * (1 + Encoder(Counting(), None).queries(["a"]).nbytes)
    )
    embedder = Counting()
    encoder = Encoder(embedder, tmp_path)
    for text in "abacab":
        encoder.queries([text])[:] = 0
    assert embedder.queries == list("abcb")
    assert_vectors(encoder.queries(list("abcde")), list("abcde"))
    assert not list(tmp_path.iterdir())


def test_threads_embed_at_the_same_time(tmp_path):
    together = threading.Barrier(4, timeout=30)

    class Meeting(Counting):
        def embed_documents(self, texts):
            together.wait()
            return expected(texts)

        embed_queries = embed_documents

    encoder = Encoder(Meeting(), tmp_path)
    with ThreadPoolExecutor(4) as pool:
        sides = [encoder.documents, encoder.queries] * 2
        rows = list(pool.map(lambda side, text: side([text])[0], sides, "abcd"))
    assert_vectors(np.array(rows), "abcd")

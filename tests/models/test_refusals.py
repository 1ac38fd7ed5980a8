"""What one text that the embedder refuses costs, and what a quota does."""

import numpy as np
import pytest

from tests.sample_tools import TOOLS
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.errors import ModelError
from toolpickr_integrations.models import hosted
from toolpickr_integrations.models.encoder import Encoder
from toolpickr_integrations.models.loading import load_embedder

from .counting import Counting, assert_vectors, expected

BAD = Tool(name="run_sql", description="Run a query on the poison table.")
TEXTS = [f"text {n}" for n in range(300)]


class Picky(Counting):
    def __init__(self, nan=False, floor=0):
        super().__init__()
        self.nan, self.floor = nan, floor

    def embed_documents(self, texts):
        vectors, bad = super().embed_documents(texts) + self.floor, ["poison" in text for text in texts]
        if any(bad) and not self.nan:
            raise ValueError(f"cannot embed {texts[bad.index(True)]}")
        vectors[bad] = np.nan
        return vectors

    def embed_queries(self, texts):
        return super().embed_queries(texts) + self.floor


@pytest.mark.parametrize("nan", [False, True])
@pytest.mark.parametrize("cached", [False, True])
def test_a_refused_tool_costs_only_itself_and_is_named_once(nan, cached, tmp_path, caplog):
    embedder = Picky(nan)
    selector = ToolSelector([*TOOLS, BAD], embedder=embedder, cache_dir=tmp_path if cached else None)
    selector.prepare(progress=False)
    assert selector.select("refund my order")[0].signals["dense"] > 0
    embedder.documents.clear()
    selector.catalog.remove("run_sql")
    selector.select("refund")
    selector.catalog.add(BAD)
    assert selector.select("run query").ids[0] == "run_sql"
    assert not any("poison" in text for text in embedder.documents)
    assert ["run_sql" in message for message in caplog.messages] == [True]


def test_a_tool_with_no_vector_at_all_is_found_by_its_words():
    selector = ToolSelector([*TOOLS, BAD.replace(name="poison")], embedder=Picky(floor=0.1), cache_dir=None)
    assert "poison" in selector.select("query table").ids


def test_a_tool_that_is_too_long_keeps_the_meaning_of_its_start():
    long = Tool(name="x", description="Feed zebras. " * 30 + "poison")
    best = ToolSelector([*TOOLS, long], embedder=Picky(), cache_dir=None).select("feed zebras")[0]
    assert (best.tool.id, best.signals["dense"] > 0.8) == ("x", True)


def test_a_refused_example_or_learned_request_is_not_quoted(caplog):
    selector = ToolSelector([*TOOLS, Tool(name="mix", examples=["poison"])], embedder=Picky(), cache_dir=None)
    selector.learn([("my secret poison", ["get_weather"]), ("money back", ["refund_order"])])
    for _ in range(2):
        assert selector.select("money back").ids[0] == "refund_order"
    assert len(caplog.messages) == 2
    assert "'mix'" in caplog.text
    assert "poison" not in caplog.text


def test_a_shared_catalog_takes_a_refused_tool(open_replica, caplog):
    catalog = open_replica(embedder=Picky(), in_memory=False, cache_dir=None)
    catalog.add_all([*TOOLS, BAD])
    assert ToolSelector(catalog).select("run query").ids[0] == "run_sql"
    assert "run_sql" in caplog.text


@pytest.mark.parametrize("failures", [1, 2, 3, 10])
def test_a_passing_failure_condemns_no_text(failures):
    left = iter(range(failures))

    def embed(texts):
        if next(left, None) is not None:
            raise RuntimeError("oops")
        return expected(texts)

    encoder = Encoder(load_embedder(embed), None)
    for _ in range(failures):
        try:
            encoder.documents(["a"])
        except ModelError:
            continue
    assert_vectors(encoder.documents(["a"]), ["a"])


@pytest.mark.parametrize("quota", [30, 100, 250])
@pytest.mark.parametrize("cached", [False, True])
def test_under_a_quota_no_text_is_paid_for_twice(quota, cached, tmp_path):
    class Metered(Counting):
        def embed_documents(self, texts):
            if len(texts) > self.left:
                raise RuntimeError("Quota exceeded")
            self.left -= len(texts)
            return super().embed_documents(texts)

    encoder = Encoder(embedder := Metered(), tmp_path if cached else None)
    for _minute in range(20):
        embedder.left = quota
        try:
            vectors = encoder.documents(TEXTS)
        except ModelError:
            continue
        break
    assert_vectors(vectors, TEXTS)
    assert embedder.documents == TEXTS


@pytest.mark.parametrize("spec", ["openai/text-embedding-3-small", "google/gemini-embedding-001"])
def test_a_hosted_models_finished_requests_are_kept(server, monkeypatch, spec):
    monkeypatch.setattr(hosted, "DOCUMENT_RETRIES", 0)
    server.faults = [None, 429]
    encoder = Encoder(load_embedder(spec), None)
    with pytest.raises(ModelError, match="429"):
        encoder.documents(TEXTS)
    assert len(server.calls) == 2
    assert_vectors(encoder.documents(TEXTS), TEXTS)
    assert server.texts.count(TEXTS[0]) == 1

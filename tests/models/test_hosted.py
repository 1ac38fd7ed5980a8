import logging
import time
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sample_tools import TOOLS
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, ModelError
from toolpickr_integrations.models import hosted
from toolpickr_integrations.models.encoder import PROBE, Encoder
from toolpickr_integrations.models.hosted import Limits, batches
from toolpickr_integrations.models.loading import load_embedder

from .counting import assert_vectors
from .mock_server import KEY

OPENAI, GEMINI = "openai/text-embedding-3-small", "google/gemini-embedding-001"
both = pytest.mark.parametrize("spec", [OPENAI, GEMINI])


def encoder(spec, folder=None, **options):
    return Encoder(load_embedder(spec, **options), folder)


@pytest.mark.parametrize("spec", [OPENAI, GEMINI, "gemini/models/gemini-embedding-2"])
def test_a_second_start_sends_only_the_request(server, tmp_path, spec):
    for _ in range(2):
        server.calls.clear()
        best = ToolSelector(TOOLS, embedder=spec, cache_dir=tmp_path).select("refund my order")
        assert best.ids[0] == "refund_order"
    assert [text.endswith("refund my order") for text in server.texts] == [True]
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("spec", "official", "count", "sizes"),
    [(OPENAI, True, 2050, [2048, 2]), (OPENAI, False, 40, [32, 8]), (GEMINI, True, 205, [100, 100, 5])],
)
def test_batch_limits(server, monkeypatch, spec, official, count, sizes):
    if official:
        monkeypatch.setattr(hosted, "OPENAI_URL", server.environment["OPENAI_BASE_URL"])
    assert len(load_embedder(spec).embed_documents([f"text {i}" for i in range(count)])) == count
    assert [len(call.texts) for call in server.calls] == sizes


@pytest.mark.parametrize("spec", [OPENAI, GEMINI, "google/gemini-embedding-2"])
def test_long_texts_fit_and_keep_both_ends(server, monkeypatch, spec):
    monkeypatch.setattr(hosted, "OPENAI_URL", server.environment["OPENAI_BASE_URL"])
    assert len(encoder(spec).documents([f"first {'語' * 9000} last {i}" for i in range(50)])) == 50
    assert all("first" in text and text.endswith(f"last {i}") for i, text in enumerate(server.texts))


@given(st.lists(st.text(min_size=1, max_size=30)))
def test_batches_keep_every_text_in_order_within_the_limits(texts):
    groups = list(batches(texts, Limits(texts=3, text_bytes=20, request_bytes=45)))
    assert all(0 < len(group) <= 3 and len("".join(group).encode()) <= 45 for group in groups)
    for text, sent in zip(texts, (text for group in groups for text in group), strict=True):
        assert len(sent.encode()) <= 20
        assert sent == text if len(text.encode()) <= 20 else (sent[0], sent[-1]) == (text[0], text[-1])


def test_gemini_is_told_the_task(server):
    for spec in (GEMINI, "google/gemini-embedding-2"):
        encoder(spec).documents(["a", "b"])
        encoder(spec).queries(["c"])
    tasks = [call.body["requests"][0].get("taskType") for call in server.calls]
    assert tasks == ["RETRIEVAL_DOCUMENT", "RETRIEVAL_QUERY", None, None]
    assert [call.texts for call in server.calls] == [
        ["a", "b"],
        ["c"],
        ["title: none | text: a", "title: none | text: b"],
        ["task: search result | query: c"],
    ]


def test_a_compatible_server_gets_text_and_may_change_its_model(server, tmp_path):
    for server.salt in ("one", "two", "two"):
        assert_vectors(encoder("openai/org/model", tmp_path).documents(["a b"]), ["a b"], server.salt)
    assert server.texts == [PROBE, "a b", PROBE, "a b", PROBE]
    assert server.calls[0].body["model"] == "org/model"


def test_key_discovery(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "second\n")
    encoder(OPENAI, api_key="given").queries(["a"])
    encoder(GEMINI).queries(["a"])
    monkeypatch.setenv("GEMINI_API_KEY", "")
    encoder(GEMINI).queries(["a"])
    assert [call.key for call in server.calls] == ["given", KEY, "second"]


def test_a_malformed_key_or_address_is_refused(server, monkeypatch):
    with pytest.raises(ConfigurationError, match="line break"):
        load_embedder(OPENAI, api_key="first\nsecond")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.removeprefix("http://"))
    with pytest.raises(ConfigurationError, match="OPENAI_BASE_URL"):
        load_embedder(OPENAI)


@both
def test_a_key_that_the_server_quotes_goes_no_further(server, caplog, spec):
    caplog.set_level(logging.DEBUG, "toolpickr_integrations")
    server.faults = [401, 401]
    selector = ToolSelector(TOOLS, embedder=spec, cache_dir=None)
    assert selector.select("refund my order").ids[0] == "refund_order"
    with pytest.raises(ModelError, match="401") as caught:
        selector.prepare(progress=False)
    assert caught.value.__context__ is None
    assert "Refused for the key ***" in caplog.text
    embedder = load_embedder(spec)
    assert KEY not in f"{caplog.text}{traceback.format_exception(caught.value)}{embedder!r}{embedder.name}"


@both
def test_documents_are_retried_and_queries_are_not(server, spec):
    server.faults = [503, 503]
    with pytest.raises(ModelError, match="503"):
        encoder(spec).queries(["a"])
    assert_vectors(encoder(spec).documents(["b"]), ["b"])
    assert server.texts == ["a", "b", "b"]


@both
def test_a_short_reply_is_an_error(server, spec):
    server.faults = ["short", "short"]
    with pytest.raises(ModelError, match=r"1 vector\(s\) for 2"):
        encoder(spec).documents(["a", "b"])


@both
def test_a_server_that_hangs_is_given_up_and_left_alone(server, monkeypatch, spec):
    monkeypatch.setattr(hosted, "QUERY_SECONDS", 0.5)
    server.faults = ["hang"]
    with pytest.raises(ModelError, match="Timeout"):
        encoder(spec).queries(["a"])

    selector = ToolSelector(TOOLS, embedder=spec, cache_dir=None)
    selector.prepare(progress=False)
    server.calls.clear()
    server.faults = ["hang"]
    for request in ("refund it", "refund that"):
        assert list(selector.select(request)[0].signals) == ["bm25"]
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + 30)
    assert "dense" in selector.select("refund this")[0].signals
    assert [text.split()[-1] for text in server.texts] == ["it", "this"]


NOMIC = "openai/nomic-embed-text:latest"


@pytest.mark.parametrize(
    ("spec", "query", "document"),
    [
        (NOMIC, "search_query: ", "search_document: "),
        ("openai/text-embedding-nomic-embed-text-v1.5", "search_query: ", "search_document: "),
        ("openai/intfloat/e5-small-v2", "query: ", "passage: "),
        (OPENAI, "", ""),
    ],
)
def test_a_model_on_a_compatible_server_gets_its_prefixes(server, spec, query, document):
    encoder(spec).queries(["a"])
    encoder(spec).documents(["b"])
    assert server.texts == [f"{query}a", f"{document}b"]


def test_vectors_cached_without_prefixes_are_not_used(server, tmp_path):
    Encoder(load_embedder(NOMIC).earlier, tmp_path).documents(["a"])
    assert_vectors(encoder(NOMIC, tmp_path).documents(["a"]), ["search_document: a"])


@pytest.mark.parametrize("prefixed", [False, True])
def test_a_shared_catalog_goes_on_as_it_was_made(server, open_replica, prefixed):
    open_replica(embedder=NOMIC if prefixed else load_embedder(NOMIC).earlier).add_all(TOOLS)
    catalog = open_replica(embedder=NOMIC)
    selector = ToolSelector(catalog, embedder=NOMIC)
    server.calls.clear()
    catalog.add(Tool(name="feed_zebra"))
    assert selector.select("feed the zebra").ids[0] == "feed_zebra"
    assert {text.startswith("search_") for text in server.texts} == {prefixed}

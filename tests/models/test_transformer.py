from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.errors import ModelError
from toolpickr_integrations.models.encoder import Encoder
from toolpickr_integrations.models.loading import load_embedder
from toolpickr_integrations.models.transformer import prefixes

E5 = "sentence_transformers/intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@pytest.fixture
def e5_model():
    return load_embedder(E5)._model


@pytest.mark.parametrize("given_as", ["name", "object", "folder"])
@pytest.mark.torch
def test_e5_gets_its_prefixes(given_as, e5_model, tmp_path):
    spec = e5_model if given_as == "object" else E5
    if given_as == "folder":
        e5_model.save(str(tmp_path / "e5-small-v2"), create_model_card=False)
        spec = f"sentence_transformers/{tmp_path / 'e5-small-v2'}"
    encoder = Encoder(load_embedder(spec), None)
    vectors = [*encoder.queries(["rain"]), *encoder.documents(["rain"])]
    reference = e5_model.encode(["query: rain", "passage: rain"], normalize_embeddings=True)
    np.testing.assert_allclose(vectors, reference, atol=1e-5)
    assert encoder.embedder.opaque == (given_as != "name")


@pytest.mark.parametrize(
    ("prompts", "default", "source", "pair"),
    [
        ({"query": "q ", "document": "", "passage": "p "}, None, "org/e5-base", ("q ", "p ")),
        ({"query": "q ", "document": ""}, None, "org/e5-base", ("q ", "")),
        ({"query": "", "document": "", "all": "a "}, "all", "org/model", ("a ", "a ")),
        ({"query": "", "document": ""}, None, "intfloat/multilingual-e5-large", ("query: ", "passage: ")),
        ({}, None, "/models/intfloat_E5_base/", ("query: ", "passage: ")),
        ({}, None, "e5/model-3fe5a", ("", "")),
    ],
)
def test_declared_prefixes_come_before_those_of_the_family(prompts, default, source, pair):
    assert prefixes(prompts, default, source) == pair


@pytest.mark.torch
def test_threads_share_a_model():
    embedder = load_embedder(E5)
    jobs = [(embedder.embed_queries, ["rain " * 9]), (embedder.embed_documents, ["a", "b c"])] * 12
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda job: job[0](job[1]), jobs))
    for index, result in enumerate(results):
        np.testing.assert_allclose(result, results[index % 2], atol=1e-5)


@pytest.mark.torch
def test_a_multilingual_model_finds_english_tools():
    selector = ToolSelector(TOOLS, embedder=MULTILINGUAL, cache_dir=None)
    requests = {
        "Wird es morgen in Berlin regnen?": "get_weather",
        "Quiero que me devuelvan el dinero de mi pedido": "refund_order",
        "把这个文件删掉": "delete_file",
        "Включи музыку": "play_song",
    }
    assert {request: selector.select(request).ids[0] for request in requests} == requests


@pytest.mark.torch
def test_a_model_that_cannot_be_downloaded_names_the_fix(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match=r"'org/absent' could not be downloaded.*Check its name"):
        load_embedder("sentence_transformers/org/absent")

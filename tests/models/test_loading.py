import functools
import sys
import traceback

import pytest
from langchain_core.embeddings import Embeddings
from llama_index.core.embeddings import BaseEmbedding

from toolpickr_integrations.errors import ConfigurationError, MissingExtraError, ModelError
from toolpickr_integrations.models.encoder import Encoder
from toolpickr_integrations.models.loading import load_embedder
from toolpickr_integrations.models.minilm import default_embedder, untuned_embedder
from toolpickr_integrations.models.redaction import redact

from .counting import assert_vectors, expected
from .mock_server import KEY


class LangChainSides(Embeddings):
    def __init__(self, **settings):
        vars(self).update(settings)

    def embed_documents(self, texts):
        return expected(texts, "document").tolist()

    def embed_query(self, text):
        return expected([text], "query")[0].tolist()


class LlamaIndexSides(BaseEmbedding):
    def _get_text_embedding(self, text):
        return expected([text], "document")[0].tolist()

    def _get_query_embedding(self, query):
        return expected([query], "query")[0].tolist()

    async def _aget_query_embedding(self, query):
        return self._get_query_embedding(query)


async def embed_async(texts):
    return expected(texts)


@pytest.mark.parametrize(
    "spec",
    [
        "sentence_transformers/all-MiniLM-L6-v2",
        "sentence-transformers/all-MiniLM-L6-v2",
        " Sentence_Transformers/sentence-transformers/all-minilm-l6-v2\n",
    ],
)
def test_minilm_runs_on_onnx(spec):
    assert load_embedder(spec) is untuned_embedder() is not default_embedder()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("all-MiniLM-L6-v2", "provider/model"),
        ("openai/", "provider/model"),
        ("", "provider/model"),
        ("cohere/embed-v4", "Unknown provider.*openai, google"),
        ("intfloat/e5-small-v2", "sentence_transformers/intfloat/e5-small-v2"),
        ("openai/text-embedding-3-small", "Set OPENAI_API_KEY"),
        ("gemini/gemini-embedding-001", "Set GEMINI_API_KEY or GOOGLE_API_KEY"),
        ("sk-" + "x" * 40, r"'\*\*\*'"),
        (LangChainSides, "Pass an instance"),
        (42, "int is not an embedder"),
    ],
)
def test_a_bad_embedder_is_refused_with_the_fix(spec, message):
    with pytest.raises(ConfigurationError, match=message):
        load_embedder(spec)


@pytest.mark.parametrize(
    ("extra", "module"),
    [
        ("openai", "langchain_openai"),
        ("google", "google"),
        ("sentence-transformers", "sentence_transformers"),
    ],
)
def test_a_missing_extra_names_the_install_command(monkeypatch, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtraError, match=rf"pip install .*\[{extra}\]"):
        load_embedder(f"{extra}/model")


@pytest.mark.parametrize("kind", [LangChainSides, LlamaIndexSides])
def test_an_object_embeds_each_side_its_own_way(kind, tmp_path):
    encoder = Encoder(load_embedder(kind()), tmp_path)
    assert_vectors(encoder.documents(["a", "b"]), ["a", "b"], "document")
    assert_vectors(encoder.queries(["a", "b"]), ["a", "b"], "query")


@pytest.mark.parametrize(
    "function", [expected, embed_async, functools.partial(embed_async), lambda texts: iter(expected(texts))]
)
async def test_a_function_works_inside_an_event_loop(function, tmp_path):
    encoder = Encoder(load_embedder(function), tmp_path)
    assert_vectors(encoder.documents(["a", "b"]), ["a", "b"])
    assert_vectors(encoder.queries(["c"]), ["c"])


def test_an_async_client_keeps_its_connection(server):
    from langchain_openai import OpenAIEmbeddings

    client = OpenAIEmbeddings(check_embedding_ctx_length=False, max_retries=0)
    encoder = Encoder(load_embedder(client.aembed_documents), None)
    for text in "abc":
        assert_vectors(encoder.queries([text]), [text])


def test_a_name_follows_the_settings_and_not_the_key():
    def name(**settings):
        return load_embedder(LangChainSides(**settings)).name

    def closure(prefix):
        return load_embedder(lambda texts: expected([prefix + text for text in texts])).name

    assert name(model="a", api_key="one", calls=1) == name(model="a", api_key="two", calls=2)
    assert len({name(model="a"), name(model="b"), name(model="a", encode_kwargs={"prompt": "x"})}) == 3
    assert closure("a") == closure("a") != closure("b")
    assert load_embedder(lambda texts: expected(texts, "a")).name != load_embedder(lambda texts: 0).name


def test_the_key_of_a_users_object_stays_out_of_errors(server):
    from langchain_openai import OpenAIEmbeddings

    server.faults = [401]
    with pytest.raises(ModelError, match="401") as caught:
        Encoder(load_embedder(OpenAIEmbeddings(check_embedding_ctx_length=False)), None).queries(["a"])
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_failing_function_keeps_its_traceback():
    with pytest.raises(ModelError) as caught:
        Encoder(load_embedder(lambda texts: 1 / 0), None).queries(["a"])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_short_secret_is_struck_out_whatever_it_ends_in_but_not_inside_words():
    assert (
        redact('the password "#pw1!" or x is extra', ["#pw1!", "x", ""])
        == 'the password "***" or *** is extra'
    )

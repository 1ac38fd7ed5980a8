import numpy as np

from toolpickr_integrations.models.base import Embedder, normalise

from .mock_server import word_vector


class Counting(Embedder):
    """Records what it is asked to embed."""

    def __init__(self, name="counting", salt="", opaque=False):
        self.name, self.salt, self.opaque = name, salt, opaque
        self.documents, self.queries = [], []

    def embed_documents(self, texts):
        self.documents += texts
        return expected(texts, self.salt) * 3

    def embed_queries(self, texts):
        self.queries += texts
        return expected(texts, self.salt) * 3


def expected(texts, salt=""):
    return normalise(np.array([word_vector(text, salt=salt) for text in texts]))


def assert_vectors(vectors, texts, salt=""):
    assert vectors.dtype == np.float32
    assert vectors.flags.c_contiguous
    np.testing.assert_allclose(vectors, expected(texts, salt), atol=1e-6)

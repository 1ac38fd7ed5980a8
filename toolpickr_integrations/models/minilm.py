"""The default embedder: all-MiniLM-L6-v2 as int8 ONNX. It needs neither torch nor a key."""

import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..errors import ModelError, shorten
from .base import Embedder, Vectors

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_TOKENS = 256
_THREADS = min(8, os.cpu_count() or 1)


class MiniLM(Embedder):
    """Embeds each text in a pass of its own.

    The int8 model scales its activations over the whole batch, so batching would make a tool's vector
    depend on its neighbours. Passes run side by side instead, which also wastes nothing on padding.
    """

    name = f"onnx/{REPOSITORY}@{REVISION}"

    def __init__(self) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A session without threads of its own survives fork.
        options.log_severity_level = 3
        try:
            self._tokenizer = Tokenizer.from_file(_download("tokenizer.json"))
            self._session = onnxruntime.InferenceSession(
                _download("onnx/model_quantized.onnx"), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:
            raise ModelError(
                f"The default embedder, {REPOSITORY}, could not be downloaded or loaded "
                f"({shorten(str(error))}). Allow access to huggingface.co once, point HF_HOME at a cache "
                "that holds it, or pass embedder=None for lexical search alone."
            ) from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        if len(texts) == 1:
            return self._embed(texts[0])[None]
        with ThreadPoolExecutor(_THREADS) as pool:
            return np.stack(list(pool.map(self._embed, texts)))

    def _embed(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: Vectors = self._session.run(None, feed)[0][0].mean(axis=0)
        return vector


@functools.cache
def default_embedder() -> MiniLM:
    """One model for the whole process."""
    return MiniLM()


def _download(filename: str) -> str:
    from huggingface_hub import hf_hub_download

    # With a commit as the revision, a cached file is returned without any request.
    return hf_hub_download(REPOSITORY, filename, revision=REVISION)

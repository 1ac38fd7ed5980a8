"""The default embedder: all-MiniLM-L6-v2 as int8 ONNX. It needs neither torch nor a key."""

import functools
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..errors import ModelError, shorten
from .base import Embedder, Vectors

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MAX_TOKENS = 256
PHRASE_TOKENS = 5
MAX_PHRASES = 16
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
        return np.stack(_side_by_side(lambda text: self._tokens(text).mean(axis=0), texts))

    def embed_phrases(self, texts: Sequence[str]) -> list[Vectors]:
        return _side_by_side(self._phrases, texts)

    def _phrases(self, text: str) -> Vectors:
        """The mean of all tokens, then of each short run of them. The one pass gives both."""
        tokens = self._tokens(text)
        stride = max(PHRASE_TOKENS // 2, len(tokens) // MAX_PHRASES)
        width = max(PHRASE_TOKENS, stride)
        starts = range(0, len(tokens) - width + stride, stride) if len(tokens) > width else ()
        runs = (tokens[min(start, len(tokens) - width) :][:width] for start in starts)
        return np.stack([run.sum(axis=0) / len(run) for run in (tokens, *runs)])

    def _tokens(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vectors: Vectors = self._session.run(None, feed)[0][0]
        return vectors


def _side_by_side(embed: Callable[[str], Vectors], texts: Sequence[str]) -> list[Vectors]:
    if len(texts) == 1 or _THREADS == 1:
        return list(map(embed, texts))
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(embed, texts))


@functools.cache
def default_embedder() -> MiniLM:
    """One model for the whole process."""
    return MiniLM()


def _download(filename: str) -> str:
    with warnings.catch_warnings():  # In a notebook without widgets, tqdm warns as it is imported.
        warnings.filterwarnings("ignore", "IProgress not found")
        from huggingface_hub import hf_hub_download

    # With a commit as the revision, a cached file is returned without any request.
    return hf_hub_download(REPOSITORY, filename, revision=REVISION)

"""The default embedder, and all-MiniLM-L6-v2 that it is tuned from, as int8 ONNX. Neither needs torch."""

import functools
import os
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._support.exiting import native
from .._support.forking import watch_forks
from .._support.loop import in_thread
from . import hub, tuning
from .base import Embedder, Vectors, normalise
from .redaction import guarded

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
TOKENIZER, WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"
FILES = {  # With their SHA-256. A damaged model may well load, and then gives wrong vectors.
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    WEIGHTS: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
MAX_TOKENS = 256  # Of one text. The rest is cut off.
PHRASE_TOKENS = 5  # The length of a phrase.
MAX_PHRASES = 16  # About this many for one text: in a long one they are further apart.
# Both were chosen on the requests of the labelled sets, and on pairs of them joined into one.
SAME_SUBJECT = 0.6  # A clause with a lower cosine to the rest of its message gets its own pass.
BLUR = 0.3  # Attention mixes the rest into a clause's tokens. This much of its mean is taken out again.
_MAX_THREADS = 8  # Passes that run at once.

T = TypeVar("T")


class _Pass(NamedTuple):
    """A vector for each token, and where in the text each starts and ends."""

    tokens: Vectors
    offsets: list[tuple[int, int]]


class MiniLM(Embedder):
    """Embeds each text in a pass of its own.

    The int8 model scales its activations over the whole batch, so batching would make a tool's vector
    depend on its neighbours. Passes run side by side instead, which also wastes nothing on padding.
    """

    name = f"onnx/{REPOSITORY}@{REVISION}"
    tool_words = 48  # More adds time and no recall, as the mean of many tokens blurs. BM25 reads the rest.
    has_phrases = True
    cosine_floor = 0.0  # The ranking's weights are set on this model's scale.

    def __init__(self) -> None:
        guarded(
            self._load,
            f"The default embedder, {REPOSITORY}, could not be downloaded or loaded",
            "Allow access to huggingface.co once, point HF_HOME at a cache that holds it, or pass "
            "embedder=None for lexical search alone.",
        )
        self._running: list[None] = []  # An entry for each pass. Unlike a counter, a list needs no lock.
        watch_forks(self)

    def __reduce__(self) -> tuple[object, ...]:
        return untuned_embedder, ()

    def _load(self) -> None:
        # The files are hashed during the import, so that a start takes no longer.
        files = in_thread(lambda: (hub_file(TOKENIZER), self._weights()))
        with native:
            _runtime()
        tokenizer, self._source = files.result()
        with native:
            self._tokenizer = _load_tokenizer(str(tokenizer))
            self._session = _load_session(self._source)

    def _weights(self) -> Path | bytes:
        return hub_file(WEIGHTS)

    def after_fork(self) -> None:
        """Drop the session if a pass was running at the fork, since that pass may hold its lock for ever."""
        if self._running:
            self._session, self._running = None, []

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        return np.stack(_in_threads(lambda text: self._read(text).tokens.mean(axis=0), texts))

    def embed_phrases(self, texts: Sequence[str]) -> list[Vectors]:
        """A clause takes its tokens from the pass over its message, unless it is on another subject."""
        wholes: list[str] = []
        for text in texts:
            wholes += [] if any(text in whole for whole in wholes) else [text]
        read = dict(zip(wholes, _in_threads(self._read, wholes), strict=True))
        tokens = {}
        for text in texts:
            whole = next(whole for whole in wholes if text in whole)
            if (own := _tokens_of(text, whole, read[whole])) is not None:
                tokens[text] = own
        apart = [text for text in texts if text not in tokens]
        tokens |= zip(apart, _in_threads(lambda text: self._read(text).tokens, apart), strict=True)
        return [_phrases(tokens[text]) for text in texts]

    def _read(self, text: str) -> _Pass:
        with native:
            return self._run(self._tokenizer.encode(text))

    def _run(self, encoding: Any) -> _Pass:
        ids = np.array([encoding.ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        running = self._running
        running.append(None)
        try:
            if self._session is None:
                self._session = _load_session(self._source)
            vectors: Vectors = self._session.run(None, feed)[0][0]
        finally:
            running.pop()
        return _Pass(vectors, encoding.offsets)


class TunedMiniLM(MiniLM):
    """The same model, tuned for tools."""

    name = f"{MiniLM.name}+tools-{tuning.TUNED_SHA256[:12]}"
    cosine_floor = 0.03  # Tuning raises all cosines. This puts those of wrong tools back where they were.

    def __reduce__(self) -> tuple[object, ...]:
        return default_embedder, ()

    def _weights(self) -> Path | bytes:
        path = tuning.tuned_path()
        if hub.is_intact(path, tuning.TUNED_SHA256):
            return path
        tuned = tuning.apply_change(hub_file(WEIGHTS).read_bytes())
        return path if tuning.keep(tuned) else tuned


def hub_file(name: str) -> Path:
    """One of `FILES`, downloaded if the hub's cache lacks it or has it damaged."""
    path = hub.folder(REPOSITORY) / "snapshots" / REVISION / name
    if not hub.is_intact(path, FILES[name]):
        hub.fetch(REPOSITORY, REVISION, name, path, FILES[name])
    return path


def _tokens_of(clause: str, whole: str, read: _Pass) -> Vectors | None:
    """The clause's token vectors from the pass over `whole`. None if cut off, or unlike the rest."""
    if clause == whole:
        return read.tokens
    start, offsets, words = whole.index(clause), read.offsets[1:-1], read.tokens[1:-1]
    end = start + len(clause)
    first, last = (
        bisect_left(offsets, start, key=itemgetter(0)),
        bisect_right(offsets, end, key=itemgetter(1)),
    )
    if first >= last or offsets[-1][1] < end:
        return None
    own: Vectors = words[first:last]
    if len(own) == len(words):
        return read.tokens
    rest = (words[:first].sum(axis=0) + words[last:].sum(axis=0)) / (len(words) - len(own))
    return own - BLUR * rest if normalise(own.sum(axis=0)) @ normalise(rest) > SAME_SUBJECT else None


def _phrases(tokens: Vectors) -> Vectors:
    """The mean of all tokens, then of each short run of them."""
    stride = max(PHRASE_TOKENS // 2, len(tokens) // MAX_PHRASES)
    width = max(PHRASE_TOKENS, stride)
    whole = tokens.sum(axis=0, keepdims=True) / len(tokens)
    if len(tokens) <= width:
        return np.asarray(whole)
    last = len(tokens) - width
    starts = np.minimum(np.arange(0, last + stride, stride), last)
    return np.concatenate([whole, tokens[starts[:, None] + np.arange(width)].sum(axis=1) / width])


def _in_threads(embed: Callable[[str], T], texts: Sequence[str]) -> list[T]:
    if len(texts) <= 1 or (threads := min(_MAX_THREADS, _cores())) == 1:
        return list(map(embed, texts))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(embed, texts))


def _cores() -> int:
    """The number of cores that this process may use. In a container it is often not the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def default_embedder() -> MiniLM:
    """One model for the whole process."""
    return TunedMiniLM()


@functools.cache
def untuned_embedder() -> MiniLM:
    return MiniLM()


def _runtime() -> Any:
    # Else importing onnxruntime starts a thread that reports to Microsoft, and that a fork leaves behind.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    imported = "onnxruntime" in sys.modules
    import onnxruntime

    if imported and os.environ["ORT_DISABLE_TELEMETRY"] == "1":  # The variable came too late.
        onnxruntime.disable_telemetry_events()
    return onnxruntime


def _load_session(source: Path | bytes) -> Any:
    onnxruntime = _runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A session without threads of its own survives fork.
    options.enable_mem_pattern = False  # A plan for each length of text takes memory and saves no time.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _load_tokenizer(path: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer

"""An embedder with its caches and checks: the one way in which the ranking gets vectors."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import EllipsisType
from typing import Literal

import numpy as np
import platformdirs

from .._support.copying import Shared
from .._support.lru import Recent
from .._support.text import well_formed
from ..errors import ModelError
from .base import Embedder, Vectors, normalise
from .cache import VectorCache
from .redaction import Outage, OverQuota, guarded

logger = logging.getLogger(__name__)

_SMALLEST_BATCH = 16  # A quota shrinks batches no further, as it may also count the calls.
_HARMLESS = "hello"  # An embedder that refuses this text is out of order.
REQUEST_BYTES_KEPT = 32_000_000  # Of recent requests' vectors, in memory.
PROBE = "Search the web, read file 42, then email Zoë the weather forecast and book a flight to 東京."

Store = Literal["shared", "private", "nowhere"]  # Where on disk vectors are kept.


def cache_folder(cache_dir: str | os.PathLike[str] | EllipsisType | None) -> Path | None:
    if cache_dir is ...:
        cache_dir = os.environ.get("TOOLPICKR_CACHE_DIR") or platformdirs.user_cache_dir("toolpickr")
    return None if cache_dir is None else Path(cache_dir).expanduser().absolute()


class _Misshapen(ModelError):
    """A reply of a shape that no text could explain."""


class Encoder(Shared):
    """Gives one float32 row of length one for each text (zeros stay zeros), or raises `ModelError`."""

    def __init__(self, embedder: Embedder, cache_dir: Path | None) -> None:
        self.embedder = embedder
        self._identity = None if embedder.opaque else embedder.name
        self._batch = embedder.batch
        self._cache_dir = cache_dir
        self._cache = None if cache_dir is None else VectorCache(cache_dir)
        self._private = None if cache_dir is None else VectorCache(cache_dir, private=True)
        self.refusals: dict[int, str] = {}  # By the hash of a text, why the embedder refuses it.
        self._reported: set[str] = set()
        self._unfinished: dict[str, Vectors] = {}  # What calls of `documents` had when they failed.
        self._width: int | None = None
        self._recent: Recent[tuple[str, ...], dict[str, Vectors]] = Recent(REQUEST_BYTES_KEPT, _size)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds no request, and finds out anew which model answers."""
        return Encoder, (self.embedder, self._cache_dir)

    def documents(
        self,
        texts: Sequence[str],
        progress: Callable[[int, int], None] | None = None,
        store: Store = "shared",
    ) -> Vectors:
        """Embed what the disk cache lacks. A text that is refused gets zeros, and is not sent again.

        Each batch is kept when done, so the call after a failure goes on from there.
        """
        if not texts:
            return self._no_rows()
        unique = list(dict.fromkeys(texts))
        model = self._identify()
        cache = {"shared": self._cache, "private": self._private}.get(store) if model else None
        known = cache.load(model, unique) if cache else {}
        unfinished = self._unfinished
        known |= {text: vector for text in unique if (vector := unfinished.pop(text, None)) is not None}
        missing = [text for text in unique if text not in known and not self.refuses(text)]
        width = self._width or next(map(len, known.values()), None)
        if progress and missing:
            progress(0, len(missing))
        before = len(known)
        try:
            for batch in self._batches(missing, width):
                known |= batch
                if cache and not cache.save(model, list(batch), list(batch.values())):
                    cache = None  # A locked file would otherwise be waited for at every batch.
                if progress:
                    progress(len(known) - before, len(missing))
        except ModelError:
            if not cache:
                unfinished.update(known)
            raise
        zeros = np.zeros(self._width or 0, dtype=np.float32)
        matrix = self._stack([known.get(text, zeros) for text in texts])
        self._width = matrix.shape[1]
        return matrix

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._stack([rows[0] for rows in self.phrases(texts)]) if texts else self._no_rows()

    def phrases(self, texts: Sequence[str]) -> list[Vectors]:
        """For each part of one message, its vector and then any that the model has for its phrases.

        A recent message is not embedded again. These vectors never go to disk, as requests are private.
        """
        message = tuple(dict.fromkeys(texts))
        if (known := self._recent.get([message]).get(message)) is None:
            known = dict(zip(message, self._embed_phrases(list(message)), strict=True))
            self._recent.keep({message: known})
        return [known[text] for text in texts]

    def fetch_ahead(self, texts: Iterable[str]) -> None:
        """Embed in one call the texts that are about to be asked for one by one, if calls are what costs."""
        if not self.embedder.has_phrases:
            self._each_alone(list(dict.fromkeys(texts)))

    def forget_requests(self, texts: Sequence[str] = ()) -> None:
        """Drop the recent requests from memory, and the vectors of these texts from the disk."""
        self._recent.forget()
        self._unfinished = {}
        for cache in filter(None, (self._private, self._cache) if texts else ()):
            cache.discard(texts)

    def follow_log(self, log: str, texts: Sequence[str]) -> None:
        """Erase the vectors of requests that the log had in any earlier run, and that are not among these."""
        if self._private:
            self._private.follow(log, texts)

    def refuses(self, text: str) -> bool:
        return hash(text) in self.refusals

    def report_refusal(self, subject: str, text: str, *, private: bool = False) -> None:
        """Warn, once for each subject, if its text was refused.

        Args:
            private: Leave out the embedder's reason, which may quote the text.
        """
        if (reason := self.refusals.get(hash(text))) and subject not in self._reported:
            self._reported.add(subject)
            message = "The embedder refuses %s, so it may be missed. Shorten or reword it. %s"
            logger.warning(message, subject, "" if private else reason)

    def probe(self) -> Vectors:
        """The vector of one fixed text, which tells this model from another."""
        vector: Vectors = self._embed(self.embedder.embed_queries, [PROBE], None)[0]
        return vector

    def _batches(self, texts: list[str], width: int | None) -> Iterator[dict[str, Vectors]]:
        size = self._batch
        for start in range(0, len(texts), size):
            try:
                yield from self._accepted(texts[start : start + size], width)
            except OverQuota:
                if not start:  # The quota may be less than one batch, which would then never pass.
                    self._batch = min(size, max(size // 2, _SMALLEST_BATCH))
                raise
            self._batch = self.embedder.batch if start + size >= len(texts) else size

    def _accepted(
        self, texts: list[str], width: int | None, *, again: bool = True
    ) -> Iterator[dict[str, Vectors]]:
        """The vectors of all but the refused texts. A batch that fails is halved until those are alone.

        A text counts as refused if it fails twice by itself, each time while a harmless one passes.
        """
        try:
            vectors = self._embed(self.embedder.embed_documents, texts, width)
        except (Outage, _Misshapen):
            raise
        except ModelError as error:
            failure = error
        else:
            yield dict(zip(texts, vectors, strict=True))
            return
        try:
            self._width = width = self._embed(self.embedder.embed_documents, [_HARMLESS], width).shape[1]
        except ModelError:
            width = None
        if width is None:
            raise failure
        if half := len(texts) // 2:
            yield from self._accepted(texts[:half], width)
            yield from self._accepted(texts[half:], width)
        elif again:
            yield from self._accepted(texts, width, again=False)
        else:
            self.refusals[hash(texts[0])] = str(failure)

    def _embed_phrases(self, texts: list[str]) -> list[Vectors]:
        phrases = guarded(
            lambda: self.embedder.embed_phrases(list(map(well_formed, texts))),
            f"The embedder {self.embedder.name} failed",
        )
        if phrases is None:
            return self._each_alone(texts)
        return list(map(normalise, phrases))

    def _each_alone(self, texts: list[str]) -> list[Vectors]:
        """For a model without phrases, whose vector for a text does not depend on the message around it."""
        known = {text: kept[text] for (text,), kept in self._recent.get((text,) for text in texts).items()}
        if missing := [text for text in texts if text not in known]:
            known |= zip(
                missing, self._embed(self.embedder.embed_queries, missing, self._width)[:, None], strict=True
            )
            self._recent.keep({(text,): {text: known[text]} for text in missing})
        return [known[text] for text in texts]

    def _identify(self) -> str:
        """What this model's vectors are stored under. Empty if they are not to be stored."""
        if self._cache and self._identity is None:
            probe = self.probe()
            # Zeros, as from a fixed vocabulary, say nothing about which model gave them.
            self._identity = self._cache.identify(self.embedder.name, probe) if probe.any() else ""
        return self._identity or ""

    def _embed(self, side: Callable[[list[str]], Vectors], texts: list[str], width: int | None) -> Vectors:
        vectors = guarded(
            lambda: np.array(side(list(map(well_formed, texts))), dtype=np.float64, order="C"),
            f"The embedder {self.embedder.name} failed",
            secrets=self.embedder.secrets,
        )
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise self._unusable(f"an array of shape {vectors.shape} for {len(texts)} text(s)")
        if width not in (None, vectors.shape[1]):
            raise self._unusable(f"{vectors.shape[1]} dimensions, after {width} before")
        if not np.isfinite(vectors).all():
            raise ModelError(f"The embedder {self.embedder.name} gave NaN or infinity.")
        return normalise(vectors)

    def _stack(self, rows: list[Vectors]) -> Vectors:
        if len(set(map(len, rows))) > 1:
            raise self._unusable("vectors of different dimensions")
        return np.array(rows, dtype=np.float32)

    def _no_rows(self) -> Vectors:
        return np.empty((0, self._width or 0), dtype=np.float32)

    def _unusable(self, what: str) -> ModelError:
        return _Misshapen(
            f"The embedder {self.embedder.name} gave {what}. It must give one vector of finite numbers "
            "for each text in a list, always of the same dimensions."
        )


def _size(message: dict[str, Vectors]) -> int:
    return min(sum(len(text) + vectors.nbytes for text, vectors in message.items()), REQUEST_BYTES_KEPT)

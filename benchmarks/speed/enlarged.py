"""A catalog several times the size of a real one, with vectors that need no hours of embedding.

tools = list(Catalog.from_file("aws/tools.jsonl.gz"))
selector = ToolSelector(enlarge(tools, 10), embedder=EnlargedEmbedder(tools, 10), cache_dir=None)
"""

import random
import zlib
from collections.abc import Sequence

import numpy as np

from toolpickr_integrations import Tool
from toolpickr_integrations.models.base import Vectors, normalise
from toolpickr_integrations.models.encoder import Encoder
from toolpickr_integrations.models.minilm import TunedMiniLM, default_embedder
from toolpickr_integrations.ranking.scorers.dense import tool_texts
from toolpickr_integrations.ranking.text.documents import name_text

from .ours import usual_cache

# A copy's namespace starts with one of these, and so does each text that is embedded for it.
PREFIXES = ("bravo", "charlie", "foxtrot", "juliet", "kilo", "oscar", "romeo", "tango", "victor", "zulu")
_TEXTS = (lambda tool: tool_texts(tool, TunedMiniLM.tool_words)[0], name_text)
_SAMPLE = 32


def enlarge(tools: Sequence[Tool], copies: int) -> list[Tool]:
    """The tools, and `copies - 1` copies of each under other namespaces."""
    return [*tools, *(_copy(tool, prefix) for prefix in _prefixes(copies) for tool in tools)]


def original_name(tool: Tool) -> str:
    """The qualified name of the tool that this is a copy of, or else its own."""
    prefix = (tool.namespace or "").partition("-")[0]
    return tool.qualified_name[len(prefix) + 1 :] if prefix in PREFIXES else tool.qualified_name


class EnlargedEmbedder(TunedMiniLM):
    """Requests and new tools go through the real model, and the originals have their real vectors.

    A copy has its original's vector plus a shift for its namespace and seeded noise. Both are fitted to
    real embeddings of a few copies, for long texts and for names apart.
    """

    name = f"enlarged-v1/{TunedMiniLM.name}"

    def __init__(self, tools: Sequence[Tool], copies: int) -> None:
        super().__init__()
        encoder = Encoder(default_embedder(), usual_cache())
        self._originals: dict[str, tuple[int, Vectors]] = {}
        for kind, text_of in enumerate(_TEXTS):
            texts = list(map(text_of, tools))
            self._originals |= {t: (kind, v) for t, v in zip(texts, encoder.documents(texts), strict=True)}
        # The prefix pushes the last word out of a text that is cut.
        shortened = {
            " ".join(t.split()[: self.tool_words - 1]): found for t, found in self._originals.items()
        }
        self._after_prefix = shortened | self._originals
        sample = random.Random(0).sample(list(tools), min(len(tools), 2 * _SAMPLE))
        self._held_out, self._prefixes = sample[1::2], _prefixes(copies)
        self._moves: dict[tuple[str, int], tuple[Vectors, float]] = {}
        for prefix in self._prefixes:
            for kind in range(len(_TEXTS)):
                before, texts = self._pairs(sample[::2], prefix, kind)
                moves = normalise(super().embed_documents(texts)) - before
                self._moves[prefix, kind] = moves.mean(axis=0), float(np.sqrt(moves.var(axis=0).mean()))

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        vectors = {text: self._at_hand(text) for text in texts}
        if new := [text for text, vector in vectors.items() if vector is None]:
            vectors.update(zip(new, super().embed_documents(new), strict=True))
        return normalise(np.stack([vectors[text] for text in texts]))

    def distances(self) -> dict[str, float]:
        """How far a copy is from its original, really and here, on tools that were not fitted to."""
        pairs = [
            self._pairs(self._held_out, p, kind) for p in self._prefixes[:3] for kind in range(len(_TEXTS))
        ]
        if not pairs:
            return {}
        before, texts = np.concatenate([b for b, _ in pairs]), [text for _, some in pairs for text in some]
        after = {"real": normalise(super().embed_documents(texts)), "stand_in": self.embed_documents(texts)}
        return {kind: float(np.linalg.norm(rows - before, axis=1).mean()) for kind, rows in after.items()}

    def _pairs(self, tools: Sequence[Tool], prefix: str, kind: int) -> tuple[Vectors, list[str]]:
        """The originals' vectors, and their copies' texts."""
        text_of = _TEXTS[kind]
        before = np.stack([self._originals[text_of(tool)][1] for tool in tools])
        return before, [text_of(_copy(tool, prefix)) for tool in tools]

    def _at_hand(self, text: str) -> Vectors | None:
        if text in self._originals:
            return self._originals[text][1]
        prefix, _, rest = text.partition(" ")
        if prefix not in self._prefixes or rest not in self._after_prefix:
            return None
        kind, vector = self._after_prefix[rest]
        shift, spread = self._moves[prefix, kind]
        noise = np.random.default_rng(zlib.crc32(text.encode())).standard_normal(
            len(vector), dtype=np.float32
        )
        return vector + shift + spread * noise


def _prefixes(copies: int) -> tuple[str, ...]:
    if not 1 <= copies <= len(PREFIXES) + 1:
        raise ValueError(
            f"copies must be from 1 to {len(PREFIXES) + 1}, not {copies}. For more, add PREFIXES."
        )
    return PREFIXES[: copies - 1]


def _copy(tool: Tool, prefix: str) -> Tool:
    fields = {name: getattr(tool, name) for name in Tool.model_fields}
    return Tool.model_construct(
        **{**fields, "namespace": f"{prefix}-{tool.namespace}" if tool.namespace else prefix}
    )

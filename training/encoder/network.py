"""The model in torch, scoring as the product does."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from toolpickr_integrations import Tool
from toolpickr_integrations.models.minilm import PHRASE_TOKENS, MiniLM
from toolpickr_integrations.ranking.scorers.dense import NAME_WEIGHT, query_text, tool_texts
from toolpickr_integrations.ranking.weights import DEFAULT_WEIGHTS

BASE = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"  # Pinned, so that a seed gives one result.
_MAX_TOKENS = 96
_ROWS = 64  # Tokens are padded to a multiple of this, so that few shapes have to be compiled.


class Network:
    """The embeddings of words stay frozen: so few requests would move only the words that they hold."""

    def __init__(self, device: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(BASE, revision=REVISION)
        model = AutoModel.from_pretrained(BASE, revision=REVISION, add_pooling_layer=False)
        self.model = model.to(device).eval()  # No dropout.
        self.model.embeddings.requires_grad_(False)
        self._device = device

    def cosines(self, texts: Sequence[str], tools: Sequence[Tool]) -> torch.Tensor:
        """A row for each text and a column for each tool."""
        written = [text for tool in tools for text in tool_texts(tool, MiniLM.tool_words)]
        tokens = self._tokens([*map(query_text, texts), *written])
        means = functional.normalize(torch.stack([each.mean(0) for each in tokens]))
        own = means[len(texts) :]
        vectors = functional.normalize(own[0::2] + NAME_WEIGHT * own[1::2])
        whole = means[: len(texts)] @ vectors.T
        best = torch.stack([(_phrases(each) @ vectors.T).amax(0) for each in tokens[: len(texts)]])
        return whole + DEFAULT_WEIGHTS.best_phrase * (best - whole).relu()

    def _tokens(self, texts: Sequence[str]) -> list[torch.Tensor]:
        """For each text, a vector for each of its tokens.

        All tokens go through a layer as one matrix, which on a CPU is much quicker than padded batches.
        """
        ids = self._tokenizer(list(texts), truncation=True, max_length=_MAX_TOKENS)["input_ids"]
        ids.append([0] * (-sum(map(len, ids)) % _ROWS or _ROWS))
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        lengths = [len(ids[row]) for row in order]
        flat = torch.tensor([[token for row in order for token in ids[row]]], device=self._device)
        places = torch.cat([torch.arange(length) for length in lengths])[None].to(self._device)
        states = self.model.embeddings(flat, torch.zeros_like(flat), places)[0]
        with torch.autocast(self._device, torch.bfloat16):
            for layer in self.model.encoder.layer:
                states = layer.attention.output(_attend(layer.attention.self, states, lengths), states)
                states = layer.output(layer.intermediate(states), states)
        by_row = dict(zip(order, states.float().split(lengths), strict=True))
        return [by_row[row] for row in range(len(texts))]


def _attend(attention: Any, states: torch.Tensor, lengths: Sequence[int]) -> torch.Tensor:
    """Self-attention within each text. Texts of one length, which lie side by side, go together."""
    counts = Counter(lengths)
    projected = torch.stack([part(states) for part in (attention.query, attention.key, attention.value)])
    mixed = []
    with torch.autocast(states.device.type, enabled=False):  # In bfloat16, each new shape is compiled.
        groups = projected.float().split([length * count for length, count in counts.items()], dim=1)
        for (length, count), group in zip(counts.items(), groups, strict=True):
            heads = group.view(3, count, length, attention.num_attention_heads, -1).transpose(2, 3)
            mixed.append(
                functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(group.shape[1:])
            )
    return torch.cat(mixed)


def _phrases(tokens: torch.Tensor) -> torch.Tensor:
    width = min(PHRASE_TOKENS, len(tokens))
    return functional.normalize(functional.avg_pool1d(tokens.T, width, PHRASE_TOKENS // 2, ceil_mode=True).T)

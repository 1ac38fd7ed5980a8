"""Everyone's figures on one set of runs."""

from collections.abc import Iterator, Sequence

import numpy as np

from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.evaluation.replaying.agents import AllTools, Selecting
from toolpickr_integrations.evaluation.replaying.run import _figures
from toolpickr_integrations.models.base import normalise
from toolpickr_integrations.models.loading import UNTUNED_EMBEDDER, load_embedder

from ..peers.retrievers import Embed, Row
from . import peers
from .recorded import play

OURS, LEARNED, EVERY_TOOL = "Ours", "Ours, after learning", "Every tool"
LANGCHAIN, TOOLPICKR = "LangChain tool search", "toolpickr"
# The other peers' searches return five. Twenty shows what a longer list buys an agent that cannot search.
LLAMAINDEX = {k: f"LlamaIndex, top {k}" for k in (5, 20)}

Figures = dict[str, float]


def untuned_minilm() -> Embed:
    """The peers' usual model, through ONNX as int8, which spares minutes. No text is embedded twice."""
    model, known = load_embedder(UNTUNED_EMBEDDER), {}

    def embed(texts: list[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, normalise(model.embed_documents(new)), strict=True))
        return np.stack([known[text] for text in texts])

    return embed


def measure(
    tools: Sequence[Tool], taught: Sequence[Row], measured: Sequence[Row], embed: Embed
) -> Iterator[tuple[str, Figures]]:
    selector = ToolSelector(tools)

    def figures(new_agent: peers.NewAgent) -> Figures:
        played = play(selector, measured, new_agent)
        return {"runs": len(played), **_figures(played)}

    yield OURS, figures(Selecting)
    selector.learn(taught)
    yield LEARNED, figures(Selecting)
    yield LANGCHAIN, figures(peers.langchain(tools))
    yield TOOLPICKR, figures(peers.toolpickr(tools, embed))
    for k, label in LLAMAINDEX.items():
        yield label, figures(peers.llamaindex(tools, embed, k))
    yield EVERY_TOOL, figures(AllTools)

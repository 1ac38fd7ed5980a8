"""Batches of texts and tools. A tool's rivals are its siblings, and the toolkits most like its own."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from toolpickr_integrations import Tool
from toolpickr_integrations.models.base import Vectors
from toolpickr_integrations.models.encoder import Encoder, cache_folder
from toolpickr_integrations.models.loading import UNTUNED_EMBEDDER, load_embedder
from toolpickr_integrations.ranking.scorers.dense import tool_vectors
from training.sets import Task

SAME_TOOL = 0.65  # From this untuned cosine on, another toolkit's tool may serve as well, so it is no rival.
_TOOLS = 96  # About this many in a batch.
_TEXTS_FOR_A_TOOLKIT = 14
_SIBLINGS = 2  # Of each toolkit, tools that no text of the batch needs.
_NEIGHBOURS = 8  # A mined toolkit is one of this many nearest.


class Example(NamedTuple):
    """A text, the tools that it asks for, and other tools of its task, which count neither way."""

    text: str
    needed: frozenset[int]
    related: frozenset[int]


class Batch(NamedTuple):
    """The arrays have a row for each text and a column for each tool."""

    texts: list[str]
    tools: list[Tool]
    needed: np.ndarray
    rivals: np.ndarray


class Batches:
    """Draws batches. A source's examples are all used before any is used again.

    Args:
        shares: By source, its share of the toolkits that are drawn.
        mined: The share of toolkits that are drawn for being like the one before.
    """

    def __init__(
        self,
        tools: Mapping[str, Sequence[Tool]],
        tasks: Sequence[Task],
        shares: Mapping[str, float],
        mined: float,
        seed: int,
    ) -> None:
        self._random, self._shares, self._mined = random.Random(seed), shares, mined
        self._tools = [
            tool for source in tools if source in shares or source == "mcp_requests" for tool in tools[source]
        ]
        numbers = {id(tool): number for number, tool in enumerate(self._tools)}
        self._vectors: Vectors = tool_vectors(
            Encoder(load_embedder(UNTUNED_EMBEDDER), cache_folder(...)), self._tools
        )
        # A tool without a namespace is a toolkit by itself.
        self._toolkit_of = [tool.namespace or number for number, tool in enumerate(self._tools)]
        self._members = defaultdict(list)
        for number, toolkit in enumerate(self._toolkit_of):
            self._members[toolkit].append(number)
        self._examples: dict[str, list[Example]] = defaultdict(list)
        for task in (task for task in tasks if task.source in shares):
            used = frozenset(numbers[id(step.tool)] for step in task.steps)
            self._examples[task.source].append(Example(task.request, used, used))
            for step in task.steps:
                own = frozenset([numbers[id(step.tool)]])
                said = filter(None, (step.remark, step.search))
                self._examples["remarks"] += [Example(text, own, used) for text in said]
        self._unused: dict[str, dict[object, list[Example]]] = defaultdict(dict)

    def draw(self) -> Batch:
        examples: list[Example] = []
        columns: dict[int, None] = {}
        while len(columns) < _TOOLS:
            [source] = self._random.choices(list(self._shares), list(self._shares.values()))
            toolkit, drawn = self._some(
                source, examples[-1] if examples and self._random.random() < self._mined else None
            )
            examples += drawn
            columns |= dict.fromkeys(number for example in drawn for number in sorted(example.needed))
            siblings = [number for number in self._members[toolkit] if number not in columns]
            columns |= dict.fromkeys(self._random.sample(siblings, min(_SIBLINGS, len(siblings))))
        return self._batch(examples, list(columns))

    def _some(self, source: str, like: Example | None) -> tuple[object, list[Example]]:
        """Unused examples of one toolkit."""
        unused = self._unused[source]
        if not unused:
            for example in self._random.sample(self._examples[source], len(self._examples[source])):
                unused.setdefault(self._toolkit_of[min(example.needed)], []).append(example)
        toolkits = list(unused)
        if like:
            nearness = (
                self._vectors[[min(unused[key][-1].needed) for key in toolkits]]
                @ self._vectors[min(like.needed)]
            )
            toolkits = [toolkits[place] for place in np.argsort(-nearness, kind="stable")[:_NEIGHBOURS]]
        [toolkit] = self._random.choices(toolkits, [len(unused[key]) for key in toolkits])
        drawn = [unused[toolkit].pop() for _ in range(min(_TEXTS_FOR_A_TOOLKIT, len(unused[toolkit])))]
        if not unused[toolkit]:
            del unused[toolkit]
        return toolkit, drawn

    def _batch(self, examples: Sequence[Example], columns: list[int]) -> Batch:
        texts = [example.text for example in examples]
        needed = np.array([[number in example.needed for number in columns] for example in examples])
        related = np.array([[number in example.related for number in columns] for example in examples])
        vectors, toolkits = self._vectors[columns], [self._toolkit_of[number] for number in columns]
        same = (vectors @ vectors.T > SAME_TOOL) & np.array([[a != b for a in toolkits] for b in toolkits])
        return Batch(texts, [self._tools[number] for number in columns], needed, ~(related | needed @ same))

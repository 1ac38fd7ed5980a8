"""How the tools of one index stand to each other: toolkits, likeness, and who supplies whose ids."""

import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._support.lru import Recent
from ...tools.tool import Tool
from ..index.index import Index
from ..protocols import Rows, Scores
from ..scorers.kernels import best_rows, inner_products
from ..scoring import Scoring, word_scores
from ..text.documents import name_text, parameter_text, summary_text
from ..text.words import terms
from .traits import VERBS, traits

_BYTES_KEPT = 32_000_000  # Of rows that were worked out for texts and tools.
_SHARED_PREFIX = 3  # So many names with the same first word make a toolkit.
_NEIGHBOURS = 12  # The size of a toolkit that is made of a tool's nearest. A usual server has about as many.
_TEXT = 300  # Characters of a tool's text that are compared with the others.
_NONE = np.empty(0, dtype=np.intp)


class Relations:
    """Each array has an entry for each column of the index. Rows for one tool are worked out at first use."""

    def __init__(self, index: Index, scoring: Scoring) -> None:
        # The index holds this. In a cycle, a replaced index and its vectors would await a full collection.
        self._index: Index = weakref.proxy(index)
        self._scoring = scoring
        self.tools = list(map(index.snapshot.tools.__getitem__, index.ids))
        self._traits = own = list(map(traits, self.tools))
        self.searches, self.reads, self.removes, self.keys = (
            np.array([(each.searches, each.reads, each.removes, len(each.keys)) for each in own], np.float32)
            .reshape(-1, 4)
            .T
        )
        self._subjects = np.array([max(len(each.subjects), 1) for each in own], np.float32)
        self._by_subject = _columns(each.subjects for each in own)
        self._by_key = _columns(each.keys for each in own)
        self._labels = _toolkit_labels(self.tools)
        self._toolkits = _columns([label] for label in self._labels)
        sizes = [len(self._toolkits[label]) if label else _NEIGHBOURS for label in self._labels]
        self.toolkit_sizes = np.log(np.array(sizes, np.float32) / _NEIGHBOURS)
        self._rows: Recent[Hashable, np.ndarray] = Recent(_BYTES_KEPT, _size)

    @classmethod
    def of(cls, index: Index, scoring: Scoring) -> "Relations":
        if cls not in index.derived:
            index.derived[cls] = cls(index, scoring)
        found: Relations = index.derived[cls]
        return found

    def kept(self, key: Hashable, work: Callable[[], np.ndarray]) -> np.ndarray:
        """The result of `work`, from memory if it is recent. Only the key's hash is held, and so no text."""
        key = hash(key)
        if (row := self._rows.get([key]).get(key)) is None:
            failed = self._scoring.failures.count
            row = work()
            if failed == self._scoring.failures.count:  # Else it lacks a model's part.
                self._rows.keep({key: row})
        return row

    def toolkit(self, column: int) -> Rows:
        """The tools of the same namespace, prefix or first tag or, lacking those, the nearest without any."""
        if label := self._labels[column]:
            return self._toolkits[label]

        def nearest() -> Rows:
            loose = self._toolkits[""]
            likeness = self.likeness(column)[loose]
            best = best_rows(likeness, _NEIGHBOURS)
            return np.union1d(loose[best[likeness[best] > 0]], [column])

        return self.kept(("toolkit", column), nearest)

    def likeness(self, column: int) -> Scores:
        """From 0 for an unrelated tool to 1 for the tool itself."""

        def work() -> Any:
            if dense := self._index.dense:
                return np.maximum(
                    dense.scaled(inner_products(dense.matrix[column][None], dense.matrix))[0], 0
                )
            tool = self.tools[column]
            return np.sqrt(self._by_words(f"{name_text(tool)} {summary_text(tool)}"))

        return self.kept(("likeness", column), work)

    def suppliers(self, column: int) -> np.ndarray:
        """Two rows: the look-ups that are named after an id which the tool takes, or after its parameters."""

        def work() -> np.ndarray:
            rows, toolkit = np.zeros((2, len(self.tools)), np.float32), self.toolkit(column)
            named = self._count(self._by_subject, self._traits[column].needs) / self._subjects
            lacks_them_too = self._count(self._by_key, self._traits[column].keys) > 0
            rows[0, toolkit] = (named * ~lacks_them_too)[toolkit]
            rows[1] = self._by_words(parameter_text(self.tools[column]))
            rows[:, column] = 0
            return np.asarray(rows * self.reads)

        return self.kept(("suppliers", column), work)

    def keys_among(self, words: Iterable[str]) -> Scores:
        """How many of each tool's required ids are named by these words."""
        return self._count(self._by_key, self._by_key.keys() & words)

    def _count(self, columns: Mapping[str, Rows], words: Iterable[str]) -> Scores:
        found = np.concatenate([_NONE, *(columns.get(word, _NONE) for word in words)])
        return np.bincount(found, minlength=len(self.tools)).astype(np.float32)

    def _by_words(self, text: str) -> Scores:
        scores = word_scores(text[:_TEXT], self._index, self._scoring)
        return np.asarray(scores / max(scores.max(), 1))


def _toolkit_labels(tools: Sequence[Tool]) -> list[str]:
    """For each tool, what its toolkit is known by, or "" if nothing."""
    firsts = ["" if tool.namespace else next(iter(terms(tool.name)), "") for tool in tools]
    prefixes = {word for word, count in Counter(firsts).items() if count >= _SHARED_PREFIX} - VERBS - {""}
    return [
        tool.namespace or (f"#{tool.tags[0]}" if tool.tags else f"{first}*" if first in prefixes else "")
        for tool, first in zip(tools, firsts, strict=True)
    ]


def _columns(keys: Iterable[Iterable[str]]) -> dict[str, Rows]:
    columns = defaultdict(list)
    for column, own in enumerate(keys):
        for key in own:
            columns[key].append(column)
    return {key: np.array(found, dtype=np.intp) for key, found in columns.items()}


def _size(row: np.ndarray) -> int:
    return min(row.nbytes + 200, _BYTES_KEPT)

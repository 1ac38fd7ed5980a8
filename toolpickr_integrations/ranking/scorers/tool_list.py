"""The list that `Scorer.index` is given, with what the back end already knows about its tools."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...models.base import Vectors
from ...tools.tool import Tool
from ..text.documents import ToolTerms
from .postings import Corpus

Progress = Callable[[int, int], None] | None


class Shortlist(NamedTuple):
    """What is needed to score one request's candidates as part of the whole catalog.

    Attributes:
        terms: Those of each candidate.
        corpus: The whole catalog's statistics for each of `ToolTerms.fields`. Empty if they cannot be read.
        cosine_floor: See `DenseIndex.floor`.
    """

    terms: Sequence[ToolTerms]
    corpus: Sequence[Corpus]
    cosine_floor: float


class ToolList(list[Tool]):
    """Tools in the order of their ids. A scorer may treat it as a plain list; the attributes save work.

    Attributes:
        vectors: As in `Snapshot.vectors`.
        progress: Is told how many texts have been embedded, and of how many.
        shortlist: Set if the tools are not the whole catalog.
    """

    def __init__(
        self,
        tools: Iterable[Tool],
        vectors: Mapping[str, Vectors] | None = None,
        progress: Progress = None,
        shortlist: Shortlist | None = None,
    ) -> None:
        super().__init__(tools)
        self.vectors = vectors or {}
        self.progress = progress
        self.shortlist = shortlist

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"progress": None}  # It reports to a bar that is gone.

    @classmethod
    def of(cls, tools: Sequence[Tool]) -> "ToolList":
        return tools if isinstance(tools, cls) else cls(tools)

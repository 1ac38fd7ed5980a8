"""The result of a search."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

from .._support.tables import MAX_ROWS, Cell, Table, counted, html_table
from ..ranking.protocols import Match
from ..schema.formats.layouts import canonical_format
from ..tools.offering import definitions
from ..tools.tool import Tool
from .cards import Card, CardPacker, card


@dataclass(frozen=True, repr=False)
class Selection(Sequence[Match]):
    """The matches, best first.

    Attributes:
        prerequisites: Tools that the matches depend on, and that are not matches themselves.
    """

    matches: list[Match] = field(default_factory=list)
    prerequisites: list[Tool] = field(default_factory=list)
    _packer: CardPacker = field(default=card, compare=False)

    @property
    def ids(self) -> list[str]:
        return [match.tool.id for match in self.matches]

    @property
    def tools(self) -> list[Tool]:
        return [match.tool for match in self.matches]

    @property
    def gap(self) -> float | None:
        """How far the first match leads the second; None below two matches."""
        return self[0].score - self[1].score if len(self) > 1 else None

    def cards(self) -> list[Card]:
        """Each match in about 60 tokens, without its schema."""
        return [self._packer(match.tool, match.score) for match in self.matches]

    def get_schemas(self, api_format: str = "openai-chat", *, strict: bool = False) -> list[dict[str, Any]]:
        """The definitions to send to a provider: the matches, then their prerequisites.

        A tool that the format cannot express is left out, and named in one warning.
        """
        api_format = canonical_format(api_format)  # An empty selection must not hide a misspelling.
        return definitions([*self.tools, *self.prerequisites], api_format, strict=strict)

    @overload
    def __getitem__(self, position: int) -> Match: ...
    @overload
    def __getitem__(self, position: slice) -> list[Match]: ...
    def __getitem__(self, position: int | slice) -> Match | list[Match]:
        return self.matches[position]

    def __iter__(self) -> Iterator[Match]:
        return iter(self.matches)

    def __len__(self) -> int:
        return len(self.matches)

    def __repr__(self) -> str:
        return f"<Selection {', '.join(f'{m.tool.id} {m.score:.3f}' for m in self) or 'of no tools'}>"

    def _repr_html_(self) -> str:
        return html_table(selection_table(self, MAX_ROWS))


def signals_text(signals: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in signals.items())


def selection_table(selection: Selection, most: int | None = None) -> Table:
    """The first `most` matches, and the prerequisites."""
    rows: list[Sequence[Cell]] = []
    for match in selection.matches[:most]:
        rows.append((match.tool.id, match.score, signals_text(match.signals), match.tool.description))
    rows += [(tool.id, "", "prerequisite", tool.description) for tool in selection.prerequisites]
    return Table(counted(len(selection), "match", "matches"), ("Tool", "Score", "From", "Description"), rows)

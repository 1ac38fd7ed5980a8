"""The answer to "why was this tool offered, or not?", and how it is shown."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from .._support.tables import Cell, Table, html_table, percent, show_tables, tables_text
from .._support.text import shorten
from .result import signals_text

_LINE = 190  # Characters. A table cuts a longer cell, so a long text takes several rows.
_LINES = 5  # Of one text. `to_dict` has the whole of it.


@dataclass(frozen=True)
class Standing:
    """How one tool fared.

    Attributes:
        rank: Its place among the allowed tools for the latest request, from 1. None if it has none.
        signals: What each stage added to `score`.
        chance: That it is needed next. None if it is not among the 80 likeliest.
    """

    id: str
    offered: bool
    rank: int | None
    score: float | None
    signals: Mapping[str, float]
    chance: float | None


@dataclass(frozen=True, repr=False)
class Explanation(Standing):
    """Why a tool is offered for a request, or is not. Print it, or leave it last in a notebook's cell.

    Attributes:
        rule: The one that decided, as in docs/ranking-reference.md. `reason` says it in a sentence.
        words: Each word of the request that matched, with the parts of the tool that it matched.
        indexed: The tool's texts, by part. It is empty for a tool that the caller may not use.
        rivals: Up to five allowed tools that rank above it, or are likelier and offered in its stead.
        advice: What to change.
    """

    rule: str
    reason: str
    words: Mapping[str, Sequence[str]]
    indexed: Mapping[str, str]
    rivals: Sequence[Standing]
    advice: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, as JSON data."""
        return asdict(self)

    def show(self) -> None:
        """Print the tables, or display them in a notebook."""
        show_tables(self._tables())

    def _tables(self) -> list[Table]:
        matched = "; ".join(f"{word} ({', '.join(parts)})" for word, parts in self.words.items())
        findings = [
            ("Why", self.reason),
            *([("Words matched", matched or "None")] if self.indexed else []),
            *(("Or" if number else "To change", each) for number, each in enumerate(self.advice)),
        ]
        tables = [Table(self._verdict(), ("Finding", "Detail"), _wrapped(findings))]
        if self.rivals or self.score is not None or self.chance is not None:
            title = "Beside what beat it" if self.rivals else "Its standing"
            columns = ("Tool", "Rank", "Score", "Chance", "Offered", "From")
            tables.append(Table(title, columns, list(map(_row, (*self.rivals, self)))))
        if self.indexed:
            tables.append(
                Table("The text that was indexed", ("Part", "Text"), _wrapped(self.indexed.items()))
            )
        return tables

    def _verdict(self) -> str:
        return f"{self.id} is {'offered' if self.offered else 'not offered'} ({self.rule})"

    def __repr__(self) -> str:
        return f"<Explanation: {self._verdict()}>"

    def __str__(self) -> str:
        return tables_text(self._tables())

    def _repr_html_(self) -> str:
        return "".join(map(html_table, self._tables()))


def _row(each: Standing) -> Sequence[Cell]:
    return (
        each.id,
        each.rank or "-",
        "-" if each.score is None else each.score,
        "-" if each.chance is None else percent(each.chance),
        "yes" if each.offered else "no",
        signals_text(each.signals),
    )


def _wrapped(texts: Iterable[tuple[str, str]]) -> list[Sequence[Cell]]:
    return [
        ("" if number else label, line)
        for label, text in texts
        for number, line in enumerate(textwrap.wrap(shorten(text, _LINE * _LINES), _LINE))
    ]

"""The results of a replay, as data, tables and a plot."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from ..._support.checks import check_count
from ..._support.tables import Cell, Table, html_table, show_tables
from ..plots import plot_searches
from ..report import ROWS, first_rows
from ..results import MissedTool

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT_VERSION = 1  # Of `to_dict`. Raise it when a reader of the old layout would misread the new.
SELECTOR = "selector"
SEARCH_ALONE = "search-alone"
_COLUMNS = {"ready": ".0%", "finished": ".0%", "searches": ".2f", "offered": ",.1f", "billed": ",.0f"}


@dataclass(frozen=True, repr=False, kw_only=True)
class ReplayReport:
    """What `replay` returns.

    Attributes:
        figures: For "all-tools", "search-alone" and "selector": `ready`, `finished`, `searches`, `offered`
            and `billed`.
        missed_tools: The tools that the selector did not have ready, most often missed first.
        unknown_tools: The number of calls of each name that matches no tool of the catalog, or several.
        denied_tools: The number of calls of each tool that could not be offered in its run's context.
        runs: How many were measured.
        skipped: How many were not, as they call no allowed tool of the catalog.
    """

    figures: Mapping[str, Mapping[str, float]]
    missed_tools: Sequence[MissedTool]
    unknown_tools: Mapping[str, int]
    denied_tools: Mapping[str, int]
    runs: int
    skipped: int
    tools: int

    def to_dict(self) -> dict[str, Any]:
        return {"replay_format": FORMAT_VERSION, **asdict(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Searches against the input billed."""
        return plot_searches(self.figures, ax)

    def show(self, *, rows: int = ROWS) -> None:
        """Show the figures, and up to `rows` each of the missed, unknown and denied tools."""
        show_tables(self._tables(check_count("rows", rows, 0)))

    def _repr_html_(self) -> str:
        return "".join(map(html_table, self._tables(ROWS)))

    def __repr__(self) -> str:
        ready, searches = (self.figures[SELECTOR][name] for name in ("ready", "searches"))
        return f"<ReplayReport of {self.runs:,} runs: {ready:.0%} ready, {searches:.2f} searches>"

    def _tables(self, rows: int) -> list[Table]:
        title = f"Tools: {self.tools:,}, runs: {self.runs:,}"
        title += f" (and {self.skipped:,} with no call to measure)" if self.skipped else ""
        for kind, calls in (("unknown", self.unknown_tools), ("denied", self.denied_tools)):
            title += f", calls of {kind} tools: {sum(calls.values()):,}" if calls else ""
        figures = Table(
            f"{title}. Searches and billed input tokens are per run",
            ["Offering", *map(str.capitalize, _COLUMNS)],
            [
                [label, *(format(f[name], spec) for name, spec in _COLUMNS.items())]
                for label, f in self.figures.items()
            ],
        )
        missed: list[list[Cell]] = [
            [t.id, f"{t.missed} of {t.needed}", t.description] for t in self.missed_tools
        ]
        lists = (
            Table("Missed tools", ["Tool", "Runs", "Description"], missed),
            Table("Unknown or ambiguous tools", ["Name", "Calls"], list(self.unknown_tools.items())),
            Table("Denied tools", ["Tool", "Calls"], list(self.denied_tools.items())),
        )
        return [table for table in (figures, *(first_rows(each, rows) for each in lists)) if table.rows]

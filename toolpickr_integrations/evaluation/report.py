"""The results of an evaluation, as data, tables and plots."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._support.checks import check_count
from .._support.tables import Cell, Table, html_table, show_tables, some_ids
from .._support.text import printable
from ..errors import ConfigurationError, needs_extra
from .cases import Case
from .metrics import paired_interval
from .plots import plot_curves
from .results import Outcome, Result, counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

FORMAT_VERSION = 1  # Of `to_dict`. Raise it when a reader of the old layout would misread the new.
ROWS = 10  # For each table of misses, so that a report fits on a screen or two.


@dataclass(frozen=True)
class Difference:
    """A retriever's mean lead over the baseline, with its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Change:
    """A case in which a retriever selected other needed tools than the baseline did."""

    id: str
    query: str
    gained: list[str]
    lost: list[str]


@dataclass(frozen=True, repr=False)
class Report:
    """What `evaluate` returns. `report["hybrid"]` has one retriever's figures and misses.

    Attributes:
        k: That of the first retriever that ranks. Each result has its own.
        notes: What to know before trusting the figures.
    """

    results: Mapping[str, Result]
    cases: Sequence[Case]
    tools: int
    k: int
    baseline: str
    seed: int
    tokens_estimated: bool
    notes: Sequence[str] = ()

    def __getitem__(self, label: str) -> Result:
        if label not in self.results:
            raise ConfigurationError(f"{label!r} was not evaluated. Use one of: {', '.join(self.results)}.")
        return self.results[label]

    @cached_property
    def differences(self) -> dict[str, dict[str, Difference]]:
        """For each retriever but the baseline, its lead on each measure that both have."""
        theirs = self[self.baseline].per_case
        return {
            label: {
                name: Difference(*paired_interval(ours, theirs[name], self.seed))
                for name, ours in result.per_case.items()
                if name in theirs
            }
            for label, result in self.results.items()
            if label != self.baseline
        }

    @cached_property
    def changes(self) -> dict[str, list[Change]]:
        """For each retriever but the baseline, if both rank, the cases that differ. Losses come first."""
        theirs = self[self.baseline].outcomes
        return {
            label: _changes(result.outcomes, theirs)
            for label, result in self.results.items()
            if label != self.baseline and result.outcomes is not None and theirs is not None
        }

    def to_dict(self) -> dict[str, Any]:
        """Everything but the outcomes of single cases, as plain data."""
        return {
            "report_format": FORMAT_VERSION,
            "k": self.k,
            "tools": self.tools,
            "cases": len(self.cases),
            "baseline": self.baseline,
            "seed": self.seed,
            "tokens_estimated": self.tokens_estimated,
            "notes": list(self.notes),
            "retrievers": {
                label: {
                    "k": result.k,
                    **result.figures,
                    "differences": {name: asdict(d) for name, d in self.differences.get(label, {}).items()},
                    "changes": [asdict(change) for change in self.changes.get(label, ())],
                    "curve": [dict(point) for point in result.curve],
                    "missed_tools": [asdict(tool) for tool in result.missed_tools],
                    "misses": [asdict(miss) for miss in result.misses],
                    "confusions": [asdict(confusion) for confusion in result.confusions],
                }
                for label, result in self.results.items()
            },
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def to_dataframe(self) -> "DataFrame":
        """A row for each retriever: its figures, and its lead in recall over the baseline."""
        with needs_extra("notebooks"):
            import pandas

        rows = []
        for label, result in self.results.items():
            lead = self.differences.get(label, {}).get("recall")
            interval = (lead.mean, lead.low, lead.high) if lead else (None, None, None)
            names = ("recall_lead", "recall_lead_low", "recall_lead_high")
            rows.append({**result.figures, **dict(zip(names, interval, strict=True))})
        return pandas.DataFrame(rows, index=pandas.Index(list(self.results), name="retriever"), dtype=float)

    def plot_recall(self, ax: "Axes | None" = None) -> "Axes":
        """Recall against k."""
        return plot_curves(self.results, "k", ax)

    def plot_tokens(self, ax: "Axes | None" = None) -> "Axes":
        """Recall against the tokens sent."""
        return plot_curves(self.results, "tokens", ax)

    def show(self, retriever: str | None = None, *, rows: int = ROWS, details: bool = False) -> None:
        """Show the figures, and what `retriever` (by default, the last) missed, in up to `rows` a table.

        Args:
            details: Add MRR, the leads over the baseline, and the missed tools, confusions and changes.
        """
        show_tables(self._tables(retriever, check_count("rows", rows, 0), details))

    def _repr_html_(self) -> str:
        return "".join(map(html_table, self._tables(None, ROWS)))

    def __repr__(self) -> str:
        recalls = (f"{label} {_format(r.figures['recall'], '.3f')}" for label, r in self.results.items())
        cases = f"{len(self.cases)} case{'s' * (len(self.cases) != 1)}"
        summary = f"recall@{counts(self.results)} on {cases}: {', '.join(recalls)}"
        return printable(f"<Report of {'. '.join([summary, *self.notes[:1]])}>")

    def _tables(self, retriever: str | None, rows: int, details: bool = False) -> list[Table]:
        ranking = [label for label, result in self.results.items() if result.outcomes is not None]
        label = (ranking or [self.baseline])[-1] if retriever is None else retriever
        tables = [self._figures(details), first_rows(self._misses(label), rows)]
        if details:
            lists = (self._missed_tools(label), self._confusions(label), self._changed(label))
            tables += [self._leads(), *(first_rows(table, rows) for table in lists)]
        return [table for table in tables if table.rows]

    def _figures(self, details: bool) -> Table:
        small_talk = sum(not case.relevant for case in self.cases)
        covered = len({tool for case in self.cases for tool in case.relevant})
        columns = {
            "recall": ("Recall", ".3f"),
            "ndcg": ("nDCG", ".3f"),
            **({"mrr": ("MRR", ".3f")} if details else {}),
            "complete": ("Complete", ".3f"),
            **({"small_talk_without_tools": ("Quiet", ".3f")} if small_talk else {}),
            "offered": ("Tools", ",.1f"),
            "tokens": ("Tokens", ",.0f"),
            "tokens_saved": ("Saved", ".1%"),
            "latency_ms": ("ms", ".1f"),
        }
        title = f"k = {counts(self.results)}, tools: {self.tools:,} ({covered:,} with cases)"
        title += f", cases: {len(self.cases):,}"
        title += f", small talk: {small_talk:,} (Quiet: the share without tools)" if small_talk else ""
        title += ". Tokens are estimated from the length" if self.tokens_estimated else ""
        body = [
            [label, *(_format(result.figures[name], spec) for name, (_, spec) in columns.items())]
            for label, result in self.results.items()
        ]
        return Table(title, ["Retriever", *(heading for heading, _ in columns.values())], body, self.notes)

    def _leads(self) -> Table:
        def cell(lead: Difference | None) -> str:
            return f"{lead.mean:+z.3f} ({lead.low:+z.3f} to {lead.high:+z.3f})" if lead else "-"

        body = [
            [label, cell(leads.get("recall")), cell(leads.get("ndcg"))]
            for label, leads in self.differences.items()
            if leads
        ]
        few = ", which so few cases make too narrow" if sum(bool(c.relevant) for c in self.cases) < 30 else ""
        title = f"Lead over {self.baseline}, with 95% intervals{few}"
        return Table(title, ["Retriever", "Recall", "nDCG"], body)

    def _missed_tools(self, label: str) -> Table:
        body = [[t.id, f"{t.missed} of {t.needed}", t.description] for t in self[label].missed_tools]
        return Table(f"Missed tools of {label}", ["Tool", "Missed", "Description"], body)

    def _misses(self, label: str) -> Table:
        body = [
            [
                miss.id,
                miss.query,
                ", ".join(f"{tool} ({rank or '-'})" for tool, rank in miss.missing.items()),
                some_ids(miss.selected, 5),
            ]
            for miss in self[label].misses
        ]
        return Table(f"Misses of {label}", ["Case", "Request", "Missing (rank)", "Offered"], body)

    def _confusions(self, label: str) -> Table:
        body: list[list[Cell]] = [[c.needed, c.instead, c.count] for c in self[label].confusions]
        return Table(f"Confusions of {label}", ["Needed", "Ranked above it", "Cases"], body)

    def _changed(self, label: str) -> Table:
        body = [[c.id, c.query, ", ".join(c.lost), ", ".join(c.gained)] for c in self.changes.get(label, ())]
        return Table(f"Changes from {self.baseline} to {label}", ["Case", "Request", "Lost", "Gained"], body)


def _changes(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> list[Change]:
    changes = []
    for new, old in zip(ours, theirs, strict=True):
        gained = [tool for tool in new.case.relevant if tool in new.offered and tool not in old.offered]
        lost = [tool for tool in new.case.relevant if tool in old.offered and tool not in new.offered]
        if gained or lost:
            changes.append(Change(new.case.id, new.case.query, gained, lost))
    return sorted(changes, key=lambda change: not change.lost)


def _format(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def first_rows(table: Table, rows: int) -> Table:
    """The table cut short, with a title that says how long it was."""
    count = len(table.rows)
    shown = f"the first {rows} of {count:,}" if count > rows else f"{count:,}"
    return table._replace(title=f"{table.title}: {shown}", rows=table.rows[:rows])

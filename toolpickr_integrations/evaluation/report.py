"""The results of an evaluation, as data, tables and plots."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..display import Cell, escape_html, html_table, print_table, printable
from ..errors import ConfigurationError, needs_extra
from .cases import Case
from .metrics import paired_interval
from .plots import plot_curves
from .results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

FORMAT_VERSION = 1
_Table = tuple[str, Sequence[str], Sequence[Sequence[Cell]]]


@dataclass(frozen=True)
class Difference:
    """A retriever's mean lead over the baseline, with its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Report:
    """`report["hybrid"]` has one retriever's `figures`, `misses`, `confusions`, `curve` and `outcomes`."""

    results: Mapping[str, Result]
    cases: Sequence[Case]
    tools: int
    k: int
    baseline: str
    seed: int
    tokens_estimated: bool

    def __getitem__(self, label: str) -> Result:
        if label not in self.results:
            raise ConfigurationError(f"{label!r} was not evaluated. Use one of: {', '.join(self.results)}.")
        return self.results[label]

    @cached_property
    def differences(self) -> dict[str, dict[str, Difference]]:
        """For each retriever but the baseline, its lead on each measure that both have."""
        theirs = self[self.baseline].scores
        return {
            label: {
                name: Difference(*paired_interval(ours, theirs[name], self.seed))
                for name, ours in result.scores.items()
                if name in theirs
            }
            for label, result in self.results.items()
            if label != self.baseline
        }

    def to_dict(self) -> dict[str, Any]:
        """Everything but the outcomes of single cases, as plain data."""
        return {
            "toolpickr_format": FORMAT_VERSION,
            "k": self.k,
            "tools": self.tools,
            "cases": len(self.cases),
            "baseline": self.baseline,
            "seed": self.seed,
            "tokens_estimated": self.tokens_estimated,
            "retrievers": {
                label: {
                    **result.figures,
                    "differences": {name: asdict(d) for name, d in self.differences.get(label, {}).items()},
                    "curve": [dict(point) for point in result.curve],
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
        return plot_curves(self.results, "k", self.k, ax)

    def plot_tokens(self, ax: "Axes | None" = None) -> "Axes":
        """Recall against the tokens sent."""
        return plot_curves(self.results, "tokens", self.k, ax)

    def show(self, retriever: str | None = None, *, rows: int = 10) -> None:
        """Print the figures, and the first misses and confusions of `retriever` (by default, the last)."""
        for number, (title, columns, body) in enumerate(self._tables(retriever, rows)):
            print("\n" * bool(number) + printable(title).encode("ascii", "backslashreplace").decode())
            print_table(columns, body)

    def _repr_html_(self) -> str:
        return "".join(
            html_table(columns, body, escape_html(printable(title)))
            for title, columns, body in self._tables(None, 10)
        )

    def __repr__(self) -> str:
        recalls = (f"{label} {_format(r.figures['recall'], '.3f')}" for label, r in self.results.items())
        return f"<Report of recall@{self.k} on {len(self.cases)} cases: {', '.join(recalls)}>"

    def _tables(self, retriever: str | None, rows: int) -> list[_Table]:
        ranking = [label for label, result in self.results.items() if result.outcomes is not None]
        label = (ranking or [self.baseline])[-1] if retriever is None else retriever
        tables = [self._figures(), self._leads(), self._misses(label, rows), self._confusions(label, rows)]
        return [table for table in tables if table[2]]

    def _figures(self) -> _Table:
        small_talk = sum(not case.relevant for case in self.cases)
        columns = {
            "recall": ("Recall", ".3f"),
            "ndcg": ("nDCG", ".3f"),
            "mrr": ("MRR", ".3f"),
            "complete": ("Complete", ".3f"),
            **({"small_talk_without_tools": ("Quiet", ".3f")} if small_talk else {}),
            "tokens": ("Tokens", ",.0f"),
            "tokens_saved": ("Saved", ".0%"),
            "latency_ms": ("ms", ".1f"),
        }
        title = f"k = {self.k}, tools: {self.tools:,}, cases: {len(self.cases):,}"
        title += f", small talk: {small_talk:,} (Quiet: the share without tools)" if small_talk else ""
        title += ". Tokens are estimated from the length" if self.tokens_estimated else ""
        body = [
            [label, *(_format(result.figures[name], spec) for name, (_, spec) in columns.items())]
            for label, result in self.results.items()
        ]
        return title, ["Retriever", *(heading for heading, _ in columns.values())], body

    def _leads(self) -> _Table:
        def cell(lead: Difference | None) -> str:
            return f"{lead.mean:+.3f} ({lead.low:+.3f} to {lead.high:+.3f})" if lead else "-"

        body = [
            [label, cell(leads.get("recall")), cell(leads.get("ndcg"))]
            for label, leads in self.differences.items()
            if leads
        ]
        return f"Lead over {self.baseline}, with 95% intervals", ["Retriever", "Recall", "nDCG"], body

    def _misses(self, label: str, rows: int) -> _Table:
        misses = self[label].misses
        body = [
            [
                miss.id,
                miss.query,
                ", ".join(f"{tool} ({rank or '-'})" for tool, rank in miss.missing.items()),
                ", ".join(miss.selected),
            ]
            for miss in misses[:rows]
        ]
        title = f"Misses of {label}: {_shown(len(misses), rows)}"
        return title, ["Case", "Request", "Missing (rank)", "Selected"], body

    def _confusions(self, label: str, rows: int) -> _Table:
        confusions = self[label].confusions
        body: list[list[Cell]] = [[c.needed, c.instead, c.count] for c in confusions[:rows]]
        title = f"Confusions of {label}: {_shown(len(confusions), rows)}"
        return title, ["Needed", "Ranked above it", "Cases"], body


def _format(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _shown(count: int, rows: int) -> str:
    return f"the first {rows} of {count:,}" if count > rows else str(count)

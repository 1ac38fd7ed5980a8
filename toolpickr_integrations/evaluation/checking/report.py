"""The results of a check, as data and tables."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..._support.checks import check_count
from ..._support.tables import Table, html_table, show_tables, some_ids
from ..report import ROWS, first_rows
from .findings import HEADINGS, Finding, Kind

FORMAT_VERSION = 1  # Of `to_dict`. Raise it when a reader of the old layout would misread the new.


@dataclass(frozen=True)
class Cost:
    """The tokens of a tool's definition, and how many of them are its description."""

    id: str
    tokens: int
    description_tokens: int


@dataclass(frozen=True, repr=False, kw_only=True)
class CheckReport:
    """What `check` returns.

    Attributes:
        findings: Errors, and then warnings.
        costs: Of every tool, the dearest first.
    """

    findings: Sequence[Finding]
    costs: Sequence[Cost]
    formats: Sequence[str]
    strict: bool
    tokens_estimated: bool

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    @property
    def tokens(self) -> int:
        """Of the whole catalog."""
        return sum(cost.tokens for cost in self.costs)

    def to_dict(self) -> dict[str, Any]:
        return {
            "check_format": FORMAT_VERSION,
            "tools": len(self.costs),
            "errors": len(self.errors),
            "warnings": len(self.warnings),
            "formats": list(self.formats),
            "strict": self.strict,
            "tokens": self.tokens,
            "tokens_estimated": self.tokens_estimated,
            "findings": [asdict(finding) for finding in self.findings],
            "costs": [asdict(cost) for cost in self.costs],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def show(self, *, rows: int = ROWS) -> None:
        """Show each kind of finding and the dearest tools, in up to `rows` a table."""
        show_tables(self._tables(check_count("rows", rows, 0)))

    def _repr_html_(self) -> str:
        return "".join(map(html_table, self._tables(ROWS)))

    def __repr__(self) -> str:
        return f"<CheckReport of {self._summary()}>"

    def _summary(self) -> str:
        counts = {"tool": self.costs, "error": self.errors, "warning": self.warnings}
        return "{}: {}, {}".format(*(f"{len(n):,} {word}{'s' * (len(n) != 1)}" for word, n in counts.items()))

    def _tables(self, rows: int) -> list[Table]:
        found = (table for table in map(self._found, HEADINGS) if table.rows)
        return [*(first_rows(table, rows) for table in found), self._dearest(rows)]

    def _found(self, kind: Kind) -> Table:
        findings = [finding for finding in self.findings if finding.kind == kind]
        body = [[some_ids(finding.tools, 3), finding.severity, finding.problem] for finding in findings]
        fixes = list(dict.fromkeys(finding.fix for finding in findings))
        return Table(
            HEADINGS[kind], ["Tools" if kind == "twins" else "Tool", "Level", "Problem"], body, fixes
        )

    def _dearest(self, rows: int) -> Table:
        total = self.tokens
        body: list[list[str | int]] = [
            [cost.id, cost.tokens, cost.description_tokens, f"{cost.tokens / total:.1%}"]
            for cost in self.costs[:rows]
        ]
        title = f"The tools that cost the most tokens, of {'about ' * self.tokens_estimated}{total:,} in all"
        return Table(
            title, ["Tool", "Tokens", "In the description", "Share"], body, [f"Checked {self._summary()}."]
        )

"""Running totals of a selector's events."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from ..._support.forking import Lock
from ..._support.tables import Cell, Table, html_table, tables_text
from .events import CallEvent, SearchEvent

MAX_COUNTED = 1_000  # Tools whose searches are counted. At twice as many, the rarer half is dropped.
_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Totals:
    """A selector's figures at one moment.

    Attributes:
        calls: Model calls.
        calls_that_searched: Those whose reply searched for tools. It shows at the next call.
        searches: Queries that were answered, on any surface.
        empty_searches: Those that found nothing.
        tokens: The tokens of the definitions, summed over the calls. So is `tokens_saved`, where it is known.
        seconds: The time taken to select and to search.
        most_searched: By id, most first, how often a tool was a search's best hit or was asked for by name.
    """

    calls: int = 0
    calls_that_searched: int = 0
    searches: int = 0
    empty_searches: int = 0
    tokens: int = 0
    tokens_saved: int = 0
    seconds: float = 0.0
    most_searched: dict[str, int] = field(default_factory=dict)

    @property
    def share_without_search(self) -> float | None:
        """The share of model calls that needed no search. None before the first."""
        return 1 - self.calls_that_searched / self.calls if self.calls else None

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as JSON data."""
        return {**asdict(self), "share_without_search": self.share_without_search}

    def __repr__(self) -> str:
        return f"<Totals calls={self.calls} searches={self.searches} tokens_saved={self.tokens_saved}>"

    def __str__(self) -> str:
        return tables_text(self._tables())

    def _repr_html_(self) -> str:
        return "".join(map(html_table, self._tables()))

    def _tables(self) -> list[Table]:
        share = self.share_without_search
        figures: list[tuple[str, Cell]] = [
            ("Model calls", f"{self.calls:,}"),
            ("Calls that needed no search", "" if share is None else f"{share:.1%}"),
            ("Searches", f"{self.searches:,}"),
            ("Searches that found nothing", f"{self.empty_searches:,}"),
            ("Tokens of definitions", f"{self.tokens:,}"),
            ("Tokens saved", f"{self.tokens_saved:,}"),
            ("Seconds taken", self.seconds),
        ]
        sought = Table(
            "Most often searched for", ("Tool", "Searches"), [*self.most_searched.items()][:_SHOWN]
        )
        return [table for table in (Table("Totals", ("Figure", "Value"), figures), sought) if table.rows]


class Tally:
    """Adds events up, from any thread."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._sums: Counter[str] = Counter()
        self._sought: Counter[str] = Counter()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"_lock": Lock(), "_sums": self._sums.copy(), "_sought": self._sought.copy()}

    def add(self, event: CallEvent | SearchEvent, sought: Iterable[str] = ()) -> None:
        sums: dict[str, Any] = {"seconds": event.seconds}
        if isinstance(event, CallEvent):
            sums |= {"calls": 1, "calls_that_searched": int(bool(event.searches))}
            sums |= {"tokens": event.tokens, "tokens_saved": event.tokens_saved or 0}
        else:
            sums |= {"searches": 1, "empty_searches": int(not event.found)}
        with self._lock:
            self._sums.update(sums)
            self._sought.update(sought)
            if len(self._sought) >= 2 * MAX_COUNTED:
                self._sought = Counter(dict(self._sought.most_common(MAX_COUNTED)))

    def totals(self) -> Totals:
        with self._lock:
            return Totals(**self._sums, most_searched=dict(self._sought.most_common(MAX_COUNTED)))

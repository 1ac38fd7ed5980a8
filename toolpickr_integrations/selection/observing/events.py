"""What a listener is told: plain data, with no users' text unless the selector has `event_text=True`."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..._support.tables import MAX_ROWS, Table, counted, html_table, percent
from ...ranking.foresight.traits import traits
from ...tools.tool import Tool
from ..reasons import Reason, Why

Arrival = Literal["tools", "native", "text"]
_DIGITS = 4  # Scores are stored with each reply, and more digits tell nothing.


class OfferedTool(NamedTuple):
    """A tool whose definition the model can see.

    Attributes:
        reason: What first brought it into the conversation. `score` and `chance` are from that moment.
        score: Its score for the request, if the ranking chose it.
        chance: Its chance of being needed, if it was foreseen.
        delivery: "tools" for an entry of `tools`, "native" for a provider's addition, or "text".
        tokens: The size of its definition, at four characters to a token.
    """

    id: str
    reason: Reason
    score: float | None
    chance: float | None
    delivery: Arrival
    tokens: int


def offered_tool(tool: Tool, why: Why, delivery: Arrival) -> OfferedTool:
    score, chance = (None if value is None else round(float(value), _DIGITS) for value in why[1:])
    return OfferedTool(tool.id, why.reason, score, chance, delivery, traits(tool).tokens)


class SearchMade(NamedTuple):
    """A search in the model's previous reply, with the ids that it found."""

    found: tuple[str, ...]
    query: str | None = None


@dataclass(frozen=True, repr=False)
class CallEvent:
    """What one model call is offered.

    Attributes:
        searches: Those that the model made since its previous call.
        catalog_tokens: An estimate of the size of all allowed tools. None if that would take a query.
        seconds: The time taken to choose and deliver the tools.
        model: The model's name, where it is known.
        request: The latest user message, if text was asked for.
    """

    tools: tuple[OfferedTool, ...]
    searches: tuple[SearchMade, ...]
    catalog_tokens: int | None
    seconds: float
    model: str = ""
    request: str | None = None

    @property
    def tokens(self) -> int:
        return sum(tool.tokens for tool in self.tools)

    @property
    def tokens_saved(self) -> int | None:
        """Against sending every allowed tool, before any discount for the prompt cache."""
        return None if self.catalog_tokens is None else self.catalog_tokens - self.tokens

    def to_dict(self) -> dict[str, Any]:
        """The event as JSON data."""
        return {
            "kind": "call",
            **vars(self),
            "tools": [tool._asdict() for tool in self.tools],
            "searches": [{"found": list(found), "query": query} for found, query in self.searches],
            "tokens": self.tokens,
            "tokens_saved": self.tokens_saved,
        }

    def _summary(self) -> str:
        saved = "" if self.tokens_saved is None else f" ({self.tokens_saved:,} saved)"
        after = f", after {counted(len(self.searches), 'search', 'searches')}" if self.searches else ""
        return f"{self.tokens:,} tokens{saved}, {self.seconds * 1000:.1f} ms{after}"

    def __repr__(self) -> str:
        tools = ", ".join(f"{tool.id} ({tool.reason})" for tool in self.tools)
        return f"<CallEvent {tools or 'of no tools'}; {self._summary()}>"

    def _repr_html_(self) -> str:
        rows = [
            (key, reason, "" if score is None else score, "" if chance is None else percent(chance), *rest)
            for key, reason, score, chance, *rest in self.tools[:MAX_ROWS]
        ]
        title = f"{counted(len(self.tools), 'tool', 'tools')}: {self._summary()}"
        return html_table(Table(title, ("Tool", "Reason", "Score", "Chance", "Delivery", "Tokens"), rows))


@dataclass(frozen=True, repr=False)
class SearchEvent:
    """One query of a model, and its answer.

    Attributes:
        found: By id, the scores of the matches, best first. Then their prerequisites, with None.
        query: The query, if text was asked for.
    """

    found: dict[str, float | None]
    seconds: float
    query: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The event as JSON data."""
        return {"kind": "search", **vars(self), "found": dict(self.found)}

    def __repr__(self) -> str:
        return f"<SearchEvent found {', '.join(self.found) or 'nothing'}; {self.seconds * 1000:.1f} ms>"

    def _repr_html_(self) -> str:
        rows = [(key, "prerequisite" if score is None else score) for key, score in self.found.items()]
        title = f"A search found {counted(len(rows), 'tool', 'tools')}: {self.seconds * 1000:.1f} ms"
        return html_table(Table(title, ("Tool", "Score"), rows[:MAX_ROWS]))

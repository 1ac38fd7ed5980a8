"""What one retriever did on each case, and the figures that follow from it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from .cases import Case
from .metrics import score_ranking

METRICS = ("recall", "ndcg", "mrr", "complete")


@dataclass(frozen=True)
class Outcome:
    """One case under one retriever.

    Attributes:
        selected: The matches at the evaluation's k.
        ranking: `selected`, and then the tools that a deeper search adds.
        sizes: The tokens of each tool in `ranking`.
        tokens: The size of `selected`, its prerequisites and the `always` tools.
    """

    case: Case
    selected: tuple[str, ...]
    ranking: tuple[str, ...]
    sizes: tuple[int, ...]
    tokens: int
    seconds: float


@dataclass(frozen=True)
class Miss:
    """A case that lacked tools. `missing` gives the rank of each, or None if it is not in the ranking."""

    id: str
    query: str
    missing: dict[str, int | None]
    selected: list[str]


@dataclass(frozen=True)
class MissedTool:
    """A tool that `needed` cases need, and that `missed` of them did not get."""

    id: str
    missed: int
    needed: int
    description: str


@dataclass(frozen=True)
class Confusion:
    """In `count` cases, `instead` was the best of the unneeded tools and ranked above `needed`."""

    needed: str
    instead: str
    count: int


class Result:
    """One retriever's figures. One that does not apply is None.

    Attributes:
        outcomes: One for each case. None for `all-tools`, which ranks nothing.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        outcomes: Sequence[Outcome] | None,
        k: int,
        depth: int,
        allowed: Mapping[str, int],
        descriptions: Mapping[str, str],
    ) -> None:
        self.outcomes = outcomes
        self._cases = cases
        self._k = k
        self._depth = depth
        self._allowed = allowed  # What `all-tools` sends: the tokens of each tool, by id.
        self._descriptions = descriptions
        self._all_tokens = sum(allowed.values())
        self._labelled = [outcome for outcome in outcomes or () if outcome.case.relevant]

    @cached_property
    def per_case(self) -> dict[str, list[float]]:
        """For each measure that applies, its value on every case that needs a tool."""
        if self.outcomes is None:
            found = [[i in self._allowed for i in case.relevant] for case in self._cases if case.relevant]
            complete = [float(all(row)) for row in found]
            return {"recall": [*map(fmean, found)], "complete": complete} if found else {}
        rows = [score_ranking(o.selected, o.case.relevant, self._k) for o in self._labelled]
        return {name: [row[name] for row in rows] for name in METRICS} if rows else {}

    @cached_property
    def figures(self) -> dict[str, float | None]:
        if self.outcomes is None:
            tokens = float(self._all_tokens)
            quiet = [self._all_tokens == 0 for case in self._cases if not case.relevant]
            median = slow = None
        else:
            tokens = fmean(outcome.tokens for outcome in self.outcomes)
            quiet = [not outcome.selected for outcome in self.outcomes if not outcome.case.relevant]
            median, slow = np.quantile([o.seconds * 1000 for o in self.outcomes], [0.5, 0.95]).tolist()
        return {
            **{name: _mean(self.per_case.get(name, ())) for name in METRICS},
            "small_talk_without_tools": _mean(quiet),
            "tokens": tokens,
            "tokens_saved": 1 - tokens / self._all_tokens if self._all_tokens else None,
            "latency_ms": median,
            "latency_p95_ms": slow,
        }

    @cached_property
    def curve(self) -> list[dict[str, float]]:
        """Recall, and the tokens of the matches alone, for each k up to the depth."""
        if self.outcomes is None or not self._labelled:
            return []
        return [
            {
                "k": k,
                "recall": fmean(
                    score_ranking(o.ranking, o.case.relevant, k)["recall"] for o in self._labelled
                ),
                "tokens": fmean(sum(outcome.sizes[:k]) for outcome in self.outcomes),
            }
            for k in range(1, self._depth + 1)
        ]

    @cached_property
    def misses(self) -> list[Miss]:
        misses = []
        for outcome in self._labelled:
            case, ranks = outcome.case, {tool: rank for rank, tool in enumerate(outcome.ranking, 1)}
            if missing := {tool: ranks.get(tool) for tool in case.relevant if tool not in outcome.selected}:
                misses.append(Miss(case.id, case.query, missing, list(outcome.selected)))
        return misses

    @cached_property
    def missed_tools(self) -> list[MissedTool]:
        """The tools that were missed, most often first."""
        needed = Counter(tool for case in self._cases for tool in case.relevant)
        missed = Counter(tool for miss in self.misses for tool in miss.missing)
        return [
            MissedTool(tool, missed[tool], needed[tool], self._descriptions[tool])
            for tool in sorted(missed, key=lambda tool: (-missed[tool], tool))
        ]

    @cached_property
    def confusions(self) -> list[Confusion]:
        """Which tools outranked needed ones, most frequent first."""
        pairs: Counter[tuple[str, str]] = Counter()
        for outcome in self._labelled:
            waiting = set(outcome.case.relevant)
            for tool in outcome.selected:
                if tool not in waiting:
                    pairs.update((needed, tool) for needed in waiting)
                    break
                waiting.remove(tool)
        return [
            Confusion(*pair, pairs[pair]) for pair in sorted(pairs, key=lambda pair: (-pairs[pair], pair))
        ]

    def __repr__(self) -> str:
        shown = (f"{name} {value:.3f}" for name, value in self.figures.items() if value is not None)
        return f"<Result: {', '.join(shown)}>"


def _mean(values: Iterable[float]) -> float | None:
    values = list(values)
    return fmean(values) if values else None

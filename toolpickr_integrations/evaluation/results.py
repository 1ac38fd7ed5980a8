"""What one retriever did on each case, and the figures that follow from it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from .cases import Case
from .metrics import score_ranking

METRICS = ("recall", "ndcg", "mrr", "complete")


class Allowance(NamedTuple):
    """The tools that one case's context allows: how many, their tokens, and the needed ones among them."""

    tools: int
    tokens: int
    needed: Sequence[str]


@dataclass(frozen=True)
class Outcome:
    """One case under one retriever.

    Attributes:
        offered: The catalog's tools that `bind` gives the model.
        pinned: Those of them that are `always` offered.
        selected: The matches of `select`.
        ranking: `selected`, and then the tools that a deeper search adds.
        sizes: The tokens of each tool in `ranking`.
        tokens: The size of `offered`.
    """

    case: Case
    offered: tuple[str, ...]
    pinned: tuple[str, ...]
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
        k: How many matches the ranks are measured on. None for `all-tools`.
    """

    def __init__(
        self,
        cases: Sequence[Case],
        outcomes: Sequence[Outcome] | None,
        k: int | None,
        depth: int,
        allowances: Sequence[Allowance],
        descriptions: Mapping[str, str],
    ) -> None:
        self.outcomes = outcomes
        self._cases = cases
        self.k = k
        self._depth = depth
        self._allowances = allowances
        self._descriptions = descriptions
        self._all_tokens = fmean(allowance.tokens for allowance in allowances)
        self._labelled = [outcome for outcome in outcomes or () if outcome.case.relevant]

    @cached_property
    def per_case(self) -> dict[str, list[float]]:
        """For each measure that applies, its value on every case that needs a tool."""
        got = (
            [a.needed for a in self._allowances]
            if self.outcomes is None
            else [o.offered for o in self.outcomes]
        )
        pairs = zip(self._cases, got, strict=True)
        found = [[tool in tools for tool in case.relevant] for case, tools in pairs if case.relevant]
        ranks = [_score(outcome, outcome.selected, self.k or 0) for outcome in self._labelled]
        measures = {
            "recall": [*map(fmean, found)],
            **{name: [row[name] for row in ranks] for name in ("ndcg", "mrr")},
            "complete": [float(all(row)) for row in found],
        }
        return {name: values for name, values in measures.items() if values}

    @cached_property
    def figures(self) -> dict[str, float | None]:
        if self.outcomes is None:
            tokens, offered = self._all_tokens, fmean(allowance.tools for allowance in self._allowances)
            quiet = [
                not a.tools
                for case, a in zip(self._cases, self._allowances, strict=True)
                if not case.relevant
            ]
            median = slow = None
        else:
            tokens = fmean(outcome.tokens for outcome in self.outcomes)
            offered = fmean(len(outcome.offered) for outcome in self.outcomes)
            pairs = zip(self.outcomes, self._allowances, strict=True)
            quiet = [
                _is_quiet(outcome, allowance) for outcome, allowance in pairs if not outcome.case.relevant
            ]
            median, slow = np.quantile([o.seconds * 1000 for o in self.outcomes], [0.5, 0.95]).tolist()
        return {
            **{name: _mean(self.per_case.get(name, ())) for name in METRICS},
            "small_talk_without_tools": _mean(quiet),
            "tokens": tokens,
            "tokens_saved": 1 - tokens / self._all_tokens if self._all_tokens else None,
            "latency_ms": median,
            "latency_p95_ms": slow,
            "offered": offered,
        }

    @cached_property
    def curve(self) -> list[dict[str, float]]:
        """For each k up to the depth: recall of the matches and `always`, and the tokens of the matches."""
        if self.outcomes is None or not self._labelled:
            return []
        return [
            {
                "k": k,
                "recall": fmean(_score(o, o.ranking, k)["recall"] for o in self._labelled),
                "tokens": fmean(sum(outcome.sizes[:k]) for outcome in self.outcomes),
            }
            for k in range(1, self._depth + 1)
        ]

    @cached_property
    def misses(self) -> list[Miss]:
        misses = []
        for outcome in self._labelled:
            case, ranks = outcome.case, {tool: rank for rank, tool in enumerate(outcome.ranking, 1)}
            if missing := {tool: ranks.get(tool) for tool in case.relevant if tool not in outcome.offered}:
                misses.append(Miss(case.id, case.query, missing, list(outcome.offered)))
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
            waiting = set(outcome.case.relevant).difference(outcome.pinned)
            for tool in outcome.selected:
                if tool not in outcome.case.relevant:
                    pairs.update((needed, tool) for needed in waiting)
                    break
                waiting.discard(tool)
        return [
            Confusion(*pair, pairs[pair]) for pair in sorted(pairs, key=lambda pair: (-pairs[pair], pair))
        ]

    def __repr__(self) -> str:
        shown = (f"{name} {value:.3f}" for name, value in self.figures.items() if value is not None)
        return f"<Result: {', '.join(shown)}>"


def _score(outcome: Outcome, ranking: Sequence[str], k: int) -> dict[str, float]:
    """The measures of the first k. A needed tool that is always offered stands before them."""
    pinned = [tool for tool in outcome.pinned if tool in outcome.case.relevant]
    return score_ranking(list(dict.fromkeys([*pinned, *ranking[:k]])), outcome.case.relevant, k + len(pinned))


def _is_quiet(outcome: Outcome, allowance: Allowance) -> bool:
    """Nothing matched, and the catalog was not sent whole regardless."""
    return not outcome.selected and (
        len(outcome.offered) < allowance.tools or outcome.offered == outcome.pinned
    )


def _mean(values: Iterable[float]) -> float | None:
    values = list(values)
    return fmean(values) if values else None


def counts(results: Mapping[str, Result]) -> str:
    """The values of k that were measured, for a title."""
    return ", ".join(map(str, sorted({result.k for result in results.values() if result.k}))) or "all"

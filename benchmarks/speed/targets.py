"""The targets, each judged from the raw timings."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

from .bench import BM25, LEXICAL, LIMIT, OURS, PEERS

SELECT_TIMES_FASTER = {"bfcl_live": 4, "sealtools": 8, "aws": 20}
TIMES_THE_LIMIT = 2.5
LEXICAL_TIMES_FASTER = 30
WARM_START_TIMES_FASTER = 8
INDEXING_TIMES_FASTER = 2
ADDING_TIMES_FASTER = 100
TIMES_LESS_MEMORY = 3

Section = Mapping[str, Any]


class Verdict(NamedTuple):
    """`met` is None where a peer was not run."""

    measure: str
    ours: str
    against: str
    ratio: str
    target: str
    met: bool | None


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"


def megabytes(amount: float) -> str:
    return f"{amount:,.0f} MB"


def shared_medians(timings: Section) -> dict[str, float]:
    """Each system's median over the requests that all of them were asked."""
    return {name: median(seconds[: timings["shared"]]) for name, seconds in timings["seconds"].items()}


def median_addition(additions: Sequence[Section]) -> float:
    return median(addition["seconds"] for addition in additions)


def costs(size: Section) -> dict[str, float]:
    """What is compared between two sizes of catalog."""
    return {
        "load": size["load"],
        "indexing": size["indexing"],
        "median select": median(size["seconds"]),
        "add one, then select": median_addition(size["additions"]),
        "memory": size["megabytes"],
    }


def verdicts(sections: Mapping[str, Section]) -> Iterator[Verdict]:
    for name, judge in _JUDGES.items():
        if sections.get(name):
            yield from judge(sections[name])


def _beats(
    measure: str, figures: Mapping[str, float], times: float, peers: Sequence[str] = PEERS, ours: str = OURS
) -> Verdict:
    show, target = megabytes if "memory" in measure else duration, f"at least {times}×"
    if any(peer not in figures for peer in peers):  # The one that is missing may be the best.
        return Verdict(measure, show(figures[ours]), "", "", target, None)
    best = min(peers, key=figures.__getitem__)
    ratio = figures[best] / figures[ours]
    against = f"{show(figures[best])} ({best})"
    return Verdict(measure, show(figures[ours]), against, f"{ratio:,.2f}×", target, ratio >= times)


def _select(section: Section) -> Iterator[Verdict]:
    for name, timings in section.items():
        measure = f"Median select, {timings['tools']:,} tools ({name})"
        yield _beats(measure, shared_medians(timings), SELECT_TIMES_FASTER[name])
        if name == "aws":
            ours, limit = (median(timings["seconds"][system]) for system in (OURS, LIMIT))
            yield Verdict(
                f"{measure}, all {len(timings['seconds'][OURS])} requests",
                duration(ours),
                f"{duration(limit)} ({LIMIT})",
                f"{ours / limit:.2f}×",
                f"at most {TIMES_THE_LIMIT}×",
                ours / limit <= TIMES_THE_LIMIT,
            )


def _lexical(section: Section) -> Iterator[Verdict]:
    for timings in section.values():
        measure = f"Lexical only, {timings['tools']:,} tools"
        yield _beats(measure, shared_medians(timings), LEXICAL_TIMES_FASTER, [BM25], LEXICAL)


def _turn(section: Section) -> Iterator[Verdict]:
    for policy, counts in section.items():
        later, first = (
            f"{counts[f'{k}_passes']} in {counts[f'{k}_calls']} {k} calls" for k in ("later", "first")
        )
        # No pass in the first calls would mean that the counter is broken.
        met = counts["later_passes"] == 0 < counts["first_passes"]
        yield Verdict(f"Encoder passes within a turn, {policy} policy", later, first, "", "none later", met)


def _start(section: Section) -> Iterator[Verdict]:
    warm = {name: figures for name, figures in section.items() if figures["warm"]}
    if warm:
        seconds, peaks = ({name: median(f[key]) for name, f in warm.items()} for key in ("warm", "peak"))
        yield _beats("New process to first result, warm cache", seconds, WARM_START_TIMES_FASTER)
        yield _beats("Peak memory of that process", peaks, TIMES_LESS_MEMORY)
    yield _beats(
        "First indexing", {name: f["indexing"] for name, f in section.items()}, INDEXING_TIMES_FASTER
    )


def _add(section: Section) -> Iterator[Verdict]:
    seconds = {name: median_addition(additions) for name, additions in section.items()}
    yield _beats("Add one tool, then select", seconds, ADDING_TIMES_FASTER, ["toolpickr"])
    ours = section[OURS]
    texts, others, found = (sum(a[key] for a in ours) for key in ("texts", "texts_of_other_tools", "found"))
    summary = f"{texts / len(ours):g} texts each, {others} of other tools; {found} of {len(ours)} selected"
    met = others == 0 and all(addition["texts"] and addition["found"] for addition in ours)
    yield Verdict("Embedded for an added tool", summary, "", "", "that tool only", met)


def _scale(section: Section) -> Iterator[Verdict]:
    for large in (size for size in section.values() if size["copies"] > 1):
        small, copies = section[f"{large['variant']} x1"], large["copies"]
        for (name, after), before in zip(costs(large).items(), costs(small).values(), strict=True):
            show = megabytes if name == "memory" else duration
            yield Verdict(
                f"Growth to {large['tools']:,} tools, {large['variant']}: {name}",
                show(after),
                f"{show(before)} ({small['tools']:,} tools)",
                f"{after / before:.2f}×" if before else "",
                f"at most {copies}×",
                after <= copies * before,
            )


def _concurrency(section: Section) -> Iterator[Verdict]:
    for figures in section.values():
        if figures["changes"]:
            seen = figures["seen"]
            torn = seen["part"] + seen["none"]
            summary = f"{torn} of {sum(seen.values())} checked"
            yield Verdict("Results that show a half-applied change", summary, "", "", "none", torn == 0)


_JUDGES = {
    "select": _select,
    "lexical": _lexical,
    "turn": _turn,
    "start": _start,
    "add": _add,
    "scale": _scale,
    "concurrency": _concurrency,
}

"""Print the tables of a run again: python -m benchmarks.speed.report FILE [--plot speed.svg]"""

import argparse
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from statistics import fmean, median

from . import results
from .bench import LEXICAL, OURS
from .targets import Section, costs, duration, median_addition, megabytes, shared_medians, verdicts

_WORDS = {True: "met", False: "**missed**", None: "peers not run"}


def markdown(found: results.Results) -> str:
    machine, sections = found["machine"], found["sections"]
    blocks = [
        f"{machine['processor']}, {machine['gigabytes']} GB, {machine['system']}; "
        f"{machine['threads']} threads for every system.",
        *(
            f"{side.capitalize()}: {', '.join(f'{name} {number}' for name, number in versions.items())}."
            for side, versions in machine["versions"].items()
            if versions
        ),
        "## Targets",
        _table(
            ["Measure", "Ours", "Against", "Ratio", "Target", "Result"],
            ([*v[:-1], "smoke test" if found["quick"] else _WORDS[v.met]] for v in verdicts(sections)),
        ),
    ]
    for name, (title, details) in _DETAILS.items():
        if sections.get(name):
            blocks += [f"## {title}", *details(sections[name])]
    return "\n\n".join(blocks)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _percentile(seconds: Sequence[float], share: float) -> str:
    return duration(sorted(seconds)[math.ceil(share * len(seconds)) - 1])


def _searches(section: Section) -> Iterator[str]:
    for name, timings in section.items():
        medians, shared = shared_medians(timings), timings["shared"]
        ours = medians[OURS if OURS in medians else LEXICAL]
        samples = [
            (system, s[:shared], f"{medians[system] / ours:.2f}×") for system, s in timings["seconds"].items()
        ]
        samples += [
            (f"{system}, all requests", s, "") for system, s in timings["seconds"].items() if s[shared:]
        ]
        rows = []
        for system, seconds, ratio in samples:
            short = list(compress(seconds, timings["one_sentence"]))
            one_sentence = f"{duration(median(short))} ({len(short)})" if short else ""
            rows.append(
                [
                    system,
                    len(seconds),
                    duration(median(seconds)),
                    _percentile(seconds, 0.95),
                    one_sentence,
                    ratio,
                ]
            )
        title = f"{name}, {timings['tools']:,} tools"
        yield _table([title, "Requests", "Median", "p95", "Median, one sentence", "Median over ours"], rows)


def _select(section: Section) -> Iterator[str]:
    yield (
        "A seeded sample of each set's distinct requests, each asked once. The systems take turns. The peers "
        "index random unit vectors in place of the tools' own, since exact search takes as long whatever "
        "their values; requests go through their real model and code. The limit is one pass of our encoder "
        "over the whole request."
    )
    yield from _searches(section)


def _start(section: Section) -> Iterator[str]:
    yield (
        "On bfcl_live, up to the first result. Processes are timed from outside, with the model on disk and "
        "no network lookups. A warm start uses our cache, toolpickr's cache, a dump of LangChain's store or "
        "LlamaIndex's persisted index. Writing the last two is not timed."
    )
    yield _table(
        ["System", "First indexing", "With start and model load", "Warm start", "Its peak memory"],
        (
            [name, duration(f["indexing"]), duration(f["with_load"])]
            + ([duration(median(f["warm"])), megabytes(median(f["peak"]))] if f["warm"] else ["", ""])
            for name, f in section.items()
        ),
    )


def _add(section: Section) -> Iterator[str]:
    yield "On sealtools. The peers start from stand-in vectors; all that the addition causes is real."
    yield _table(
        ["System", "Median", "Slowest", "Texts embedded", "New tool selected"],
        (
            [
                name,
                duration(median_addition(additions)),
                duration(max(a["seconds"] for a in additions)),
                f"{median(a['texts'] for a in additions):,g}",
                f"{sum(a['found'] for a in additions)} of {len(additions)}",
            ]
            for name, additions in section.items()
        ),
    )


def _scale(section: Section) -> Iterator[str]:
    yield (
        "aws, and copies of it under other namespaces. Indexing reads vectors from a warm cache. Memory is "
        "the peak above a process that holds the model and one tool. For recall a copy counts as its "
        "original, and copies of one tool crowd the top 5, so compare recall only within a size."
    )
    if distances := next((size["distances"] for size in section.values() if size["distances"]), None):
        yield (
            f"A copy's vector is its original's, moved by a mean of {distances['stand_in']:.2f}. "
            f"Really embedding the copy gives {distances['real']:.2f}."
        )
    rows = []
    for size in section.values():
        *times, memory = costs(size).values()
        pairs = zip(size["top"], section[f"exact x{size['copies']}"]["top"], strict=True)
        overlap = fmean(len({*top} & {*exact}) / len(exact) for top, exact in pairs if exact)
        cells = [*map(duration, times), megabytes(memory), f"{overlap:.3f}", f"{size['recall']:.3f}"]
        rows.append([size["variant"], f"{size['tools']:,}", *cells])
    names = map(str.capitalize, costs(next(iter(section.values()))))
    yield _table(["Search", "Tools", *names, "Top 5 shared with exact", "Recall at 5"], rows)


def _concurrency(section: Section) -> Iterator[str]:
    yield (
        f"{next(iter(section.values()))['callers']} `aselect` callers on sealtools, no request twice. "
        "A thread swaps one group of tools for a new one in a single step. Some requests ask among those "
        "tools alone, and must see one whole group."
    )
    yield _table(
        [
            "",
            "Per second",
            "p50",
            "p99",
            "Worst loop lag",
            "Changes",
            "Groups seen",
            "Saw whole / part / none",
        ],
        (
            [
                label,
                f"{f['per_second']:.0f}",
                _percentile(f["seconds"], 0.5),
                _percentile(f["seconds"], 0.99),
                duration(f["worst_lag"]),
                f["changes"],
                f["groups_seen"],
                " / ".join(str(f["seen"][kind]) for kind in ("whole", "part", "none")),
            ]
            for label, f in section.items()
        ),
    )


_DETAILS = {
    "select": ("Select", _select),
    "lexical": ("Lexical only", _searches),
    "start": ("Starting", _start),
    "add": ("Adding one tool", _add),
    "scale": ("Scale", _scale),
    "concurrency": ("Concurrency", _concurrency),
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", metavar="FILE", type=Path, help="written by python -m benchmarks.speed")
    parser.add_argument(
        "--plot", metavar="IMAGE", type=Path, help="draw select against size, as .svg or .png"
    )
    args = parser.parse_args(argv)
    found = results.read(args.file)
    print(markdown(found))
    if args.plot:
        if not found["sections"].get("select"):
            parser.error(f"{args.file} has nothing to plot. Run the section 'select' first.")
        from .plot import draw

        draw(found["sections"]["select"], args.plot)


if __name__ == "__main__":
    main()

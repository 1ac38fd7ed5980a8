"""From what size of catalog does selecting pay? python -m benchmarks.whole_catalog EPISODES PADDING

Recorded runs are played over catalogs of growing size. Each figure is the bill for sending every tool, as a
share of the bill for selecting and searching: the geometric mean over the sets, and their range.
"""

import random
from collections.abc import Sequence
from statistics import fmean, geometric_mean
from unittest import mock

from benchmarks.peers.sets import Row
from benchmarks.runs.recorded import RecordedSet, argument_parser, called, play, read_sets
from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.evaluation.replaying.agents import AllTools, Selecting
from toolpickr_integrations.evaluation.replaying.billing import billed
from toolpickr_integrations.evaluation.replaying.player import Playback
from toolpickr_integrations.selection import view
from toolpickr_integrations.selection.runs import read_runs

SIZES = (2_000, 3_000, 4_000, 6_000, 8_000, 16_000)
RUNS = 12


def tokens(tool: Tool) -> int:
    """As they are counted against `WHOLE_CATALOG_TOKENS`."""
    return view.traits(tool).tokens


def cut_to(
    size: int, recorded: RecordedSet, padding: Sequence[Tool], most: int
) -> tuple[list[Tool], list[Row]]:
    """A catalog of at most `size` tokens, and up to `most` runs that it can serve."""
    snapshot = Catalog(recorded.tools).snapshot()
    catalog: dict[str, Tool] = {}
    served = []
    for row, run in zip(recorded.measured, read_runs(recorded.measured, snapshot), strict=True):
        grown = catalog | {tool: snapshot.tools[tool] for tool in sorted(called(run))}
        if called(run) and len(served) < most and sum(map(tokens, grown.values())) <= size:
            catalog = grown
            served.append(row)
    room = size - sum(map(tokens, catalog.values()))
    for tool in (*recorded.tools, *padding):
        if tool.id not in catalog and tokens(tool) <= room:
            catalog[tool.id] = tool
            room -= tokens(tool)
    return list(catalog.values()), served


def bills(played: Sequence[Playback]) -> tuple[float, float]:
    """The mean bill of a run when runs share the cache, and when each finds it empty."""
    return fmean(billed([run.bill for run in played])), fmean(run.bill.tokens(set()) for run in played)


def compare(tools: Sequence[Tool], runs: Sequence[Row]) -> tuple[float, float, float]:
    """The share under a warm cache and under a cold one, and the searches that selecting takes in a run."""
    selector = ToolSelector(tools)
    with mock.patch.object(
        view, "WHOLE_CATALOG_TOKENS", 0
    ):  # Else small catalogs would be sent whole by both.
        selected = play(selector, runs, Selecting)
    pairs = zip(bills(play(selector, runs, AllTools)), bills(selected), strict=True)
    return *(whole / ours for whole, ours in pairs), fmean(run.searches for run in selected)


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    sets, padding = read_sets(options.episodes), list(Catalog.from_file(options.padding))
    random.Random(0).shuffle(padding)
    print(
        "| Catalog, in tokens | Tools | Runs | Warm cache | Cold cache | Our searches |\n" + "|--:" * 6 + "|"
    )
    for size in SIZES:
        cuts = [cut_to(size, each, padding, options.runs or RUNS) for each in sets]
        cuts = [(tools, runs) for tools, runs in cuts if len(runs) > 1]  # A lone run has no warm cache.
        if not cuts:
            continue
        *shares, searches = zip(*(compare(*cut) for cut in cuts), strict=True)
        warm, cold = (f"{geometric_mean(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in shares)
        count, played = fmean(len(tools) for tools, _ in cuts), sum(len(runs) for _, runs in cuts)
        print(f"| {size:,} | {count:.0f} | {played} | {warm} | {cold} | {fmean(searches):.2f} |", flush=True)


if __name__ == "__main__":
    main()

"""The beam beside the flat search, as in docs/browsing.md: python -m benchmarks.navigation DATA"""

import argparse
import sys
import time
from pathlib import Path
from statistics import mean, median

from benchmarks.labelled import LabelledSet
from benchmarks.peers.sets import SETS
from toolpickr_integrations import ToolGroup

SAMPLE = 200
NAVIGATORS = (None, "beam")


def measure(data: LabelledSet) -> list[float]:
    """Recall at 5 of each navigator, then the median milliseconds of each."""
    selectors = [data.selector(navigator=navigator) for navigator in NAVIGATORS]
    recalls: list[list[float]] = [[] for _ in selectors]
    times: list[list[float]] = [[] for _ in selectors]
    for case in data.latest[:SAMPLE]:
        # The two take turns, so that a busy machine slows both alike.
        for selector, found, spent in zip(selectors, recalls, times, strict=True):
            # The first call embeds the request and opens the groups on its way. The second is timed.
            found.append(len({*selector.select(case.request).ids} & {*case.relevant}) / len(case.relevant))
            started = time.perf_counter()
            selector.select(case.request)
            spent.append(1000 * (time.perf_counter() - started))
    return [*map(mean, recalls), *map(median, times)]


def build_seconds(data: LabelledSet) -> float:
    """The time to work out every group and label of the tree, once the tools are embedded."""

    class Walker:
        def navigate(self, query: str, root: ToolGroup, scores: object, k: int) -> list[str]:
            groups = [root]
            for group in groups:
                groups += [child for child in group.groups if child.label]
            return []

    selector = data.selector(navigator=Walker())
    selector.prepare(progress=False)
    started = time.perf_counter()
    selector.select(data.latest[0].request)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of labelled sets")
    parser.add_argument("--sets", nargs="+", default=SETS, help="measure only these")
    options = parser.parse_args()
    if not (names := [name for name in options.sets if (options.data / name).is_dir()]):
        sys.exit(f"Give a folder with any of {', '.join(options.sets)}.")
    print("| Set | Tools | Recall, flat | Recall, beam | ms, flat | ms, beam | Whole tree, s |")
    print("| --- |" + " --: |" * 6)
    for name in names:
        data = LabelledSet(options.data / name)
        row = "| {} | {:,} | {:.3f} | {:.3f} | {:.1f} | {:.1f} | {:.1f} |"
        print(row.format(name, len(data.catalog), *measure(data), build_seconds(data)), flush=True)


if __name__ == "__main__":
    main()

"""Fit the weights of foresight: python -m training.foresight DATA EPISODES PADDING"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolpickr_integrations import ToolSelector
from toolpickr_integrations.models.loading import DEFAULT_EMBEDDER, UNTUNED_EMBEDDER
from toolpickr_integrations.ranking.foresight.chances import WEIGHTS
from training.foresight.fit import Weights, fit
from training.foresight.runs import RunSet, recorded_sets, written_sets
from training.foresight.samples import Sample, samples
from training.sets import read_sets

SHARES = {"written": 2}  # Beside 1 for each recorded set. They have the most toolkits, and the most remarks.
_MOST_RUNS = 50  # Of one catalog.

Samples = dict[str, list[Sample]]


def gather(sets: Sequence[RunSet], seed: int) -> tuple[Samples, Samples]:
    """By set, samples with nothing learned, and samples after learning from other runs."""
    plain, learned = defaultdict(list), defaultdict(list)
    for name, tools, runs in sets:
        runs = runs[:: len(runs) // _MOST_RUNS + 1] if name == "written" else runs
        # The tuned encoder has seen the written tasks, so its scores for them would be too sure.
        embedder = UNTUNED_EMBEDDER if name == "written" else DEFAULT_EMBEDDER
        selector = ToolSelector(tools, embedder=embedder)
        plain[name] += samples(selector, runs, seed)
        plain[name] += samples(ToolSelector(tools, embedder=None), runs[::4], seed)
        for taught, others in _splits(runs):
            selector.learn(taught)
            learned[name] += samples(selector, others, seed)
        print(f"{name}: {len(plain[name])} and {len(learned[name])} model calls", flush=True)
    return plain, learned


def _splits(runs: Sequence[object]) -> Iterator[tuple[Sequence[object], Sequence[object]]]:
    """Runs to learn and runs to foresee: after a few have been learned, and after half."""
    yield runs[1::2][::8], runs[0::8]
    yield [run for number, run in enumerate(runs[1::2]) if number % 8], runs[0::2]


def fit_both(plain: Samples, learned: Samples, without: str = "") -> Weights:
    """The weights of what was learned are fitted second, so that learning little changes little."""
    weights: Weights = {"tools": {}, "rest": {}}
    for sets in (plain, learned):
        weights = fit({name: own for name, own in sets.items() if name != without}, SHARES, weights)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public training sets")
    parser.add_argument("episodes", type=Path, help="the folder of sets of recorded runs")
    parser.add_argument("padding", type=Path, help="a catalog to add to the small ones")
    parser.add_argument(
        "--held-out", type=Path, help="a folder in which to write, for each set, a fit on the others"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tools, tasks = read_sets(options.data)
    written = written_sets([*tools["mcp_requests"], *tools["written"]], tasks, options.seed)
    plain, learned = gather([*recorded_sets(options.episodes, options.padding), *written], options.seed)
    targets = {"": WEIGHTS}
    if options.held_out:
        options.held_out.mkdir(parents=True, exist_ok=True)
        targets |= {name: options.held_out / f"{name}.json" for name in plain if name != "written"}
    for without, path in targets.items():
        path.write_text(json.dumps(fit_both(plain, learned, without), indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()

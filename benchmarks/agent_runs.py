"""Searches and cost on recorded agent runs: python -m benchmarks.agent_runs EPISODES PADDING

For work on the selector, which is compared with our own search alone. `benchmarks.runs` has the peers.
"""

import argparse
import json
import sys
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from benchmarks.peers.sets import Row
from benchmarks.runs.recorded import RecordedSet, argument_parser, read_sets
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.evaluation import ReplayReport, replay
from toolpickr_integrations.models.loading import DEFAULT_EMBEDDER, model_or_none

FLOORS = Path(__file__).with_name("floors.json")


def measure(recorded: RecordedSet, options: argparse.Namespace) -> ReplayReport:
    tools, taught, measured = recorded.padded(options.padding), recorded.taught, recorded.measured
    if options.unseen:
        hidden = {tool.qualified_name for tool in tools if zlib.crc32(tool.id.encode()) % 5 == 0}
        taught = [run for run in taught if not hidden & _names_called(run)]
        measured = [run for run in measured if hidden & _names_called(run)]
    selector = ToolSelector(tools, embedder=model_or_none(options.embedder))
    if options.held_out:
        weights = json.loads((options.held_out / f"{recorded.name}.json").read_bytes())
        selector._ranker = replace(
            selector._ranker, foresight=replace(selector._ranker.foresight, weights=weights)
        )
    if options.learned:
        selector.learn(taught)
    return replay(selector, measured[: options.runs])


def _names_called(run: Row) -> set[str]:
    return {
        call["function"]["name"] for message in run["messages"] for call in message.get("tool_calls") or ()
    }


def shares(reports: Mapping[str, ReplayReport]) -> dict[str, float]:
    """As shares of searching alone: searches summed over the sets, and the geometric mean of the bills."""
    pairs = [(report.figures["selector"], report.figures["search-alone"]) for report in reports.values()]
    return {
        "searches": sum(ours["searches"] for ours, _ in pairs) / sum(alone["searches"] for _, alone in pairs),
        "billed": geometric_mean(ours["billed"] / alone["billed"] for ours, alone in pairs),
    }


def table(reports: Mapping[str, ReplayReport]) -> Iterator[str]:
    yield "| Set | Runs | Offering | Ready | Finished | Searches | Offered | Billed |"
    yield "| --- | --: | --- | --: | --: | --: | --: | --: |"
    row = "| {} | {} | {} | {ready:.2f} | {finished:.2f} | {searches:.2f} | {offered:.1f} | {billed:,.0f} |"
    for name, report in reports.items():
        yield from (row.format(name, report.runs, label, **each) for label, each in report.figures.items())
    yield "\nAs shares of searching alone: searches {searches:.3f}, billed {billed:.3f}".format(
        **shares(reports)
    )


def failures(reports: Mapping[str, ReplayReport], limits: Mapping[str, float]) -> Iterator[str]:
    for name, share in shares(reports).items():
        if share > limits[name]:
            yield f"{name}: {share:.3f} of searching alone, above {limits[name]}"
    for name, report in reports.items():
        if report.figures["selector"]["finished"] < 1:
            yield f"{name}: some runs could not reach a tool"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--learned", action="store_true", help="first learn from the runs that are not measured"
    )
    parser.add_argument("--embedder", default=DEFAULT_EMBEDDER, help='a model string, or "none"')
    parser.add_argument("--held-out", type=Path, help="the folder of weights that training.foresight wrote")
    parser.add_argument(
        "--unseen", action="store_true", help="learn no run with a fifth of the tools, and measure only those"
    )
    parser.add_argument("--check", action="store_true", help="fail if a figure is worse than floors.json")
    options = parser.parse_args()
    reports = {each.name: measure(each, options) for each in read_sets(options.episodes)}
    print(*table(reports), sep="\n")
    if options.check:
        limits = json.loads(FLOORS.read_text("utf-8"))["agent_runs"][
            "learned" if options.learned else "unlearned"
        ]
        sys.exit("\n".join(failures(reports, limits)) or None)


if __name__ == "__main__":
    main()

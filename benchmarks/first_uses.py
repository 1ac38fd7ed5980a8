"""What tuning the encoder gains on recorded runs: python -m benchmarks.first_uses EPISODES PADDING

Each user message brings a fixed number of matches and nothing is foreseen, so only the embedders differ.
"""

from collections.abc import Sequence
from itertools import chain
from statistics import fmean

from benchmarks.labelled import markdown_table
from benchmarks.peers.sets import Row
from benchmarks.runs.recorded import argument_parser, read_sets, runs_with_calls
from toolpickr_integrations import Tool, ToolSelector
from toolpickr_integrations.messages.conversation import dialogue
from toolpickr_integrations.models.loading import DEFAULT_EMBEDDER, UNTUNED_EMBEDDER
from toolpickr_integrations.selection.runs import Run
from toolpickr_integrations.selection.view import View

MATCHES = (5, 15)  # For each message: the default of `select`, and about what foresight offers.
MODELS = {"untuned": UNTUNED_EMBEDDER, "tuned": DEFAULT_EMBEDDER}


def share_ready(selector: ToolSelector, run: Run, matches: int) -> float:
    """The share of a run's tools that, at their first use, had been among a user message's best matches."""
    view, events = View(selector, None), dialogue(chain.from_iterable(run.messages))
    offered: set[str] = set()
    ready: dict[str, bool] = {}
    for end, event in enumerate(events, 1):
        if event.kind == "user":
            offered.update(view.select(events[:end], matches).ids[:matches])
        elif event.kind == "call":
            serving = [event.tool, *run.alternatives.get(event.tool, ())]
            ready.setdefault(event.tool, not offered.isdisjoint(serving))
    return fmean(ready.values())


def measure(tools: Sequence[Tool], rows: Sequence[Row], embedder: str) -> dict[int, float]:
    """By the number of matches, the mean share over the runs that call a tool."""
    selector = ToolSelector(tools, embedder=embedder)
    runs = runs_with_calls(selector, rows)
    return {matches: fmean(share_ready(selector, run, matches) for run in runs) for matches in MATCHES}


def main() -> None:
    options = argument_parser(__doc__).parse_args()
    table: dict[str, dict[str, float]] = {f"{count}, {model}": {} for count in MATCHES for model in MODELS}
    for recorded in read_sets(options.episodes):
        tools, rows = recorded.padded(options.padding), [*recorded.measured, *recorded.taught][: options.runs]
        for model, embedder in MODELS.items():
            for count, share in measure(tools, rows, embedder).items():
                table[f"{count}, {model}"][recorded.name] = share
    print(markdown_table(table))


if __name__ == "__main__":
    main()

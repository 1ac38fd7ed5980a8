"""The sets of recorded runs on disk, and playing them to an agent."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from toolpickr_integrations import Catalog, Tool, ToolSelector
from toolpickr_integrations.evaluation.replaying.agents import Agent, Setting
from toolpickr_integrations.evaluation.replaying.player import Playback
from toolpickr_integrations.selection.runs import Run, read_runs

from ..peers.sets import Row, read_rows

SMALL_CATALOG = 100  # With fewer tools there is little to select, so other servers' tools are added.


class RecordedSet(NamedTuple):
    """Every second run is measured, so that the figures with and without learning are of the same runs."""

    name: str
    tools: list[Tool]
    taught: list[Row]
    measured: list[Row]

    def padded(self, padding: Path) -> list[Tool]:
        return [*self.tools, *(Catalog.from_file(padding) if len(self.tools) < SMALL_CATALOG else ())]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("episodes", type=Path, help="a folder of sets, or one set")
    parser.add_argument("padding", type=Path, help="a catalog file whose tools are added to small catalogs")
    parser.add_argument("--runs", type=int, metavar="N", help="measure only this many runs of each set")
    return parser


def read_sets(episodes: Path) -> list[RecordedSet]:
    """Each folder under `episodes` that has tools.jsonl and episodes.jsonl."""
    sets = []
    for folder in sorted(path.parent for path in episodes.rglob("episodes.jsonl")):
        runs = read_rows(folder, "episodes")
        tools = list(Catalog.from_file(folder / "tools.jsonl"))
        sets.append(RecordedSet(folder.name, tools, runs[::2], runs[1::2]))
    if not sets:
        raise SystemExit(f"{episodes} holds no episodes.jsonl. `make benchmark-data` builds the sets.")
    return sets


def called(run: Run) -> set[str]:
    return {event.tool for events in run.messages for event in events if event.kind == "call"}


def runs_with_calls(selector: ToolSelector, rows: Iterable[Row]) -> list[Run]:
    """The runs that call a tool. A call of one that the selector lacks ends the program."""
    runs = list(read_runs(list(rows), selector.catalog.snapshot()))
    for run in runs:
        if run.unknown:
            raise SystemExit(f"{run.label} calls {run.unknown[0]!r}, which is not in the catalog.")
    return list(filter(called, runs))


def play(
    selector: ToolSelector, rows: Iterable[Row], new_agent: Callable[[Setting], Agent]
) -> list[Playback]:
    """Each run that calls a tool, played to an agent of its own over the selector's catalog."""
    setting = Setting(selector, None)
    runs = runs_with_calls(selector, rows)
    return [Playback(run, called(run), setting.view, new_agent(setting)) for run in runs]

"""`replay`: measuring a selector on recorded runs."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

from ..._support.text import shorten
from ...errors import ConfigurationError
from ...selection.runs import Run, read_runs
from ...selection.selector import ToolSelector, as_selector
from ...tools.catalog import Catalog
from ..results import MissedTool
from ..retrievers import ALL_TOOLS
from .agents import Agent, AllTools, SearchAlone, Selecting, Setting
from .billing import billed
from .player import Playback
from .report import SEARCH_ALONE, SELECTOR, ReplayReport

_AGENTS: dict[str, Callable[[Setting], Agent]] = {
    ALL_TOOLS: AllTools,
    SEARCH_ALONE: SearchAlone,
    SELECTOR: Selecting,
}


def replay(
    selector: ToolSelector | Catalog | Iterable[object] | str | os.PathLike[str],
    runs: object,
    *,
    context: Any = None,
) -> ReplayReport:
    """Play recorded runs again, and measure how often each tool was there before the model needed it.

    The runs' own calls are the labels. No chat model is called, no tool is run, and nothing is learned.

    Args:
        selector: A `ToolSelector`, or a catalog, its file or a list of tools to make the default one from.
        runs: An iterable of runs, or a JSON or JSON Lines file of them. A run is a list of messages, a
            mapping with `messages` and perhaps `context`, a LangGraph thread's state or a LlamaIndex memory.
        context: Passed to `allow`, for runs that have none of their own.

    Raises:
        ConfigurationError, FileFormatError: A run cannot be read, or none calls a tool that is allowed.
    """
    is_path = isinstance(selector, (str, os.PathLike))
    selector = as_selector(Catalog.from_file(selector) if is_path else selector)  # type: ignore[arg-type]
    snapshot = selector.catalog.snapshot()
    recorded = list(read_runs(runs, snapshot))  # A bad row is named before any time is spent.
    unknown = Counter(name for run in recorded for name in run.unknown)
    denied: Counter[str] = Counter()
    played: dict[str, list[Playback]] = {label: [] for label in _AGENTS}
    setting = None
    for run in recorded:
        own = context if run.context is None else run.context
        if setting is None or setting.view.context is not own:
            setting = Setting(selector, own)
        called = _known_calls(run)
        needed = set(setting.view.allowed(called))
        denied.update(tool for tool in called if tool not in needed)
        for label, agent in _AGENTS.items() if needed else ():
            played[label].append(Playback(run, needed, setting.view, agent(setting)))
    if not played[SELECTOR]:
        raise _nothing_to_measure(len(recorded), unknown, denied)
    uses = Counter(tool for run in played[SELECTOR] for tool in run.ready)
    misses = Counter(tool for run in played[SELECTOR] for tool, ready in run.ready.items() if not ready)
    return ReplayReport(
        figures={label: _figures(playbacks) for label, playbacks in played.items()},
        missed_tools=[
            MissedTool(id=tool, missed=count, needed=uses[tool], description=snapshot.tools[tool].description)
            for tool, count in misses.most_common()
        ],
        unknown_tools=dict(unknown.most_common()),
        denied_tools=dict(denied.most_common()),
        runs=len(played[SELECTOR]),
        skipped=len(recorded) - len(played[SELECTOR]),
        tools=len(snapshot.tools),
    )


def _known_calls(run: Run) -> list[str]:
    unknown = set(run.unknown)
    return [e.tool for events in run.messages for e in events if e.kind == "call" and e.tool not in unknown]


def _figures(runs: Sequence[Playback]) -> dict[str, float]:
    return {
        "ready": fmean(fmean(run.ready.values()) for run in runs),
        "finished": fmean(run.finished for run in runs),
        "searches": fmean(run.searches for run in runs),
        "offered": fmean(count for run in runs for count in run.offered),
        "billed": fmean(billed([run.bill for run in runs])),
    }


def _nothing_to_measure(runs: int, unknown: Counter[str], denied: Counter[str]) -> ConfigurationError:
    def some(names: Counter[str]) -> str:
        return shorten(", ".join(repr(name) for name, _ in names.most_common(3)))

    if denied:
        cause = f"the called tools, such as {some(denied)}, are not allowed. Give each run its context"
    elif unknown:
        cause = f"the called tools, such as {some(unknown)}, are not in the catalog. Give the agent's catalog"
    else:
        cause = (
            f"{'no run calls a tool' if runs else 'there are no runs'}. Give conversations with their calls"
        )
    return ConfigurationError(f"There is nothing to replay: {cause}.")

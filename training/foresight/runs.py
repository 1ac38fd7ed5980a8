"""The runs that the model is fitted on: recorded ones, and conversations made of the written tasks."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolpickr_integrations import Catalog, Tool
from training.sets import Task

_CATALOG = 500  # Tools in a catalog for written tasks, and the size up to which a recorded one is padded.
_ANNOUNCED = 0.35  # The share of calls whose remark the agent makes a step early, as when it states a plan.
_FOLLOWED = 0.3  # The share of tasks that are a later turn of the conversation before.
_GREETED = 0.15  # The share of conversations that open with a turn which needs no tool.
_GREETINGS = [
    "",
    "hey",
    "hello?",
    "morning!",
    "you there?",
    "hi, quick question",
    "ok so",
    "test",
    "help",
    "yo",
]
_SINGLE = 0.15  # The share of tasks with one call that are used.


class RunSet(NamedTuple):
    name: str
    tools: list[Tool]
    runs: list[Any]


def recorded_sets(folder: Path, padding: Path) -> Iterator[RunSet]:
    """A set for each folder with `tools.jsonl` and `episodes.jsonl`."""
    for runs in sorted(folder.glob("*/episodes.jsonl")):
        tools = list(Catalog.from_file(runs.with_name("tools.jsonl")))
        tools += Catalog.from_file(padding) if len(tools) < _CATALOG else ()
        yield RunSet(
            runs.parent.name,
            tools,
            [json.loads(line) for line in runs.read_text("utf-8").split("\n") if line],
        )


def written_sets(tools: Sequence[Tool], tasks: Sequence[Task], seed: int) -> Iterator[RunSet]:
    """Neighbouring tasks share a catalog of the toolkits that they use. Every third has no namespaces."""
    chance = random.Random(seed)
    tasks = [
        task
        for task in tasks
        if task.source == "written" and (len(task.steps) > 1 or chance.random() < _SINGLE)
    ]
    sizes = Counter(tool.namespace for tool in tools)
    toolkits: set[str | None] = set()
    start = number = 0
    for end, task in enumerate(tasks, 1):
        toolkits |= {step.tool.namespace for step in task.steps}
        if sum(map(sizes.__getitem__, toolkits)) >= _CATALOG or end == len(tasks):
            number += 1
            own = [tool for tool in tools if tool.namespace in toolkits]
            named = dict(zip(own, _without_namespaces(own) if number % 3 == 0 else own, strict=True))
            yield RunSet("written", list(named.values()), _conversations(tasks[start:end], named, chance))
            toolkits, start = set(), end


def _without_namespaces(tools: Sequence[Tool]) -> list[Tool]:
    counts = Counter(tool.name for tool in tools)
    return [
        Tool(
            name=tool.name if counts[tool.name] == 1 else tool.id,
            description=tool.description,
            parameters=tool.parameters,
        )
        for tool in tools
    ]


def _conversations(tasks: Sequence[Task], named: dict[Tool, Tool], chance: random.Random) -> list[Any]:
    runs: list[list[dict[str, Any]]] = []
    for task in tasks:
        if not runs or chance.random() > _FOLLOWED:
            runs.append([])
        if not runs[-1] and chance.random() < _GREETED:
            runs[-1] += [
                {"role": "user", "content": chance.choice(_GREETINGS)},
                {"role": "assistant", "content": "Hi."},
            ]
        runs[-1].append({"role": "user", "content": task.request})
        for step, following in zip(task.steps, [*task.steps[1:], None], strict=True):
            early = following.remark if following and chance.random() < _ANNOUNCED else ""
            call = {"id": f"c{len(runs[-1])}", "function": {"name": named[step.tool].id, "arguments": "{}"}}
            runs[-1].append({"role": "assistant", "content": f"{step.remark} {early}", "tool_calls": [call]})
            runs[-1].append({"role": "tool", "tool_call_id": call["id"], "content": ""})
        runs[-1].append({"role": "assistant", "content": "Done."})
    return runs

"""The training data: public sets from a folder, and the model-written tasks beside this file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from toolpickr_integrations import Tool

WRITTEN = Path(__file__).with_name("written")
# Named one by one, so that a folder of test sets can never be trained on by mistake.
PUBLIC_SETS = (
    "mcp_requests",
    "callnavi",
    "acebench",
    "apibank",
    "clinc150",
    "thingpedia",
)


class Step(NamedTuple):
    """One call, with what the agent said before it and what it would type to find the tool, if anything."""

    tool: Tool
    remark: str = ""
    search: str = ""


class Task(NamedTuple):
    """A request and the calls that serve it. Only in the written tasks are they sure to be in order."""

    source: str
    request: str
    steps: list[Step]


def read_sets(folder: Path) -> tuple[dict[str, list[Tool]], list[Task]]:
    """The tools of each source, and all tasks. Written tasks may use the tools of `mcp_requests`."""
    tools, tasks = {}, []
    for source in PUBLIC_SETS:
        tools[source] = {
            row["name"]: _tool(row, row["original_name"]) for row in _rows(folder / source, "tools")
        }
        for row in _rows(folder / source, "queries"):
            tasks.append(Task(source, row["query"], [Step(tools[source][name]) for name in row["tools"]]))
    tools["written"] = {
        f"{row['namespace']}.{row['name']}": _tool(row, row["name"]) for row in _rows(WRITTEN, "tools")
    }
    known = tools["mcp_requests"] | tools["written"]
    for row in _rows(WRITTEN, "tasks"):
        tasks.append(
            Task("written", row["request"], [Step(known[name], *said) for name, *said in row["steps"]])
        )
    return {source: list(named.values()) for source, named in tools.items()}, tasks


def _tool(row: dict[str, Any], name: str) -> Tool:
    return Tool(
        name=name, namespace=row["namespace"], description=row["description"], parameters=row["parameters"]
    )


def _rows(folder: Path, name: str) -> Iterator[dict[str, Any]]:
    return map(json.loads, (folder / f"{name}.jsonl").read_text("utf-8").rstrip("\n").split("\n"))

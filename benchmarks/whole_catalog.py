"""Up to what size is a catalog cheaper to send whole? python -m benchmarks.whole_catalog EPISODES PADDING

Recorded runs are played over catalogs of growing size: with every tool sent, and with five picks and a
search. The scripted model searches for a missing tool by the words of its name, and then by its id.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

from toolpickr_integrations import BindingPolicy, Catalog, Tool, ToolSelector
from toolpickr_integrations.providers import Conversation
from toolpickr_integrations.ranking.text.words import split_identifiers
from toolpickr_integrations.selection import view
from toolpickr_integrations.selection.search import written_definition

Run = list[dict[str, Any]]

SIZES = (2_000, 4_000, 6_000, 8_000, 12_000, 16_000)
RUNS = 20
CACHE_READ, CACHE_WRITE = 0.1, 1.25  # As shares of the plain price, at Anthropic and OpenAI.


def tokens(tool: Tool) -> float:
    return len(json.dumps(written_definition(tool))) / 4


def read_set(folder: Path) -> tuple[dict[str, Tool], list[Run]]:
    """The tools by the names that the runs call them, and the runs."""
    tools = {tool.qualified_name: tool for tool in Catalog.from_file(folder / "tools.jsonl")}
    lines = (folder / "episodes.jsonl").read_text(encoding="utf-8").splitlines()
    return tools, [json.loads(line)["messages"] for line in lines]


def called(run: Run) -> set[str]:
    return {call["function"]["name"] for message in run for call in message.get("tool_calls") or ()}


def cut_to(
    size: int, tools: dict[str, Tool], runs: list[Run], padding: list[Tool]
) -> tuple[list[Tool], list[Run]]:
    """A catalog of about `size` tokens, and the runs that it can serve."""
    names: set[str] = set()
    served = []
    for run in filter(called, runs):
        if len(served) <= RUNS and sum(tokens(tools[name]) for name in names | called(run)) <= size:
            names |= called(run)
            served.append(run)
    catalog = {tools[name].id: tools[name] for name in sorted(names)}
    total = sum(map(tokens, catalog.values()))
    for tool in (*tools.values(), *padding):
        if tool.id not in catalog and total + tokens(tool) <= size:
            catalog[tool.id] = tool
            total += tokens(tool)
    return list(catalog.values()), served


def requests(selector: ToolSelector, tools: dict[str, Tool], run: Run) -> Iterator[list[str]]:
    """Each request of the run, as the parts that a cache matches one by one."""
    conversation, messages = Conversation(selector), []
    for message in run:
        if message["role"] != "assistant":
            messages.append(message)
            continue
        wanted = [tools[name] for name in sorted(called([message]))]
        for attempt in range(3):
            sent = conversation.prepare(messages)
            yield [json.dumps(sent.tools), *map(json.dumps, sent.messages)]
            defined = {key for r in conversation.record["replies"].values() for key in r.get("defined", ())}
            if not (missing := [tool for tool in wanted if tool.id not in defined]):
                break
            queries = [tool.id if attempt else split_identifiers(tool.name) for tool in missing]
            messages += conversation.answer(
                [call("search_tools", {"query": query}, query) for query in queries]
            )
        calls = [
            call(tools[made["function"]["name"]].id, made["function"]["arguments"], made["id"])
            for made in message.get("tool_calls") or ()
        ]
        messages.append({"role": "assistant", "content": message["content"], "tool_calls": calls})


def call(name: str, arguments: object, call_id: str) -> dict[str, Any]:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}


def billed(sent: list[list[str]], cache: set[int]) -> float:
    total = 0.0
    for request in sent:
        prefix = 0
        for part in request:
            prefix = hash((prefix, part))
            total += len(part) / 4 * (CACHE_READ if prefix in cache else CACHE_WRITE)
            cache.add(prefix)
    return total


def costs(selector: ToolSelector, tools: dict[str, Tool], runs: list[Run]) -> tuple[float, float]:
    """The mean bill of a run when runs share the cache, and when each finds it empty."""
    played, shared = [list(requests(selector, tools, run)) for run in runs], set()
    warm = [billed(sent, shared) for sent in played]
    return mean(warm[1:] or warm), mean(billed(sent, set()) for sent in played)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path, help="a folder with a folder for each set of runs")
    parser.add_argument("padding", type=Path, help="a catalog to fill up from")
    options = parser.parse_args()
    padding = list(Catalog.from_file(options.padding))
    random.Random(0).shuffle(padding)
    sets = [read_set(path.parent) for path in sorted(options.episodes.glob("*/episodes.jsonl"))]
    view.WHOLE_CATALOG_TOKENS = 0  # Else the default would send these catalogs whole too.
    print("| Catalog, in tokens | Tools | Warm cache | Cold cache |\n|--:|--:|--:|--:|")
    for size in SIZES:
        counts, ratios = [], []
        for tools, runs in sets:
            catalog, served = cut_to(size, tools, runs, padding)
            policy = BindingPolicy(search_tool=False)
            whole = costs(ToolSelector(catalog, embedder=None, always=["*"], policy=policy), tools, served)
            picked = costs(ToolSelector(catalog), tools, served)
            counts.append(len(catalog))
            ratios.append([one / other for one, other in zip(whole, picked, strict=True)])
        warm, cold = map(geometric_mean, zip(*ratios, strict=True))
        print(f"| {size:,} | {mean(counts):.0f} | {warm:.2f} | {cold:.2f} |", flush=True)


if __name__ == "__main__":
    main()

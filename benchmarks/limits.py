"""Feed each reader input past its limits, and the selector oversized text, under a cap on memory and time.

    python -m benchmarks.limits [CASE ...]

Each case runs in a process of its own. It fails if the cap ends it, or if it does not end as documented.
"""

import argparse
import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from toolpickr_integrations import Catalog, Tool, ToolPickrError, ToolSelector, UsageLog
from toolpickr_integrations.evaluation import read_cases
from toolpickr_integrations.mcp import read_config

MEMORY = 2 * 2**30  # Of address space, which is more than is ever touched.
SECONDS = 30
MB = 1_000_000
WEATHER = Tool(name="get_weather", description="Get the weather forecast.")
OTHERS = [Tool(name="send_email"), Tool(name="play_song")]
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
USAGE_ROW = '{"query": "will it rain?", "relevant": ["get_weather"]}\n'


class Case(NamedTuple):
    """`refusal` is part of the error that `use` must raise. Without one, it must return something true."""

    file: str
    pieces: Callable[[], Iterable[str]]
    use: Callable[[Path], object]
    refusal: str = ""


def repeated(piece: str, megabytes: int, start: str = "", end: str = "") -> Callable[[], Iterable[str]]:
    return lambda: [start, *repeat(piece * (MB // len(piece)), megabytes), end]


def definition(**fields: object) -> Callable[[], Iterable[str]]:
    return lambda: [json.dumps({"name": "a", **fields})]


def nested(levels: int) -> object:
    return {"properties": {"a": nested(levels - 1)}} if levels else {}


def cases(path: Path) -> object:
    return read_cases(path, [WEATHER])


def usage(path: Path) -> object:
    return list(UsageLog(path, read_only=True))


def request(path: Path) -> bool:
    return (
        ToolSelector([WEATHER, *OTHERS], cache_dir=None).select(path.read_text("utf-8")).ids[0] == WEATHER.id
    )


def conversation(path: Path) -> bool:
    messages = [{"role": "user", "content": line} for line in path.read_text("utf-8").splitlines()]
    # Without k, so small a catalog would be offered whole, and nothing would be ranked.
    return WEATHER in ToolSelector([WEATHER, *OTHERS], k=1, cache_dir=None).bind(messages)


def search(path: Path) -> bool:
    selector = ToolSelector([WEATHER, *Catalog.from_file(path)], cache_dir=None)
    return selector.select("will it rain?").cards()[0].id == WEATHER.id


catalog, ASK = Catalog.from_file, "\n\nWhat is the weather forecast for Oslo?"
CASES = {
    "catalog: 300 MB": Case("a.json", repeated(" ", 300), catalog, "larger than"),
    "catalog: gzip of 1 GB": Case("a.json.gz", repeated(" ", 1000), catalog, "larger than"),
    "catalog: 30 million values": Case("a.json", repeated("{},", 90, "["), catalog, "values"),
    "catalog: 5 million levels": Case("a.json", repeated("[", 5), catalog, "levels"),
    "catalog: 5 million levels of YAML": Case("a.yaml", repeated("[", 5), catalog, "levels"),
    "catalog: aliases to 9^30 values": Case("a.yaml", lambda: [ALIASES], catalog, "aliases"),
    "catalog: a number of 90 MB": Case("a.yaml", repeated("1", 90, "name: "), catalog, "digits"),
    "catalog: a schema of 110 levels": Case("a.json", definition(parameters=nested(55)), catalog, "levels"),
    "catalog: a million enum values": Case(
        "a.json", repeated("1,", 2, '{"name": "a", "parameters": {"enum": [', "1]}}"), catalog, "200,000"
    ),
    "catalog: a description of 90 MB": Case(
        "a.json", repeated("x", 90, '{"name": "a", "description": "', '"}'), catalog, "description"
    ),
    "catalog: a description at the limit": Case("a.json", definition(description="aB_" * 333_333), search),
    "cases: 300 MB": Case("a.csv", repeated("a,get_weather\n", 300), cases, "larger than"),
    "cases: 90 million empty rows": Case("a.csv", repeated("\n", 90, "query,relevant"), cases, "lines"),
    "cases: a line of 90 MB": Case("a.csv", repeated(";", 90, "query,relevant\n"), cases, "longer than"),
    "cases: a million": Case("a.jsonl", repeated(USAGE_ROW, 56), cases, "100,000 cases"),
    "cases: aliases to 9^30 values": Case("a.yaml", lambda: [ALIASES], cases, "aliases"),
    "usage log: 1 GB of rows": Case("a.jsonl", repeated(USAGE_ROW, 1000), usage),
    "usage log: a row of 200 MB": Case("a.jsonl", repeated("x", 200, USAGE_ROW), usage),
    "usage log: 200 million empty rows": Case("a.jsonl", repeated("\n", 200, USAGE_ROW), usage),
    "MCP config: 300 MB": Case("a.json", repeated(" ", 300), read_config, "larger than"),
    "MCP config: 5 million levels": Case("a.json", repeated("[", 5), read_config, "levels"),
    "MCP config: comments that never end": Case("a.json", repeated("/* ", 90), read_config, "not valid"),
    "MCP config: 30 million comments": Case("a.json", repeated("//\n", 90, "["), read_config, "comments"),
    "MCP config: aliases to 9^30 values": Case("a.yaml", lambda: [ALIASES], read_config, "aliases"),
    "MCP config: 100,000 servers": Case(
        "a.json",
        lambda: [json.dumps({"servers": {str(n): {"command": "x"} for n in range(100_000)}})],
        read_config,
        "1,000",
    ),
    "request: 100 MB of prose": Case("a.txt", repeated("The meeting ran late. ", 100, end=ASK), request),
    "request: 100 MB without a space": Case("a.txt", repeated("aB", 100, end=ASK), request),
    "request: 100,000 messages": Case("a.txt", repeated("yes, do so\n", 1, end=ASK), conversation),
}


def run_capped(name: str, path: Path) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    case, started = CASES[name], time.process_time()
    try:
        outcome = "served" if case.use(path) and not case.refusal else "FAILED: a wrong result"
    except ToolPickrError as error:
        outcome = "refused" if case.refusal and case.refusal in str(error) else f"FAILED: {error}"
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{outcome} | {time.process_time() - started:.1f} s | {megabytes:.0f} MB")


def measure(name: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, CASES[name].file)
        with (
            gzip.open(path, "wt", 1, "utf-8")
            if path.suffix == ".gz"
            else path.open("w", encoding="utf-8") as file
        ):
            file.writelines(CASES[name].pieces())
        command = [sys.executable, "-m", "benchmarks.limits", name, "--capped", str(path)]
        done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout.strip() or f"FAILED: status {done.returncode}, {done.stderr.strip()[-200:]!r} | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=[""], help="the start of a case's name")
    parser.add_argument("--capped", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.capped:
        return run_capped(options.cases[0], options.capped)
    print("| Input | Outcome | CPU time | Peak memory |\n|---|---|--:|--:|")
    failed = False
    for name in (name for name in CASES if name.startswith(tuple(options.cases))):
        print(f"| {name} | {(row := measure(name))} |", flush=True)
        failed |= "FAILED" in row
    sys.exit(failed)


if __name__ == "__main__":
    main()

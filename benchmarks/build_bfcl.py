"""Build the sets bfcl, bfcl_live and bfcl_multiturn from the Berkeley Function Calling Leaderboard's data.

    python benchmarks/build_bfcl.py OUT

pip downloads the package bfcl-eval (Apache-2.0), and only its data files are read: nothing in it is
installed or run. The queries and labels are by Shishir G. Patil, Huanzhi Mao and the leaderboard's other
authors and contributors (https://github.com/ShishirPatil/gorilla).
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

PACKAGE = "bfcl-eval==2026.3.23"
SAMPLE = 600

SINGLE_TURN = {
    "bfcl": ("simple_python", "multiple", "parallel", "parallel_multiple"),
    "bfcl_live": ("live_simple", "live_multiple", "live_parallel", "live_parallel_multiple"),
}
CLASS_FILES = {
    "GorillaFileSystem": "gorilla_file_system",
    "MathAPI": "math_api",
    "MessageAPI": "message_api",
    "TwitterAPI": "posting_api",
    "TicketAPI": "ticket_api",
    "TradingBot": "trading_bot",
    "TravelAPI": "travel_booking",
    "VehicleControlAPI": "vehicle_control",
}
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}
# The set that the published figures come from has a placeholder for this query's link.
LINK_REPLACED = "live_simple_146-95-3"

Row = dict[str, Any]


def json_schema(schema: Row) -> Row:
    """The schema with JSON Schema's type names in place of Python's."""
    result = dict(schema)
    if result.get("type") == "any":
        del result["type"]
    elif "type" in result:
        result["type"] = JSON_TYPES.get(result["type"], result["type"])
    if "properties" in result:
        result["properties"] = {name: json_schema(part) for name, part in result["properties"].items()}
    if "items" in result:
        result["items"] = json_schema(result["items"])
    return result


def single_turn(data: zipfile.Path, categories: Iterable[str]) -> tuple[list[Row], list[Row]]:
    """One catalog pooled from the few functions that each query offers, and the queries that fit it."""
    offered: dict[str, list[Row]] = defaultdict(list)
    needed: dict[str, list[Row]] = defaultdict(list)
    cases = []
    for category in categories:
        for case, truth in _cases(data, category):
            functions = {function["name"]: function for function in case["function"]}
            for name, function in functions.items():
                offered[name].append(function)
            gold = [functions[name] for name in dict.fromkeys(name for call in truth for name in call)]
            for function in gold:
                needed[function["name"]].append(function)
            cases.append((case, gold))

    kept = {name: _most_needed(variants, needed[name]) for name, variants in offered.items()}
    queries: dict[tuple[str, frozenset[str]], Row] = {}
    for case, gold in cases:
        if all(function["description"] == kept[function["name"]]["description"] for function in gold):
            text, relevant = _user_text(case["question"][0]), [function["name"] for function in gold]
            if case["id"] == LINK_REPLACED:
                text = re.sub(r"https://\S+", "https://example.com", text)
            queries.setdefault(
                (text, frozenset(relevant)), {"id": case["id"], "query": text, "relevant": relevant}
            )
    return [_tool(function, None) for function in kept.values()], list(queries.values())


def multi_turn(data: zipfile.Path) -> tuple[list[Row], list[Row]]:
    """The tools of the classes in use, and one query for each user turn that needs a tool."""
    cases = _cases(data, "multi_turn_base")
    involved = {name for case, _ in cases for name in case["involved_classes"]}
    tools = [
        _tool(function, name)
        for name, file in CLASS_FILES.items()
        if name in involved
        for function in _rows(data / "multi_turn_func_doc" / f"{file}.json")
    ]
    queries = []
    for case, truth in cases:
        ids = {tool["name"]: tool["id"] for tool in tools if tool["namespace"] in case["involved_classes"]}
        history: list[Row] = []
        for turn, (messages, calls) in enumerate(zip(case["question"], truth, strict=True)):
            text = _user_text(messages)
            called = list(dict.fromkeys(ids[call.partition("(")[0]] for call in calls))
            if called:
                query = {"id": f"{case['id']}_turn{turn}", "query": text, "relevant": called}
                queries.append(query | {"history": history} if history else query)
            history = [
                *history,
                {"role": "user", "content": text},
                {"role": "assistant", "content": "", "tools_called": called},
            ]
    return tools, queries


def split(queries: list[Row]) -> tuple[list[Row], list[Row]]:
    """A fixed sample to measure on, and the queries that share no text with it, to learn from."""
    sample = random.Random(0).sample(queries, min(SAMPLE, len(queries)))
    texts = {query["query"] for query in sample}
    return sample, [query for query in queries if query["query"] not in texts]


def build(wheel: Path, out: Path) -> None:
    files = {}
    with zipfile.ZipFile(wheel) as archive:
        data = zipfile.Path(archive, "bfcl_eval/data/")
        for name, categories in SINGLE_TURN.items():
            tools, queries = single_turn(data, categories)
            sample, usage = split(queries)
            files[name] = {"tools": tools, "queries": sample, "usage": usage}
        tools, queries = multi_turn(data)
        # No usage: the turns left over belong to the same conversations as those measured.
        files["bfcl_multiturn"] = {"tools": tools, "queries": split(queries)[0]}
    for name, kinds in files.items():
        (out / name).mkdir(parents=True, exist_ok=True)
        for kind, rows in kinds.items():
            lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
            (out / name / f"{kind}.jsonl").write_bytes("".join(lines).encode())
        print(f"{out / name}: " + ", ".join(f"{len(rows)} {kind}" for kind, rows in kinds.items()))


def _rows(file: zipfile.Path) -> list[Row]:
    return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def _cases(data: zipfile.Path, category: str) -> list[tuple[Row, Any]]:
    file = f"BFCL_v4_{category}.json"
    truths = {row["id"]: row["ground_truth"] for row in _rows(data / "possible_answer" / file)}
    return [(case, truths[case["id"]]) for case in _rows(data / file)]


def _most_needed(offered: list[Row], needed: list[Row]) -> Row:
    """Of the functions with one name, the one whose description is needed most, or else is offered first."""
    votes = Counter(function["description"] for function in needed)
    description = max((function["description"] for function in offered), key=votes.__getitem__)
    return next(function for function in [*needed, *offered] if function["description"] == description)


def _user_text(messages: list[Row]) -> str:
    return "\n".join(message["content"] for message in messages if message["role"] == "user")


def _tool(function: Row, namespace: str | None) -> Row:
    return {
        "id": f"{namespace}.{function['name']}" if namespace else function["name"],
        "name": function["name"],
        "description": function["description"],
        "parameters": json_schema(function["parameters"]),
        "namespace": namespace,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder to write the three sets into")
    out = parser.parse_args().out
    with tempfile.TemporaryDirectory() as folder:
        # A source distribution would have its build script run.
        options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"]
        if subprocess.call([sys.executable, "-m", "pip", "download", *options, "--dest", folder, PACKAGE]):
            sys.exit(f"pip could not download {PACKAGE}; its message is above.")
        try:
            build(next(Path(folder).glob("*.whl")), out)
        except OSError as error:
            sys.exit(f"Cannot write the sets into {out}: {error}")


if __name__ == "__main__":
    main()

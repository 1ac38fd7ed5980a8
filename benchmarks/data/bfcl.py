"""The sets bfcl, bfcl_live and bfcl_multiturn, from the Berkeley Function Calling Leaderboard (Apache-2.0).

The queries and labels are by Shishir G. Patil, Huanzhi Mao and the leaderboard's other authors and
contributors (https://github.com/ShishirPatil/gorilla).
"""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from .layout import Files, Row, json_lines, json_schema, split, tool
from .sources import Sources

PACKAGE = "bfcl-eval", "2026.3.23"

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
# The set that the published figures come from has a placeholder for this query's link.
LINK_REPLACED = "live_simple_146-95-3"


def bfcl(sources: Sources) -> Files:
    return single_turn(_data(sources), SINGLE_TURN["bfcl"])


def bfcl_live(sources: Sources) -> Files:
    return single_turn(_data(sources), SINGLE_TURN["bfcl_live"])


def single_turn(data: zipfile.Path, categories: Iterable[str]) -> Files:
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
    return {"tools": [_tool(function, None) for function in kept.values()], **split(list(queries.values()))}


def bfcl_multiturn(sources: Sources) -> Files:
    """The tools of the classes in use, and one query for each user turn that needs a tool."""
    data = _data(sources)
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
        ids = {each["name"]: each["id"] for each in tools if each["namespace"] in case["involved_classes"]}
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
    # No usage: the turns left over belong to the same conversations as those measured.
    return {"tools": tools, "queries": split(queries)["queries"]}


def _data(sources: Sources) -> zipfile.Path:
    return zipfile.Path(sources.wheel(*PACKAGE), "bfcl_eval/data/")


def _rows(file: zipfile.Path) -> list[Row]:
    return json_lines(file.read_text(encoding="utf-8"))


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
    return tool(namespace, function["name"], function["description"], json_schema(function["parameters"]))

"""The four sets of recorded runs. Where tools are defined in Python, the source is parsed, never run."""

import ast
import csv
import io
import json
import random
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from .layout import Files, Row, Transcript, object_schema, tool
from .sources import Commit, Sources

_WORKBENCH_RUNS = 200
_WORKBENCH_PROMPT = (
    "Today's date is Thursday, 2023-11-30 and the current time is 00:00:00. Remember the current date and "
    "time when answering queries. Meetings must not start before 9am or end after 6pm."
)
_TOOLTALK_PROMPT = (
    "You are a helpful assistant. Here is some user data:\n"
    "location: {location}\ntimestamp: {timestamp}\nusername (if logged in): {username}"
)


def workplace(sources: Sources) -> Files:
    """GPT-5 on EnterpriseOps-Gym, by Malay, Nayak and co-authors (Apache-2.0).

    David Boaz recorded the runs, and NeMo Gym's contributors the servers' lists of tools.
    """
    lists = sources.commit("NVIDIA-NeMo/Gym", "3de53c5c7390d2ca9c807abc74089b4b5089164c")
    source = sources.commit("boazdavid/EnterpriseOps-Gym", "bbc2395606c298d6c5898a18e11333c3916207a1")
    tools = [
        tool(PurePosixPath(path).stem, each["name"], each["description"].strip(), each["inputSchema"])
        for path in lists.paths("resources_servers/enterpriseops_gym/data/tools", ".json")
        for each in json.loads(lists.text(path))["tools"]
    ]
    episodes: dict[str, Row] = {}  # By request, since one was run twice.
    for path in source.paths("results_plain/react/gpt-5", ".json"):
        _, server, task = PurePosixPath(path).stem.split("__")
        # This is a real mail domain.
        run = json.loads(re.sub(r"@servicenow\.com\b", "@servicenow.example", source.text(path)))["runs"][0]
        said = Transcript()
        for step in run.get("conversation_flow", ()):
            if step["type"] == "tool_result":
                said.answer("\n".join(block["text"] for block in step["result"]["result"]["content"]))
            else:
                role = step["type"].removesuffix("_message").replace("ai", "assistant")
                calls = [(f"{server}.{call['name']}", call["args"]) for call in step.get("tool_calls", ())]
                said.say(role, step["content"], calls)
        if said.has_calls:
            episode = {"id": f"{server}-{task}", "success": run["overall_success"], "messages": said.messages}
            episodes.setdefault(said.messages[1]["content"], episode)
    return {"tools": tools, "episodes": list(episodes.values())}


def tau_airline(sources: Sources) -> Files:
    """GPT-4o on τ-bench, by Yao, Shinn, Razavi and Narasimhan (MIT): one trial a task, successes first."""
    source = sources.commit("sierra-research/tau-bench", "59a200c6d575d595120f1cb70fea53cef0632f6b")
    tools = [
        tool("airline", **ast.literal_eval(node.body[-1].value)["function"])
        for path in source.paths("tau_bench/envs/airline/tools", ".py")
        for node in ast.walk(ast.parse(source.text(path)))
        if isinstance(node, ast.FunctionDef) and node.name == "get_info"
    ]
    trials = json.loads(source.text("historical_trajectories/gpt-4o-airline.json"))
    episodes: dict[int, Row] = {}
    for trial in sorted(trials, key=lambda trial: (trial["task_id"], -trial["reward"], trial["trial"])):
        said = Transcript()
        for message in trial["traj"]:
            if message["role"] == "tool":
                said.answer(message["content"])
            else:
                calls = [call["function"] for call in message.get("tool_calls") or ()]
                said.say(
                    message["role"],
                    message["content"],
                    [(f"airline.{call['name']}", call["arguments"]) for call in calls],
                )
        if said.has_calls:
            episode = {
                "id": f"airline-{trial['task_id']}",
                "success": trial["reward"] == 1,
                "messages": said.messages,
            }
            episodes.setdefault(trial["task_id"], episode)
    return {"tools": tools, "episodes": list(episodes.values())}


def tooltalk(sources: Sources) -> Files:
    """The conversations that Farn and Shin wrote for ToolTalk (MIT)."""
    source = sources.commit("microsoft/ToolTalk", "e05f4ce6132c80ed33392b81535b077d56ab28fd")
    tools = list(_tooltalk_tools(source))
    ids = {each["name"]: each["id"] for each in tools}
    episodes = []
    for path in (*source.paths("data/easy", ".json"), *source.paths("data/tooltalk", ".json")):
        recorded, said = json.loads(source.text(path)), Transcript()
        said.say("system", _TOOLTALK_PROMPT.format_map({"username": None, **recorded["metadata"]}))
        for turn in recorded["conversation"]:
            for call in turn.get("apis", ()):
                arguments = call["request"]["parameters"]
                arguments.pop("session_token", None)  # The benchmark supplies it, and no schema lists it.
                said.say("assistant", None, [(ids[call["request"]["api_name"]], arguments)])
                said.answer({"response": call["response"], "exception": call["exception"]})
            said.say(turn["role"], turn["text"])
        episodes.append({"id": path.removeprefix("data/").removesuffix(".json"), "messages": said.messages})
    return {"tools": tools, "episodes": episodes}


def _tooltalk_tools(source: Commit) -> Iterator[Row]:
    for path in source.paths("src/tooltalk/apis", ".py"):
        module = ast.parse(source.text(path))
        classes = {node.name: _assigned(node) for node in module.body if isinstance(node, ast.ClassDef)}
        for suite in (each for each in classes.values() if "apis" in each):
            for name in (api.id for api in suite["apis"].elts):
                properties = _literal(classes[name]["parameters"])
                required = [key for key, schema in properties.items() if schema.pop("required")]
                parameters = {"type": "object", "properties": properties, "required": required}
                yield tool(_literal(suite["name"]), name, _literal(classes[name]["description"]), parameters)


def workbench(sources: Sources) -> Files:
    """GPT-4 on WorkBench, by Styles and co-authors (MIT).

    These are a sample of the runs that used several tools, and changed state with just the right ones.
    """
    source = sources.commit("olly-styles/WorkBench", "42f1b6dc18986f47701ca83de2d63dd4f95c59a0")
    tools = [
        _documented_tool(PurePosixPath(path).stem, node)
        for path in source.paths("src/tools", ".py")
        for node in ast.parse(source.text(path)).body
        if isinstance(node, ast.FunctionDef) and node.decorator_list
    ]
    ids = {each["id"] for each in tools}
    changing = set(
        map(
            ast.unparse,
            _assigned(ast.parse(source.text("src/tools/toolkits.py")))["tools_with_side_effects"].elts,
        )
    )
    episodes: dict[str, Row] = {}
    for offered in ("all", "domains"):  # Runs that had every tool on offer are preferred.
        for path in (each for each in source.paths("data/results", ".csv") if f"/gpt-4_{offered}_" in each):
            domain = PurePosixPath(path).parent.name
            answers = _table(source, f"data/processed/queries_and_answers/{domain}_queries_and_answers.csv")
            expected = {row["query"]: _named_in(row["answer"]) for row in answers}
            for number, row in enumerate(_table(source, path)):
                used = _named_in(row["function_calls"])
                if (
                    not row["error"]
                    and len(used) > 1
                    and used <= ids
                    and used & changing == expected.get(row["query"])
                ):
                    episodes.setdefault(
                        row["query"], {"id": f"{domain}-{number}", "messages": _react_messages(row)}
                    )
    kept = list(episodes.values())
    return {
        "tools": tools,
        "episodes": [kept[at] for at in sorted(random.Random(0).sample(range(len(kept)), _WORKBENCH_RUNS))],
    }


def _documented_tool(namespace: str, function: ast.FunctionDef) -> Row:
    """From a docstring in NumPy's style."""
    text = ast.get_docstring(function) or ""
    description, _, rest = text.partition("Parameters\n----------\n")
    entries = re.findall(r"^(\w+) ?:.*\n((?: +.*\n?)+)", rest.partition("Returns\n---")[0], re.MULTILINE)
    properties = {name: {"type": "string", "description": " ".join(said.split())} for name, said in entries}
    return tool(namespace, function.name, " ".join(description.split()), object_schema(properties))


def _react_messages(row: Row) -> list[Row]:
    response, said = _literal(ast.parse(row["full_response"], mode="eval").body), Transcript()
    said.say("system", _WORKBENCH_PROMPT)
    said.say("user", row["query"])
    for action, result in response["intermediate_steps"]:
        thought = re.split(r"Action:|```", action["log"])[0].strip().removeprefix("Thought:").strip()
        said.say("assistant", thought, [(action["tool"], action["tool_input"])])
        said.answer(result)
    said.say("assistant", response["output"])
    return said.messages


def _table(source: Commit, path: str) -> list[Row]:
    return list(csv.DictReader(io.StringIO(source.text(path), newline="")))


def _named_in(calls: str) -> set[str]:
    return {call.partition(".func(")[0] for call in ast.literal_eval(calls)}


def _assigned(scope: ast.Module | ast.ClassDef) -> dict[str, Any]:
    return {ast.unparse(node.targets[0]): node.value for node in scope.body if isinstance(node, ast.Assign)}


def _literal(node: ast.expr) -> Any:
    """A printed Python value. NumPy's `array` stands for its list, and any other call for its keywords."""

    class AsData(ast.NodeTransformer):
        def visit_Call(self, call: ast.Call) -> ast.expr:
            self.generic_visit(call)
            if ast.unparse(call.func) == "array":
                return call.args[0]
            return ast.Dict(
                [ast.Constant(word.arg) for word in call.keywords], [word.value for word in call.keywords]
            )

        def visit_Name(self, name: ast.Name) -> ast.expr:
            return ast.Constant(None) if name.id == "nan" else name

    return ast.literal_eval(AsData().visit(node))

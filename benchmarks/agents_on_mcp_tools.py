"""Run a LangGraph and a LlamaIndex agent over a catalog of MCP tools, with and without selection.

    python benchmarks/agents_on_mcp_tools.py CATALOG

The requests suit the 527 tools of LiveMCPBench (arXiv:2508.01780). They and their tools are model-labelled
illustrations, not a measure of recall. The model is scripted and no MCP server is started: each tool gets
a handler that notes the call. Tools and tokens are read from what the model received, which includes
search_tools and call_tool. The model never searches, so a miss is a miss of the first pick.

The exit status is 1 if any tool cannot be offered to, and called from, both agents.
"""

import argparse
import asyncio
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # The examples are not installed.

from examples.agents import AGENTS, Agent
from examples.measure import Turn, converse, without_selection
from examples.scripted import ScriptedModel
from toolpickr_integrations import Catalog, Tool, ToolPickrError, ToolSelector
from toolpickr_integrations.tokens import is_estimate

REQUESTS = {
    "What is Apple trading at right now?": "yahoo-finance.get_current_stock_price",
    "What time is it in Tokyo?": "time.get_current_time",
    "Show the last five commits in my repository": "git.git_log",
    "Draw a pie chart of our sales by region": "mcp-server-chart.generate_pie_chart",
    "Find recent papers on speculative decoding": "arxiv-mcp-server.search_papers",
    "Who registered example.com?": "whois.whois_domain",
    "Does the npm package lodash have known security holes?": "npm-sentinel-mcp.npmVulnerabilities",
    "Pull the text out of pages 2 and 3 of report.pdf": "pdf-reader-mcp.read_pdf",
    "I need a place to stay in Lisbon for two adults": "airbnb.airbnb_search",
    "用必应搜索今天的科技新闻": "bing-cn-mcp.bing_search",
}

_TEXTS = {"uri": "https://example.com", "email": "sam@example.com", "date": "2030-03-04"}
_PATTERNS = {r"^AS\d+$": "AS1"}


def smallest_value(schema: dict[str, Any], root: dict[str, Any]) -> Any:
    """A value with only the required parts. A wrong guess shows as a refused call, never as a pass."""
    if reference := schema.get("$ref"):
        schema = root
        for key in reference.split("/")[1:]:
            schema = schema[key]
    if "const" in schema or "enum" in schema:
        return schema["const"] if "const" in schema else schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return smallest_value(options[0], root)
    kind = schema.get("type", "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            properties = schema.get("properties", {})
            return {key: smallest_value(properties.get(key, {}), root) for key in schema.get("required", [])}
        case "array":
            return [smallest_value(schema.get("items", {}), root) for _ in range(schema.get("minItems", 0))]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return True
        case "null":
            return None
    text = _TEXTS.get(schema.get("format", "")) or _PATTERNS.get(schema.get("pattern", ""), "x")
    return text.ljust(schema.get("minLength", 0), "x")


class Bench:
    """The catalog with handlers that note their calls, and a selector over it."""

    def __init__(self, catalog: Catalog) -> None:
        self.ran: list[tuple[str, dict[str, Any]]] = []
        self.catalog = Catalog(self._runnable(tool) for tool in catalog)
        self.selector = ToolSelector(self.catalog, k=5)

    def _runnable(self, tool: Tool) -> Tool:
        def handler(**arguments: Any) -> str:
            self.ran.append((tool.id, arguments))
            return "Done."

        return tool.model_copy(update={"handler": handler})

    async def ask(self, agent: Agent, request: str, tool: Tool) -> tuple[Turn, str | None]:
        """The turn in which the model tries to call `tool`, and what went wrong, if anything."""
        call = (tool.id, smallest_value({"type": "object", **tool.parameters}, tool.parameters))
        self.ran.clear()
        model = ScriptedModel(script={request: [call]})
        (turn,) = [turn async for turn in converse(agent, model, self.selector, [request])]
        if tool.id not in turn.offered:
            return turn, "not offered"
        if self.ran != [call]:
            return turn, f"not run as called: {turn.answer}"
        # Not the whole schema: LangChain drops "title" annotations and inlines references on the way.
        received = turn.shown[0].tools[turn.offered.index(tool.id)]["function"]["parameters"]
        if any(
            {*received.get(key, ())} != {*tool.parameters.get(key, ())} for key in ("properties", "required")
        ):
            return turn, "offered with other parameters"
        return turn, None


async def compare(bench: Bench, agent: Agent) -> None:
    everything = await without_selection(agent, bench.catalog)
    print(f"Without selection: {len(everything.offered)} tools, {everything.tokens:,} schema tokens")
    sizes, called = [], 0
    for request, name in REQUESTS.items():
        if name not in bench.catalog:
            print(f"\n{request}\n  skipped: the catalog has no {name}")
            continue
        turn, problem = await bench.ask(agent, request, tool := bench.catalog[name])
        sizes.append(turn.tokens)
        called += problem is None
        print(f"\n{request}\n  offered {', '.join(turn.offered)}")
        print(f"  MISSED  {tool.id}: {problem}" if problem else f"  called  {tool.id}")
        print(f"  tokens  {turn.tokens:,} ({1 - turn.tokens / everything.tokens:.1%} fewer)")
    if sizes:
        mean = sum(sizes) / len(sizes)
        print(
            f"\nWith selection: {mean:,.0f} schema tokens on average, {1 - mean / everything.tokens:.1%} "
            f"fewer. The labelled tool was offered and called for {called} of {len(sizes)} requests."
        )


async def reaches_every_tool(bench: Bench, agent: Agent) -> bool:
    problems = {tool.id: (await bench.ask(agent, tool.id, tool))[1] for tool in bench.catalog}
    failed = {tool_id: problem for tool_id, problem in problems.items() if problem}
    passed = len(problems) - len(failed)
    print(f"Asked for by id, offered with all its parameters, and run: {passed} of {len(problems)}")
    for tool_id, problem in failed.items():
        print(f"  FAILED  {tool_id}: {problem}")
    return not failed


async def main(path: Path) -> int:
    bench = Bench(Catalog.from_file(path))
    unit = "estimated from length" if is_estimate() else "cl100k_base"
    print(f"{len(bench.catalog)} tools, k={bench.selector.k}, default embedder, scripted model.")
    print(f"Tokens ({unit}) are tool schemas per model call, before any prompt-cache discount.")
    complete = True
    for name, agent in AGENTS.items():
        print(f"\n=== {name} agent ===")
        await compare(bench, agent)
        complete &= await reaches_every_tool(bench, agent)
    return 0 if complete else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("catalog", type=Path, help="a catalog file: JSON, JSON Lines or YAML")
    try:
        sys.exit(asyncio.run(main(parser.parse_args().catalog)))
    except ToolPickrError as error:
        sys.exit(str(error))

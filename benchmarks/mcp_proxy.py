"""Tokens listed and time added by the MCP proxy: python -m benchmarks.mcp_proxy DATA

One stdio upstream replays the real schemas of DATA/catalogs/mcp_servers.jsonl and answers at once. The
SDK's client calls each tool directly and through `toolpickr serve`, by turns.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from mcp import Client, StdioServerParameters, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from toolpickr_integrations import Catalog, Tool
from toolpickr_integrations.schema.validate import argument_problems
from toolpickr_integrations.tokens import count_tokens, is_estimate

ROUNDS = 2
_SAMPLES = {"string": "a", "number": 1, "integer": 1, "boolean": True, "array": [], "object": {}}


async def replay(path: Path) -> None:
    tools = [types.Tool.model_validate(tool.get_json_schema("mcp")) for tool in Catalog.from_file(path)]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(*_: object) -> types.CallToolResult:
        return types.CallToolResult(content=[types.TextContent(text="done")])

    server = Server("replay", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


def sample(schema: Any) -> Any:
    """A plain value for a schema. Tools whose schema it does not fit are left out of the timing."""
    if not isinstance(schema, dict):
        return "a"
    if schema.get("enum"):
        return schema["enum"][0]
    if "properties" in schema:
        return {name: sample(schema["properties"].get(name)) for name in schema.get("required") or ()}
    return _SAMPLES.get(str(schema.get("type")), "a")


async def listed(client: Client) -> dict[str, int]:
    tools = [
        tool.model_dump_json(by_alias=True, exclude_none=True) for tool in (await client.list_tools()).tools
    ]
    return {"tools": len(tools), "tokens": count_tokens(f"[{','.join(tools)}]")}


async def timed(client: Client, name: str, arguments: dict[str, Any]) -> float:
    started = time.perf_counter()
    result = await client.call_tool(name, arguments)
    if result.is_error:
        raise RuntimeError(f"{name} failed: {result.content}")
    return (time.perf_counter() - started) * 1000


async def measure(path: Path, folder: Path) -> dict[str, Any]:
    upstream = {"command": sys.executable, "args": [str(Path(__file__).absolute()), "--replay", str(path)]}
    config = folder / "servers.json"
    config.write_text(json.dumps({"mcpServers": {"all": upstream}, "toolpickr": {"startup_timeout": 200}}))
    serve = ["-m", "toolpickr_integrations", "serve", str(config)]
    samples = [(tool, sample(tool.parameters)) for tool in Catalog.from_file(path)]
    calls = [(t.id, a) for t, a in samples if isinstance(a, dict) and not argument_problems(t.parameters, a)]
    async with (
        Client(StdioServerParameters(**upstream)) as direct,
        Client(StdioServerParameters(command=sys.executable, args=serve, env=dict(os.environ))) as proxy,
    ):
        lists = {"without_proxy": await listed(direct), "with_proxy": await listed(proxy)}
        # The search waits for the model and the index, so that no call is timed beside their loading.
        found = await proxy.call_tool("tool_search", {"queries": ["read a file"]})
        plain, proxied = [], []
        for name, arguments in calls * ROUNDS:
            call = {"tool_id": Tool(name=name, namespace="all").id, "arguments": arguments}
            plain.append(await timed(direct, name, arguments))
            proxied.append(await timed(proxy, "tool_run_destructive", call))
    added = [through - straight for straight, through in zip(plain, proxied, strict=True)]
    return {
        **lists,
        "search_result_tokens": count_tokens(found.content[0].text),
        "tokens_are_estimates": is_estimate(),
        "tools_called": len(calls),
        "calls": len(added),
        "direct_median_ms": round(median(plain), 2),
        "proxied_median_ms": round(median(proxied), 2),
        "added_median_ms": round(median(added), 2),
        "added_p95_ms": round(quantiles(added, n=20)[-1], 2),
        "load_average": round(os.getloadavg()[0], 1),
    }


if __name__ == "__main__":
    if sys.argv[1] == "--replay":
        asyncio.run(replay(Path(sys.argv[2])))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            catalog = Path(sys.argv[1]).absolute() / "catalogs" / "mcp_servers.jsonl"
            print(json.dumps(asyncio.run(measure(catalog, Path(temporary))), indent=2))

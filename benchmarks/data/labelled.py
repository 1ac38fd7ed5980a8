"""The labelled sets whose sources need little conversion, and the catalog that pads small ones."""

import csv
import io
import json

from .layout import Files, Row, json_lines, json_schema, merged_queries, object_schema, split, tool
from .sources import Commit, Sources


def mcp_servers(sources: Sources) -> Files:
    """Real MCP servers' tools, collected by Mo, Zhong, Chen and co-authors (LiveMCPBench, Apache-2.0)."""
    source = sources.commit("icip-cas/LiveMCPBench", "a928e57d1ee7a25579b9a7036030faffff72d15b")
    tools = [
        tool(name, each["name"], each["description"] or "", each["inputSchema"])
        for entry in json.loads(source.text("tools/LiveMCPTool/tools.json"))
        for name, server in entry["tools"].items()
        for each in server["tools"]
    ]
    return {"mcp_servers": tools}


def metatool_single(sources: Sources) -> Files:
    source, tools = _metatool(sources)
    rows = csv.DictReader(io.StringIO(source.text("dataset/data/all_clean_data.csv"), newline=""))
    queries = merged_queries("metatool_single", ((row["Query"].strip(), row["Tool"]) for row in rows))
    return {"tools": tools, **split(queries)}


def metatool_multi(sources: Sources) -> Files:
    source, tools = _metatool(sources)
    queries = [
        {"id": f"metatool_multi_{number}", "query": row["query"], "relevant": row["tool"]}
        for number, row in enumerate(json.loads(source.text("dataset/data/multi_tool_query_golden.json")))
    ]
    return {"tools": tools, "queries": queries}


def _metatool(sources: Sources) -> tuple[Commit, list[Row]]:
    """MetaTool, by Huang, Shi, Li and co-authors (MIT). Its tools have no parameters."""
    source = sources.commit("HowieHwong/MetaTool", "35e81bb7576826e980c80fed8f8c0a2b4a1e6fbb")
    described = json.loads(source.text("dataset/plugin_des.json"))
    return source, [
        tool(None, name, description, object_schema({})) for name, description in described.items()
    ]


def toollinkos(sources: Sources) -> Files:
    """ToolLinkOS, by Lumer, Basavaraju, Mason, Burke and Subbiah (MIT)."""
    source = sources.commit(
        "EliasLumer/Graph-RAG-Tool-Fusion-ToolLinkOS", "b630b98656e25c3b83a71ea0406572add38ae46d"
    )
    core, regular, instances = (
        json.loads(source.text(f"toollinkos/{name}.json"))
        for name in ("core_tools", "regular_tools", "instances")
    )
    tools = []
    for each in (*core, *regular):
        properties = {
            part["name"]: json_schema({key: part[key] for key in part if key not in ("name", "required")})
            for part in each["parameters"]
        }
        required = [part["name"] for part in each["parameters"] if part.get("required")]
        row = tool(None, each["name"], each["description"], object_schema(properties, required))
        tools.append(row | {"depends_on": list(dict.fromkeys(other["name"] for other in each["depends_on"]))})
    queries = [
        {
            "id": f"toollinkos_{number}",
            "query": row["user_query"],
            "relevant": [main := row["main_golden_function_name"]],
            "relevant_with_dependencies": list(dict.fromkeys([main, *row["golden_function_names"]])),
        }
        for number, row in enumerate(instances)
    ]
    return {"tools": tools, **split(queries)}


def sealtools(sources: Sources) -> Files:
    """Seal-Tools, by Wu and co-authors (Apache-2.0)."""
    source = sources.commit("fairyshine/Seal-Tools", "ce753ecd60ed08dd376984035de531ab8421f1c6")
    apis, inside, outside = (
        json_lines(source.text(f"Seal-Tools_Dataset/{name}.jsonl"))
        for name in ("tool", "test_in_domain", "test_out_domain")
    )
    tools = [
        tool(
            None,
            api["api_name"],
            api["api_description"],
            json_schema(object_schema(api["parameters"], api["required"])),
        )
        for api in apis
    ]
    queries = [
        {
            "id": row["id"],
            "query": row["query"],
            "relevant": list(dict.fromkeys(call["api"] for call in row["calling"])),
        }
        for row in (*inside, *outside)
    ]
    return {"tools": tools, **split(queries)}
